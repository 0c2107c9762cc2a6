package domain

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyADigestThatIsNotTheEnginesIDProvesARegistry(t *testing.T) {
	assert.True(t, ImagePin{EngineID: "sha256:1", Digest: "web@sha256:2"}.InRegistry())
	assert.False(t, ImagePin{EngineID: "sha256:1", Digest: "web@sha256:1"}.InRegistry())
	assert.False(t, ImagePin{EngineID: "sha256:1"}.InRegistry())
}
