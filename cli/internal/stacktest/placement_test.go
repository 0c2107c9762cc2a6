package stacktest

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain/api"
)

func TestCordoningDrainingAndRebalancing(t *testing.T) {
	c := startCluster(t)
	hosts := read[[]api.Host](c, "host", "list")
	a, b := hosts[0], hosts[1]
	c.applyAndWait(site(idle, passing, "RAMCommitment: 64M"))
	load := func(h api.Host) int { return read[api.Host](c, "host", "list", h.ID).Instances }

	assert.Regexp(t, `move +site/site/web/\d +`+a.Name+" -> "+b.Name, c.ok("host", "drain", a.Name, "--dry-run"))
	assert.NotContains(t, c.ok("host", "list"), "drain")

	assert.Equal(t, b.ID, c.ok("host", "cordon", b.Name))
	assert.Regexp(t, b.Name+" .* up,cordoned ", c.ok("host", "list"))
	ended := c.begin("host", "drain", a.Name, "--wait")
	ended.awaitSaying("cordoned")
	assert.Regexp(t, a.Name+" .* up,draining ", c.ok("status"))
	c.ok("host", "uncordon", a.Name)
	ended.ends(1, "was uncordoned")

	drain := c.begin("host", "drain", a.Name, "--wait")
	drain.awaitSaying("cordoned")
	assert.Equal(t, 1, load(a))
	c.ok("host", "uncordon", b.Name)
	drain.ends(0, "is drained")
	assert.Equal(t, []int{0, 2}, []int{load(a), load(b)})
	assert.Regexp(t, a.Name+" .* up,drained ", c.ok("host", "list"))

	c.ok("host", "uncordon", a.Name)
	preview := read[api.Outcome](c, "pool", "rebalance", "default", "--dry-run")
	assert.Len(t, preview.Steps, 1)
	assert.Equal(t, preview.Steps, read[api.Outcome](c, "pool", "rebalance", "default").Steps)
	c.await("the load is even", func() bool { return load(a) == 1 && load(b) == 1 })
	assert.Equal(t, "Nothing to move", c.ok("pool", "rebalance", "default"))

	for _, command := range []string{"cordon", "uncordon", "drain"} {
		c.fails(1, "nobody", "host", command, "nobody")
	}
	c.fails(2, "choose one", "host", "drain", a.Name, "--wait", "--dry-run")
	c.fails(1, "nowhere", "pool", "rebalance", "nowhere")
}

func TestLabelsAndWhy(t *testing.T) {
	c := startCluster(t)
	host := read[[]api.Host](c, "host", "list")[1]
	assert.Regexp(t, `wait +site/site/web/0 .*rack`, c.apply(site(idle, "Constraints: [rack=a]")).stdout)
	assert.Regexp(t, `(?s)\n1 +- +[^\n]*rack.*`+host.Name+` +N .*would let an instance fit:\n.*rack`, c.ok("service", "why", "web"))

	assert.Empty(t, c.ok("host", "label", host.Name, "rack=a", "disk=ssd"))
	c.awaitStarted("web", 2)
	why := read[api.Why](c, "service", "why", "web/1")
	if assert.Len(t, why.Instances, 1) {
		assert.Equal(t, host.Name, why.Instances[0].HostName)
	}
	assert.Contains(t, c.ok("status"), "disk=ssd,rack=a")
	c.ok("host", "label", host.Name, "disk-", "zone=b")

	c.fails(2, "neither", "host", "label", host.Name, "zone=c", "rack")
	c.fails(2, "is missing", "host", "label", host.Name)
	c.fails(1, "nobody", "host", "label", "nobody", "rack=b")
	c.fails(1, "no instance 9", "service", "why", "web/9")
	c.fails(1, "service not found", "service", "why", "absent")
	assert.Contains(t, c.ok("host", "list"), " rack=a,zone=b")
}
