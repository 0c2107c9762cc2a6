package domain

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Threshold is a bound on one figure of Measurements, such as p99<200ms.
type Threshold struct {
	figure   figure
	operator string
	bound    float64
}

// figure is a number in Measurements, with the way in which it is written.
type figure struct {
	of   func(*Measurements) float64
	unit unit
}

type unit uint8

const (
	unitNumber unit = iota
	unitSeconds
	unitRatio
)

func figureNamed(name string) (f figure, known bool) {
	f, known = map[string]figure{
		"p50":        {func(m *Measurements) float64 { return m.Latency.P50 }, unitSeconds},
		"p90":        {func(m *Measurements) float64 { return m.Latency.P90 }, unitSeconds},
		"p95":        {func(m *Measurements) float64 { return m.Latency.P95 }, unitSeconds},
		"p99":        {func(m *Measurements) float64 { return m.Latency.P99 }, unitSeconds},
		"mean":       {func(m *Measurements) float64 { return m.Latency.Mean }, unitSeconds},
		"max":        {func(m *Measurements) float64 { return m.Latency.Max }, unitSeconds},
		"success":    {func(m *Measurements) float64 { return m.Success }, unitRatio},
		"rate":       {func(m *Measurements) float64 { return m.Rate }, unitNumber},
		"throughput": {func(m *Measurements) float64 { return m.Throughput }, unitNumber},
		"requests":   {func(m *Measurements) float64 { return float64(m.Requests) }, unitNumber},
		"errors":     {func(m *Measurements) float64 { return float64(m.Requests - m.Successes) }, unitNumber},
	}[name]
	return f, known
}

const maxThresholdBytes = 60

var (
	thresholdPattern = regexp.MustCompile(`^(\w+)(<=|>=|<|>)([^<>=]+)$`)
	decimalPattern   = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)$`)
)

// ParseThreshold reads a threshold. Its error is of kind Invalid.
func ParseThreshold(text string) (Threshold, error) {
	parts := thresholdPattern.FindStringSubmatch(strings.ToLower(strings.Join(strings.Fields(text), "")))
	if parts == nil || len(text) > maxThresholdBytes {
		return Threshold{}, Errorf(Invalid, "%.60q is not a threshold such as p99<200ms or success>=99.9%%: write one figure, then <, <=, > or >=, then its bound", text)
	}
	figure, known := figureNamed(parts[1])
	if !known {
		return Threshold{}, Errorf(Invalid, "the threshold %q must be on p50, p90, p95, p99, mean, max, success, rate, throughput, requests or errors", text)
	}
	bound, err := figure.unit.parse(parts[3])
	if err != nil {
		return Threshold{}, Errorf(Invalid, "the threshold %q needs %v", text, err)
	}
	return Threshold{figure: figure, operator: parts[2], bound: bound}, nil
}

// parse reads a bound. Its error says what one should be.
func (u unit) parse(text string) (float64, error) {
	switch u {
	case unitSeconds:
		d, err := time.ParseDuration(text)
		if err != nil || d < 0 {
			return 0, errors.New("a time with its unit, such as 200ms or 1.5s")
		}
		return float64(d) / float64(time.Second), nil
	case unitRatio:
		// Dividing by 100 would round a second time, and 999 of 1000 would miss 99.9%.
		digits, exponent := text, ""
		if percent, ok := strings.CutSuffix(text, "%"); ok {
			digits, exponent = percent, "e-2"
		}
		ratio, err := strconv.ParseFloat(digits+exponent, 64)
		if err != nil || !decimalPattern.MatchString(digits) || ratio > 1 {
			return 0, errors.New("a percentage such as 99.9%, or a ratio from 0 to 1")
		}
		return ratio, nil
	default:
		n, err := strconv.ParseFloat(text, 64)
		if err != nil || !decimalPattern.MatchString(text) {
			return 0, errors.New("a plain number, such as 950")
		}
		return n, nil
	}
}

// format writes a value with at least that many significant digits.
func (u unit) format(value float64, digits int) string {
	suffix := ""
	switch {
	case u == unitRatio:
		value, suffix = value*100, "%"
	case u == unitSeconds && value < 1:
		value, suffix = value*1000, "ms"
	case u == unitSeconds:
		suffix = "s"
	}
	if value == 0 {
		return "0" + suffix
	}
	text := strconv.FormatFloat(value, 'f', max(0, digits-1-int(math.Floor(math.Log10(value)))), 64)
	if strings.Contains(text, ".") {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text + suffix
}

func (t Threshold) allows(value float64) bool {
	switch t.operator {
	case "<":
		return value < t.bound
	case "<=":
		return value <= t.bound
	case ">":
		return value > t.bound
	default:
		return value >= t.bound
	}
}

// show rounds a value, but never to the other side of the bound.
func (t Threshold) show(value float64) (text string) {
	for digits := 3; digits <= 12; digits++ {
		text = t.figure.unit.format(value, digits)
		if shown, err := t.figure.unit.parse(text); err == nil && t.allows(shown) == t.allows(value) {
			break
		}
	}
	return text
}

// Judge holds thresholds against what was measured. With nothing measured, none is met.
func Judge(thresholds []string, measured *Measurements) []Verdict {
	var verdicts []Verdict
	for _, text := range thresholds {
		verdict := Verdict{Threshold: text, Measured: "nothing"}
		if t, err := ParseThreshold(text); err == nil && t.figure.isIn(measured) {
			value := t.figure.of(measured)
			verdict.Measured, verdict.Met = t.show(value), t.allows(value)
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts
}

// isIn reports whether the figure was measured. A worker may count requests without timing them.
func (f figure) isIn(m *Measurements) bool {
	return m != nil && m.Requests > 0 && (f.unit != unitSeconds || m.Latency.Max > 0)
}
