package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

func gpuCommand() *cli.Command {
	return &cli.Command{
		Name:        "gpu",
		Usage:       "Manage the hosts' GPUs, card by card",
		Description: "CARD is a card's ID, or its first 8 or more characters. Shares and memory are what instances request, and are not enforced.",
		Subcommands: []*cli.Command{{
			Name: "list", ArgsUsage: "[HOST]",
			Usage:  "List the cards of all hosts or of one, and what is requested of each",
			Flags:  listFlags(cardTable()),
			Action: remote(listCards),
		}, {
			Name: "disable", ArgsUsage: "HOST CARD",
			Usage:  "Keep new instances off a card; those that it has run on",
			Action: remote(func(s *session) error { return s.reportQuietly(s.cluster.DisableCard(s.ctx, s.arg(0), s.arg(1))) }),
		}, {
			Name: "enable", ArgsUsage: "HOST CARD",
			Usage:  "Let a card take instances again, and end its drain",
			Action: remote(func(s *session) error { return s.reportQuietly(s.cluster.EnableCard(s.ctx, s.arg(0), s.arg(1))) }),
		}, {
			Name: "drain", ArgsUsage: "HOST CARD",
			Usage:       "Disable a card, and move its instances to others",
			Description: "Another card of the same host is tried first. An instance that fits nowhere else runs on, and the drain waits.",
			Flags:       []cli.Flag{dryRunFlag(), waitFlag("return only when the card is empty, and meanwhile say why anything waits"), jsonFlag()},
			Action:      remote(drainCard),
		}},
	}
}

// hostCard is a card, and where it is.
type hostCard struct {
	HostID    string
	HostName  string
	HostState api.HostState
	PoolID    string
	api.Card
}

// state is one word, such as "draining" or "missing,disabled".
func (c hostCard) state() string {
	state := string(c.State)
	if c.State == domain.CardDraining && c.Instances == 0 {
		state = "drained"
	}
	trouble := ""
	if c.HostState != api.HostUp {
		trouble = "host-" + string(c.HostState)
	} else if c.Missing {
		trouble = "missing"
	}
	if trouble != "" && state != "" {
		return trouble + "," + state
	}
	return cmp.Or(trouble, state, "enabled")
}

func (c hostCard) users() string {
	names := make([]string, len(c.Users))
	for i, user := range c.Users {
		names[i] = domain.Slot(cmp.Or(user.Path, user.ServiceID), user.Index)
	}
	return strings.Join(names, ",")
}

func cardTable() table[hostCard] {
	return table[hostCard]{
		usual: "Host,Card,Model,State,Share,Memory,NUMA,Instances",
		empty: "no cards found; agents find them by themselves, or take them from a file with --gpus",
		columns: []column[hostCard]{
			{"Host", func(c hostCard) string { return c.HostName }},
			{"Card", func(c hostCard) string { return c.ID }},
			{"Model", func(c hostCard) string { return c.Name() }},
			{"State", hostCard.state},
			{"Share", func(c hostCard) string { return cardShare(c.Committed.Milli) + "/1" }},
			{"Memory", func(c hostCard) string {
				if c.Memory == 0 {
					return ""
				}
				return c.Committed.Memory.String() + "/" + c.Memory.String()
			}},
			{"NUMA", func(c hostCard) string {
				if c.NUMA < 0 {
					return ""
				}
				return strconv.Itoa(c.NUMA)
			}},
			{"Instances", func(c hostCard) string { return strconv.Itoa(c.Instances) }},
			{"Users", hostCard.users},
			{"Vendor", func(c hostCard) string { return c.Vendor }},
			{"Pool", func(c hostCard) string { return c.PoolID }},
			{"HostID", func(c hostCard) string { return c.HostID }},
		},
	}
}

func cardShare(milli int64) string {
	return strconv.FormatFloat(float64(milli)/domain.WholeCard, 'f', -1, 64)
}

// grantText is an instance's cards with what it has of each, unless that is all, as in "card0(0.5,8G)".
func grantText(g domain.CardGrant) string {
	switch {
	case g.IDs == "" || g.Milli >= domain.WholeCard:
		return string(g.IDs)
	case g.Memory == 0:
		return fmt.Sprintf("%s(%s)", g.IDs, cardShare(g.Milli))
	case g.Milli == 0:
		return fmt.Sprintf("%s(%s)", g.IDs, g.Memory)
	}
	return fmt.Sprintf("%s(%s,%s)", g.IDs, cardShare(g.Milli), g.Memory)
}

func usesCards(service api.ServiceStatus) bool {
	return slices.ContainsFunc(service.Status, func(i api.Instance) bool { return i.Cards.IDs != "" })
}

// stepPlace is where a step leads, with the cards that it gets there.
func stepPlace(step api.Step) string {
	if step.Cards == "" {
		return journey(step.From, step.To)
	}
	return fmt.Sprintf("%s (%s)", journey(step.From, step.To), step.Cards)
}

func listCards(s *session) error {
	s.warnUnlessTable(!s.Bool("json"))
	hosts, err := s.hostsOrNamed()
	if err != nil {
		return err
	}
	rows := []hostCard{}
	for _, h := range hosts {
		for _, card := range h.Cards {
			rows = append(rows, hostCard{HostID: h.ID, HostName: h.Name, HostState: h.State, PoolID: h.PoolID, Card: card})
		}
	}
	return cardTable().list(s, rows)
}

func (s *session) hostsOrNamed() ([]api.Host, error) {
	if s.NArg() == 0 {
		return s.cluster.Hosts(s.ctx)
	}
	host, err := s.cluster.Host(s.ctx, s.arg(0))
	return []api.Host{host}, err
}

func drainCard(s *session) error {
	if err := s.checkChangeFlags(); err != nil {
		return err
	}
	outcome, err := s.cluster.DrainCard(s.ctx, s.arg(0), s.arg(1), api.DryRun{DryRun: s.Bool("dry-run")})
	if err != nil {
		return err
	}
	if err := s.reportMoves(outcome, "Nothing more to move off "+s.arg(1)); err != nil || s.Bool("dry-run") {
		return err
	}
	enable := fmt.Sprintf("serviced gpu enable %s %s", shellWord(s.arg(0)), shellWord(s.arg(1)))
	if s.Bool("wait") {
		if err := s.awaitCardDrain(s.arg(0), s.arg(1), "the drain carries on. End it with: "+enable); err != nil {
			return err
		}
	}
	s.notef("The card takes no instances until you run: %s", enable)
	return nil
}

func (s *session) awaitCardDrain(hostName, typed, carriesOn string) error {
	var shown shownLines
	return s.poll(carriesOn, func() (bool, error) {
		host, err := fresh(s, func() (api.Host, error) { return s.cluster.Host(s.ctx, hostName) })
		if err != nil {
			return false, err
		}
		card, err := host.Card(typed)
		switch {
		case err != nil:
			return true, err
		case card.State != domain.CardDraining:
			return true, fmt.Errorf("card %s was enabled, which ended its drain; it has %d instance(s)", card.ID, card.Instances)
		case card.Instances == 0:
			return true, nil
		}
		services, err := s.cluster.ServiceStatus(s.ctx, "")
		if err == nil {
			shown.show(s, cardDrainLines(host.ID, card, services))
		}
		return false, err
	})
}

// cardDrainLines says what is left on a card, and what is said of those instances and of their replacements.
func cardDrainLines(hostID string, card api.Card, services []api.ServiceStatus) []string {
	var concerned []api.ServiceStatus
	for _, service := range services {
		service.Status = withReplacements(service.Status, func(i api.Instance) bool { return i.HostID == hostID && slices.Contains(i.Cards.IDs.List(), card.ID) })
		if len(service.Status) > 0 {
			concerned = append(concerned, service)
		}
	}
	return append([]string{fmt.Sprintf("%s: %d instance(s) left", card.ID, card.Instances)}, statusNotes(concerned)...)
}
