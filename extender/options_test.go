package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFlagsThatWouldLetAnyoneInAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"":                                   "are all needed",
		"--tls-cert c --tls-key k":           "are all needed",
		"--plain-http --listen :9001":        "needs a loopback address",
		"--plain-http --listen 0.0.0.0:9001": "needs a loopback address",
		"--plain-http --listen node:9001":    "needs a loopback address",
		"--plain-http --client-ca ca":        "cannot be used with",
		"--plain-http --listen 9001":         "--listen: ",
		"--plain-http false":                 `"false" is not a flag`,
	} {
		_, err := readOptions(strings.Fields(args), io.Discard)
		assert.ErrorContains(t, err, want, args)
	}
	_, err := readOptions([]string{"--plain-http", "--listen", "[::1]:9001"}, io.Discard)
	assert.NoError(t, err)
}
