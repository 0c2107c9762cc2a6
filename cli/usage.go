package cli

import (
	"strconv"

	"serviced/domain"
)

// usedCores is empty for what has not been measured lately.
func usedCores(used *domain.Usage) string {
	if used == nil {
		return ""
	}
	return strconv.FormatFloat(float64(used.Millicores)/1000, 'f', 2, 64)
}

// usedMemory leaves out the digits that change from one moment to the next.
func usedMemory(used *domain.Usage) string {
	const mebibyte = 1 << 20
	switch {
	case used == nil:
		return ""
	case used.Memory < mebibyte:
		return used.Memory.String()
	default:
		return ((used.Memory + mebibyte/2) / mebibyte * mebibyte).String()
	}
}
