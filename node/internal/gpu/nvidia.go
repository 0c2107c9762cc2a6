package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"serviced/domain"
)

// smi calls nvidia-smi, one call at a time.
type smi struct {
	program  string
	patience time.Duration
	// pending is the call that has not ended. One that is stuck in the driver cannot be killed, so no more are piled on it.
	pending chan smiAnswer
}

type smiAnswer struct {
	output []byte
	err    error
}

// A listing is what nvidia-smi said.
type listing struct {
	cards []Card
	// With a failure there may be other cards: one that is broken can keep it from listing any.
	failure error
	// broken are the PCI addresses of cards that the driver cannot use. With othersBroken, so is every card that was not listed.
	broken       []string
	othersBroken bool
}

func (s *smi) query(ctx context.Context) listing {
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	late := listing{failure: fmt.Errorf("it does not answer within %s", s.patience)}
	if s.pending != nil {
		select {
		case <-s.pending:
		case <-ctx.Done():
			return late
		}
	}
	cmd := exec.CommandContext(ctx, s.program, "--query-gpu=uuid,pci.bus_id,memory.total,name", "--format=csv,noheader,nounits")
	cmd.WaitDelay = s.patience / 10
	answered := make(chan smiAnswer, 1)
	s.pending = answered
	go func() {
		output, err := cmd.Output()
		answered <- smiAnswer{output, err}
		close(answered)
	}()
	select {
	case answer := <-answered:
		if ctx.Err() != nil {
			return late
		}
		said := parseSMI(string(answer.output))
		said.failure = cmp.Or(said.failure, answer.err)
		return said
	case <-ctx.Done():
		return late
	}
}

var (
	callsBroken = regexp.MustCompile(`^Unable to determine the device handle|GPU is lost|GPU requires reset`)
	pciAddress  = regexp.MustCompile(`[[:xdigit:]]{4,8}:[[:xdigit:]]{2}:[[:xdigit:]]{2}\.\d`)
)

// parseSMI takes the first line that is no card as the failure, since nvidia-smi prints its complaints among the cards.
func parseSMI(output string) (said listing) {
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		fields, broken := strings.SplitN(line, ", ", 4), callsBroken.MatchString(line)
		switch {
		case line == "":
		case broken || len(fields) < 4 || !strings.HasPrefix(fields[0], "GPU-") || strings.HasPrefix(fields[3], "["): // as in [Unknown Error]
			said.failure = cmp.Or(said.failure, errors.New(line))
			// A row may not say which card it is of, but then every card has one.
			said.othersBroken = said.othersBroken || line == "No devices were found" || broken && len(fields) == 4
			if address := pciAddress.FindString(line); broken && address != "" {
				said.broken = append(said.broken, busAddress(address))
			}
		default:
			mebibytes, err := strconv.ParseUint(fields[2], 10, 30)
			if err != nil { // [N/A] where it shares the host's memory
				mebibytes = 0
			}
			card := Card{Selector: fields[0], Bus: busAddress(fields[1])}
			card.Card = domain.Card{ID: fields[0], Vendor: nvidia, Model: fields[3], Memory: domain.Bytes(mebibytes << 20)}
			said.cards = append(said.cards, card)
		}
	}
	return said
}

// busAddress turns 00000000:3B:00.0 into the kernel's 0000:3b:00.0.
func busAddress(text string) string {
	segment, rest, _ := strings.Cut(strings.ToLower(text), ":")
	number, err := strconv.ParseUint(segment, 16, 32)
	if err != nil || strings.Contains(rest, "/") {
		return ""
	}
	return fmt.Sprintf("%04x:%s", number, rest)
}

// nvidiaCards makes the most of a listing. After a failure, a known card is given up only if it is broken, or its slot is empty or holds another.
func (s sysfs) nvidiaCards(said listing, known []Card) (cards []Card, problem string) {
	for _, card := range said.cards {
		if card.Bus == "" || !s.has(pciDevices, card.Bus) {
			card.Bus = ""
		}
		card.NUMA = s.numa(card.Bus)
		if i := slices.IndexFunc(known, func(c Card) bool { return c.ID == card.ID }); i >= 0 && card.Memory == 0 {
			card.Memory = known[i].Memory
		}
		cards = append(cards, card)
	}
	if said.failure == nil {
		return sorted(cards), ""
	}
	for _, card := range known {
		replaced := slices.ContainsFunc(cards, func(c Card) bool { return c.ID == card.ID || c.Bus != "" && c.Bus == card.Bus })
		broken := said.othersBroken || slices.Contains(said.broken, card.Bus)
		if !replaced && !broken && (card.Bus == "" || s.has(pciDevices, card.Bus)) {
			cards = append(cards, card)
		}
	}
	if len(cards)+len(said.broken) > 0 || len(s.glob(pciDrivers, nvidia, "*:*:*.*")) > 0 {
		problem = fmt.Sprintf("nvidia-smi fails, so the NVIDIA cards are reported as they were last seen, less any that it calls broken; check the driver: %.200v", said.failure)
	}
	return sorted(cards), problem
}

func sorted(cards []Card) []Card {
	slices.SortFunc(cards, func(a, b Card) int { return cmp.Or(cmp.Compare(a.Bus, b.Bus), cmp.Compare(a.ID, b.ID)) })
	return cards
}
