package cli

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/rivo/uniseg"
	"golang.org/x/term"

	"serviced/domain"
)

const (
	barCells = 20
	// A terminal's bar is redrawn at most every redrawPause, and a log gets a line every reminderPause.
	redrawPause   = 100 * time.Millisecond
	reminderPause = 10 * time.Second
	eraseLine     = "\r\x1b[K"
)

// progress shows long work on standard error: as a bar on a terminal, and otherwise as a line for each step and now and then.
// It is safe for concurrent use.
type progress struct {
	s  *session
	mu sync.Mutex
	// first is the present step as it was first seen, at since, and last as it was last shown, at shownAt.
	first, last    domain.Progress
	since, shownAt time.Time
}

// newProgress shows nothing until the first update. Call end when the work is over.
func (s *session) newProgress() *progress { return &progress{s: s} }

func (p *progress) update(now domain.Progress) { p.updateAt(now, time.Now()) }

func (p *progress) updateAt(now domain.Progress, at time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Step != p.first.Step || now.Done < p.last.Done {
		p.first, p.since = now, at
	}
	width, pause := terminalWidth(p.s.App.ErrWriter), redrawPause
	if width == 0 {
		pause = reminderPause
	}
	if now == (domain.Progress{}) || (now.Step == p.last.Step && now.Waiting == p.last.Waiting && at.Sub(p.shownAt) < pause) {
		return
	}
	p.last, p.shownAt = now, at
	var rate domain.Bytes
	if elapsed := at.Sub(p.since); elapsed >= time.Second {
		rate = domain.Bytes(float64(now.Done-p.first.Done) / elapsed.Seconds())
	}
	if width == 0 {
		p.s.notef("%s", progressLine(now, rate))
		return
	}
	fmt.Fprint(p.s.App.ErrWriter, eraseLine+progressBar(now, rate, width-1))
	p.s.barDrawn.Store(true)
}

// tally shows a line whose figures keep changing, of which a log gets one only now and then.
func (p *progress) tally(line string) {
	p.mu.Lock()
	if p.shownAt.IsZero() {
		p.shownAt = time.Now() // short work needs none
	}
	due := terminalWidth(p.s.App.ErrWriter) > 0 || time.Since(p.shownAt) >= reminderPause && line != p.last.Step
	p.mu.Unlock()
	if due {
		p.update(domain.Progress{Step: line})
	}
}

func (p *progress) end() { p.s.eraseBar() }

func (s *session) eraseBar() {
	if s.barDrawn.Swap(false) {
		fmt.Fprint(s.App.ErrWriter, eraseLine)
	}
}

// terminalWidth is 0 for a stream on which no line can be redrawn.
func terminalWidth(stream any) int {
	if !isTerminal(stream) || os.Getenv("TERM") == "dumb" {
		return 0
	}
	if width, _, err := term.GetSize(int(stream.(*os.File).Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

func progressLine(p domain.Progress, rate domain.Bytes) string {
	if amount := progressAmount(p, rate); amount != "" {
		return progressStep(p) + ": " + amount
	}
	return progressStep(p)
}

// progressBar puts the words last, so that they are what a narrow terminal cuts.
func progressBar(p domain.Progress, rate domain.Bytes, width int) string {
	line := strings.TrimSpace(progressAmount(p, rate) + "  " + progressStep(p))
	if p.Total > 0 {
		full := int(fraction(p) * barCells)
		line = "[" + strings.Repeat("=", full) + strings.Repeat(" ", barCells-full) + "] " + line
	}
	runes := []rune(line)
	for len(runes) > 0 && uniseg.StringWidth(string(runes)) > width {
		runes = runes[:len(runes)-1]
	}
	return string(runes)
}

func progressStep(p domain.Progress) string {
	if p.Step != "" && p.Waiting != "" {
		return escape(p.Step + " (" + p.Waiting + ")")
	}
	return escape(p.Step + p.Waiting)
}

func fraction(p domain.Progress) float64 { return min(max(float64(p.Done)/float64(p.Total), 0), 1) }

func progressAmount(p domain.Progress, rate domain.Bytes) (amount string) {
	switch {
	case p.Total > 0:
		amount = fmt.Sprintf("%d%%, %s of %s", int(100*fraction(p)), p.Done, p.Total)
	case p.Done > 0:
		amount = p.Done.String()
	}
	if rate > 0 {
		amount += ", " + rate.String() + "/s"
	}
	return amount
}
