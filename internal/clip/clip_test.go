package clip

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNoCharacterIsCutInTwo(t *testing.T) {
	for size, want := range []string{"", "a", "a", "aé", "aé"} {
		assert.Equal(t, want, Bytes("aé", size))
	}
}
