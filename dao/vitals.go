package dao

import "log/slog"

// vitals are the clocks and the disks that a master knows of.
type vitals struct{}

func newVitals(string, *slog.Logger) *vitals { return &vitals{} }
