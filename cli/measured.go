package cli

import (
	"strconv"

	"serviced/domain"
	"serviced/domain/api"
)

// usedCores is empty for what has not been measured lately.
func usedCores(used *domain.Usage) string {
	if used == nil {
		return ""
	}
	return strconv.FormatFloat(float64(used.Millicores)/1000, 'f', 2, 64)
}

func usedMemory(used *domain.Usage) string {
	if used == nil {
		return ""
	}
	return roughly(used.Memory)
}

// recentMemory is the latest figure, the highest and the mean, as one word.
func recentMemory(used *domain.Usage, recent *api.RecentMemory) string {
	if used == nil || recent == nil {
		return ""
	}
	return roughly(used.Memory) + "/" + roughly(recent.Max) + "/" + roughly(recent.Mean)
}

// roughly leaves out the digits that change from one moment to the next.
func roughly(memory domain.Bytes) string {
	const mebibyte = 1 << 20
	if memory < mebibyte {
		return memory.String()
	}
	return ((memory + mebibyte/2) / mebibyte * mebibyte).String()
}
