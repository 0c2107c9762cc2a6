package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/cli"
	"serviced/domain/api"
	"serviced/scheduler/strategy"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "supervise" {
		main()
	}
	os.Exit(m.Run())
}

// cluster is the data directory of one, which the plain command line calls.
type cluster string

func (c cluster) start(t *testing.T, options ...cli.Option) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		args := []string{"serviced", "dev", "--hosts", "3", "--runtime", "process", "--data-dir", string(c), "--listen", "127.0.0.1:0"}
		assert.Zero(t, cli.Run(ctx, args, strings.NewReader(""), io.Discard, t.Output(), options...))
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	c.await(t, "pool list", " 3/3 ")
	return stop
}

func (c cluster) run(stdin, line string) (output string, ok bool) {
	var out strings.Builder
	args := append([]string{"serviced", "--config-file", filepath.Join(string(c), "admin.conf")}, strings.Fields(line)...)
	code := cli.Run(context.Background(), args, strings.NewReader(stdin), &out, &out)
	return out.String(), code == 0
}

func (c cluster) must(t *testing.T, stdin, line string) string {
	t.Helper()
	output, ok := c.run(stdin, line)
	require.True(t, ok, output)
	return output
}

func (c cluster) await(t *testing.T, line, want string) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		output, _ := c.run("", line)
		assert.Contains(t, output, want)
	}, time.Minute, 100*time.Millisecond)
}

func app(name, policy string) string {
	return fmt.Sprintf("Name: %s\nServices: [{Name: %[1]s, Command: exec sleep 600, Instances: 2, RAMCommitment: 1M, HostPolicy: %q}]\n", name, policy)
}

func TestTheStrategyPlacesInstancesAndAMasterWithoutItSaysSo(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("hosts run only on Linux")
	}
	c := cluster(t.TempDir())
	stop := c.start(t, withCheapest())
	var hosts []api.Host
	require.NoError(t, json.Unmarshal([]byte(c.must(t, "", "host list --json")), &hosts))
	c.must(t, "", "host label "+hosts[1].ID+" price=10")
	c.must(t, "", "host label "+hosts[2].ID+" price=9")
	assert.Contains(t, c.must(t, "", "pool list-strategies"), "x-cheapest")

	c.must(t, app("own", "X-Cheapest"), "apply - --wait")
	c.must(t, "", "pool set default --strategy x-cheapest")
	c.must(t, app("pooled", ""), "apply - --wait")
	require.NoError(t, json.Unmarshal([]byte(c.must(t, "", "host list --json")), &hosts))
	assert.Equal(t, []int{0, 0, 4}, []int{hosts[0].Instances, hosts[1].Instances, hosts[2].Instances})
	assert.Contains(t, c.must(t, "", "service why own/own"), "x-cheapest prefers: The host with the lowest price label")
	assert.NotContains(t, c.must(t, "", "status"), "lacks the strategy")

	stop()
	c.start(t)
	c.await(t, "status", "lacks the strategy x-cheapest, and places nothing that uses it")
	refusal, ok := c.run(app("late", "x-cheapest"), "apply -")
	assert.False(t, ok)
	assert.Contains(t, refusal, `late/late: HostPolicy: there is no strategy "x-cheapest"; choose from`)
	c.must(t, app("late", ""), "apply -")
	c.await(t, "service status late/late", `the pool's leader knows no strategy "x-cheapest"`)
	c.await(t, "service why late/late", "serviced pool set default --strategy balance")
	c.must(t, "", "pool set default --strategy balance")
	c.await(t, "service why late/late", "ranks higher under balance")
}

func TestAFaultyStrategyStopsTheProgram(t *testing.T) {
	for want, option := range map[string]cli.Option{
		"there is one of that name already":  withCheapest(),
		"a custom strategy's name is x- and": cli.WithStrategy("pack", strategy.Strategy{Rank: cheapest}),
		"it must have one of Rank and Learn": cli.WithStrategy("x-idle", strategy.Strategy{}),
	} {
		var stderr strings.Builder
		assert.Equal(t, 1, cli.Run(t.Context(), []string{"serviced", "version"}, nil, io.Discard, &stderr, withCheapest(), option))
		assert.Contains(t, stderr.String(), want)
	}
}
