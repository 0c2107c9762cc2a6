package domain

// Threshold is a bound on one figure of Measurements, such as p99<200ms.
type Threshold struct{}

// ParseThreshold reads a threshold. Its error is of kind Invalid.
func ParseThreshold(text string) (Threshold, error) { return Threshold{}, nil }

// Judge holds thresholds against what was measured. With nothing measured, none is met.
func Judge(thresholds []string, measured *Measurements) []Verdict { return nil }
