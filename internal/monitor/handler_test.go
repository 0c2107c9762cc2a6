package monitor

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAScraperThatHangsUpIsNotLogged(t *testing.T) {
	var logged strings.Builder
	log := scrapeLog{slog.New(slog.NewTextHandler(&logged, nil))}
	log.Println("error encoding and sending metric family:", context.Canceled)
	assert.Empty(t, logged.String())
	log.Println("error gathering metrics:", errors.New("collected twice"))
	assert.Contains(t, logged.String(), "collected twice")
}
