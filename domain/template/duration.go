package template

import (
	"math"
	"strconv"
	"strings"
	"time"
)

const maxDuration = 100 * 365 * 24 * time.Hour

// parseDuration reads a time such as 90s, 1h30m or 2d, from 0 to maxDuration.
func parseDuration(text string) (time.Duration, error) {
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, ok := decimal(number)
		if !ok || days < 0 || days > maxDuration.Hours()/24 {
			return 0, strconv.ErrRange
		}
		return time.Duration(math.Ceil(days * float64(24*time.Hour))), nil
	}
	d, err := time.ParseDuration(text)
	if err == nil && (d < 0 || d > maxDuration) {
		return 0, strconv.ErrRange
	}
	return d, err
}

// seconds is a length of time, which a file gives with a unit or as a number of seconds.
type seconds float64

// wholeSeconds is the same, where a fraction of a second cannot be kept.
type wholeSeconds int

func (d decoder) seconds(at *place, from *node) float64 {
	if n, ok := decimal(from.text); ok && n >= 0 && n <= maxDuration.Seconds() {
		return n
	}
	length, err := parseDuration(strings.Join(strings.Fields(from.text), ""))
	if err != nil {
		d.fault(at, "must be a time such as 90s, 30m or 2d, or a number of seconds, not %s", from)
	}
	return length.Seconds()
}

func (d decoder) wholeSeconds(at *place, from *node) wholeSeconds {
	n := d.seconds(at, from)
	if math.Abs(n-math.Round(n)) > 1e-6 {
		d.fault(at, "must be whole seconds, not %s", from)
	}
	return wholeSeconds(math.Round(n))
}

// lasts checks a time in seconds, of at least one.
func (v *validator) lasts(at *place, n, most int) {
	if n < 1 || n > most {
		v.fault(at, "must be from 1s to %s, not %s", spellSeconds(most), spellSeconds(n))
	}
}

// spellSeconds uses the largest unit that leaves a whole number.
func spellSeconds(n int) string {
	switch {
	case n == 0 || n%60 != 0:
		return strconv.Itoa(n) + "s"
	case n%3600 != 0:
		return strconv.Itoa(n/60) + "m"
	case n%day != 0:
		return strconv.Itoa(n/3600) + "h"
	default:
		return strconv.Itoa(n/day) + "d"
	}
}
