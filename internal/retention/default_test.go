package retention

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
)

func TestTheLongestOfTheMastersTimesCounts(t *testing.T) {
	for given, want := range map[string]string{"": "", ",1h,": "1h", "2d,47h": "2d", "9d,0h": "0", "1h,soon": "0"} {
		assert.Equal(t, want, Longest(strings.Split(given, ",")), given)
	}
}

func TestTheDefaultFillsInOnlyAMissingTTL(t *testing.T) {
	type policy = domain.SnapshotPolicy
	assert.Equal(t, policy{}, WithDefault(policy{}, ""))
	assert.Equal(t, policy{TTL: "1h"}, WithDefault(policy{TTL: "1h"}, "0"))
	assert.Equal(t, policy{TTL: "0", Keep: 2}, WithDefault(policy{Keep: 2}, "0"))
	assert.Equal(t, policy{Schedule: "@daily", TTL: "1h", Keep: defaultKeep}, WithDefault(policy{Schedule: "@daily"}, "1h"))
}
