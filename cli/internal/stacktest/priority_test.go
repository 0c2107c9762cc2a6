package stacktest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
	"serviced/domain/api"
)

func TestAPoolsProfileAndAnEviction(t *testing.T) {
	c := startCluster(t)
	c.ok("pool", "set", "default", "--preemption", "--queue-order", "Oldest", "--quota-cores", "1.5", "--quota-gpus", "0.5")
	c.ok("pool", "set", "default", "--quota-instances", "1", "--quota-memory", "1G", "--quota-gpus", "0")
	for flag, value := range map[string]string{"queue-order": "newest", "quota-cores": "0.0001", "quota-memory": "", "quota-gpus": "-1", "quota-instances": "1.5"} {
		c.fails(2, "--"+flag, "pool", "set", "default", "--preemption=false", "--"+flag, value)
	}
	assert.Regexp(t, `default +Y +oldest +1.5 cores, 1G of memory, 1 instance`, c.ok("pool", "list", "--show-fields", "ID,Preemption,QueueOrder,Quota"))

	for _, host := range read[[]api.Host](c, "host", "list") {
		c.ok("host", "set-memory", host.ID, "100M")
	}
	assert.Regexp(t, `wait +site/site/web/1 .*quota of 1 instance`, c.apply(site(idle, "RAMCommitment: 64M")).stdout)
	c.ok("pool", "set", "default", "--quota-instances", "0")
	c.awaitStarted("web", 2)

	urgent := "Name: pay\nServices: [{Name: till, Command: " + idle + ", Instances: 1, RAMCommitment: 64M, Priority: 5}]"
	assert.Regexp(t, `evict +site/site/web/\d .*for pay/till, whose priority 5 is above its 0`, c.apply(urgent, "--dry-run").stdout)
	assert.Zero(t, c.apply(urgent).code)
	c.awaitStarted("till", 1)
	assert.Contains(t, c.ok("service", "why", "web"), "it was evicted for pay/till")
	c.await("the eviction is told", func() bool {
		return strings.Contains(c.ok("events", "--type", "instance.evicted"), "it makes room for pay/till")
	})

	c.ok("pool", "set", "default", "--preemption=false")
	pool := read[api.Pool](c, "pool", "list", "default")
	assert.False(t, pool.Preemption)
	assert.Equal(t, domain.QueueOldest, pool.QueueOrder)
}
