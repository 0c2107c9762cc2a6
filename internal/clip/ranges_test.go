package clip

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRanges(t *testing.T) {
	numbers := []int{0, 1, 2, 5, 7, 8}
	assert.Equal(t, "0-2, 5, 7-8", Ranges(numbers, 3))
	assert.Equal(t, "0-2 and 3 more", Ranges(numbers, 1))
	assert.Empty(t, Ranges(nil, 1))
}
