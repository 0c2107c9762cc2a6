package clip

import (
	"fmt"
	"strconv"
	"strings"
)

// Ranges spells ascending numbers as "1, 4-7", and only counts those beyond the first most ranges.
func Ranges(numbers []int, most int) string {
	var ranges []string
	for len(numbers) > 0 && len(ranges) < most {
		run := 1
		for run < len(numbers) && numbers[run] == numbers[0]+run {
			run++
		}
		text := strconv.Itoa(numbers[0])
		if run > 1 {
			text += "-" + strconv.Itoa(numbers[run-1])
		}
		ranges, numbers = append(ranges, text), numbers[run:]
	}
	if len(numbers) > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(ranges, ", "), len(numbers))
	}
	return strings.Join(ranges, ", ")
}
