package stacktest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain/api"
)

const pair = `Name: pair
Services:
  - Name: pair
    Services:
      - Name: web
        Command: exec sleep 600
        Instances: 2
        HealthChecks: {up: {Script: "true"}}
        Update: {Canary: 1}
`

func TestSlipsDoNotTakeAnApplicationDown(t *testing.T) {
	c := startCluster(t)
	variant := func(from, to string) string { return c.save("pair.yaml", strings.Replace(pair, from, to, 1)) }
	c.ok("apply", variant("", ""), "--wait")

	c.fails(1, "did you mean Instances", "apply", variant("Instances", "Instanses"))
	c.fails(1, "did you mean Instances", "apply", variant("Instances", "Instanses"), "--map", "a,b")
	cutShort, _, _ := strings.Cut(pair, "    Services:")
	c.fails(1, "nothing to run", "apply", c.save("cut.yaml", cutShort))
	c.fails(1, "another letter case", "apply", variant("- Name: pair", "- Name: Pair"))
	assert.Len(t, read[[]api.Revision](c, "history", "pair"), 1)

	c.ok("apply", variant("600", "601"), "--wait")
	c.fails(1, "past its canaries", "service", "restart", "pair")
	c.fails(1, "past its canaries", "service", "restart", "web/1")
	c.ok("service", "restart", "web/0")
	c.ok("promote", "pair", "--wait")
	c.ok("service", "restart", "web/1")

	for i, verb := range []string{"pause", "stop"} {
		c.ok("service", verb, "pair", "--sync")
		got := c.run("apply", variant("sleep 600", strings.Repeat("no-such-program", i+1)), "--wait")
		assert.Equal(t, 1, got.code)
		assert.Contains(t, got.stderr, "is stored but untested")
	}
}
