//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/e2e/internal/judge"
	"serviced/internal/testbed"
)

var (
	chaosFor  = flag.Duration("chaos.for", 0, "how long TestChaos begins new rounds; it always runs two")
	chaosSeed = flag.Uint64("chaos.seed", 1, "what picks TestChaos's faults; 0 picks a seed")
)

const (
	// singletonLease is the singleton's. It outlasts its host's session.
	singletonLease = 8 * time.Second
	// recovery bounds each wait for the cluster to get over a storm.
	recovery = 2 * patience
	// longRun is the shortest run in which growth is judged.
	longRun = 45 * time.Minute
	// forbearance is the pool's connection timeout while no host is meant to be lost. A slow machine may end an agent's session unprovoked.
	forbearance = time.Minute
	// twoHolders is how long two hosts that hear each other may keep the virtual IP. A frozen agent's lapses after 3 s.
	twoHolders = 10 * time.Second
)

// A chaosRun is a cluster under rounds of faults. It notes each violation and goes on.
type chaosRun struct {
	*cluster
	*journal
	seen      notebook
	customers []*customer
	keeper    keeper
	gauges    []judge.Gauge
	// settled is when the bystanders and foreigners were all up.
	settled time.Time
	// losses are the spans in which hosts could be declared lost.
	losses []judge.Span

	supervisor              int // of the first anchor
	metricsCA, metricsToken string
}

// TestChaos takes turns at storms that must stop no bystander, and storms in which hosts are lost.
func TestChaos(t *testing.T) {
	seed := *chaosSeed
	for seed == 0 {
		seed = rand.Uint64N(1e9)
	}
	t.Logf("the same faults again: make chaos SEED=%d FOR=%s", seed, *chaosFor)
	c := startCluster(t, 3, "--history-max-size", fmt.Sprint(historyMiB, "M"))
	r := &chaosRun{cluster: c, journal: newJournal(c, seed)}
	r.setUp(seed)

	plan, began := planner{rand.New(rand.NewPCG(seed, 0))}, time.Now()
	for round, stuck := 1, 0; stuck < 2 && (round <= 2 || time.Since(began) < *chaosFor); round++ {
		next, loseHosts := plan.controlStorm, round%2 == 0
		if loseHosts {
			next = plan.hostStorm
		}
		r.note("round %d begins; hosts may be lost: %t", round, loseHosts)
		if stuck++; r.round(next(), loseHosts) {
			stuck = 0
			time.Sleep(min(*chaosFor/100, 10*time.Second)) // growth is measured at rest
			r.sample()
		}
		r.judge()
		t.Logf("%s: round %d has ended", time.Now().Format(time.TimeOnly), round)
	}

	t.Logf("in %s:\n%s\n%s", time.Since(began).Round(time.Second), r.totals(), judge.Table(r.gauges))
	if *chaosFor >= longRun {
		r.report(judge.Flat(r.gauges), "")
	}
	r.requireEventful()
}

func (r *chaosRun) setUp(seed uint64) {
	stream := func(n uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, n)) }
	r.seen.observations = observations{
		failures: map[string][]judge.Failure{}, partitions: map[string][]judge.Span{}, flowed: map[string]time.Time{}, cutOff: map[string]bool{},
	}
	r.keeper = keeper{random: stream(1), saved: map[string]judge.Ledger{}}
	r.customers = []*customer{
		{deployment: "shop", apps: []string{"web", "api"}, random: stream(2)},
		{deployment: "visit", apps: []string{"guest"}, leaves: true, random: stream(3)},
	}
	ctx, stop := context.WithCancel(r.t.Context())
	var watchers sync.WaitGroup
	began := time.Now()
	bystanders, commands := r.bystanders()
	for _, host := range r.lab.hosts {
		watchers.Go(func() { r.followEngine(ctx, host, began) })
		r.run("host", "set-memory", host.name, fmt.Sprint(hostMiB, "M"))
	}
	watchers.Go(func() { r.followProcesses(ctx, commands) })
	watchers.Go(func() { r.followVirtualIP(ctx) })
	defer r.t.Cleanup(func() { stop(); watchers.Wait() })

	r.loadTools()
	r.addSharedStore()
	r.addVirtualIP(virtualIP)
	r.metricsCA, r.metricsToken = r.run("metrics", "ca"), r.run("metrics", "token")
	require.True(r.t, r.setConnectionTimeout(forbearance))
	r.run("apply", r.template("still", bystanders...))
	r.change(r.customers[0])
	require.Positive(r.t, r.tallied("applies to shop"))
	r.run("apply", r.template("books", r.slowBooks()...))
	r.addForeigners()
	for _, host := range r.lab.hosts {
		inside := r.inside(r.only(anchorOn(host)))
		r.awaitPage(visit(inside, anchorImport), "http://anchor/", "anchor")
		watchers.Go(func() { r.followTraffic(ctx, anchorOn(host), inside) })
	}
	r.supervisor = r.inspect(r.only(anchorOn(r.lab.hosts[0]))).State.Pid
	require.True(r.t, r.converge())
	r.takeSnapshot("--tag", "first")
	r.keeper.first = r.keeper.newest
	require.NotEmpty(r.t, r.keeper.first, "the first snapshot failed")
	r.settled = time.Now()
}

// round reports whether the cluster got over the storm.
func (r *chaosRun) round(s storm, loseHosts bool) bool {
	if loseHosts {
		r.losses = append(r.losses, judge.Span{From: time.Now()})
		r.setConnectionTimeout(0)
	}
	ctx, stop := context.WithCancel(r.t.Context())
	var users sync.WaitGroup
	for _, u := range r.customers {
		users.Go(func() { every(ctx, time.Duration(10+u.random.IntN(15))*time.Second, func() { r.change(u) }) })
	}
	users.Go(func() { every(ctx, time.Duration(4+r.keeper.random.IntN(8))*time.Second, r.keepBooks) })
	r.weather(s)
	stop()
	healed := time.Now()
	defer r.mendStalls()()
	r.reviveDaemons()
	r.setConnectionTimeout(forbearance)
	users.Wait()
	if !r.converge() {
		return false
	}
	r.recovered(time.Since(healed))
	r.seen.write(func(o *observations) {
		for _, spans := range o.partitions {
			endSpans(spans)
		}
	})

	// What was saved in the storm is tried in the calm.
	r.keeper.unsure = false
	r.check("a rollback without faults", retry(func() error { return expect(r.rollBack(r.keeper.newest, false), "it failed") }))
	defer endSpans(r.losses)
	return r.check("removing snapshots", retry(r.tidySnapshots)) && r.converge()
}

// retry is eventually for a run that goes on after a failure.
func retry(attempt func() error) error {
	for began := time.Now(); ; time.Sleep(time.Second) {
		if err := attempt(); err == nil || time.Since(began) > recovery {
			return err
		}
	}
}

func (r *chaosRun) setConnectionTimeout(timeout time.Duration) bool {
	return r.check("setting the connection timeout", retry(func() error {
		_, err := r.try("pool", "set-conn-timeout", domain.DefaultPool, timeout.String())
		return err
	}))
}

func (r *chaosRun) reviveDaemons() {
	for _, d := range slices.Concat(r.masters, r.agents) {
		if !d.process.Running() {
			r.check(d.name+" ended by itself", fmt.Errorf("%v\n%s", d.process.Wait(), testbed.Tail(d.logFile(), 60))) //nolint:errorlint // it is nil after exit 0
			d.start()
		}
	}
}

// converge waits until all is as users want it, and the cluster says so.
func (r *chaosRun) converge() bool {
	began := time.Now()
	if r.check("convergence", retry(func() error { return r.converged(began) })) {
		r.note("converged")
		return true
	}
	for _, args := range [][]string{{"status"}, {"service", "status"}, {"operation", "list"}, {"history", "shop-web"}, {"history", "shop-api"}} {
		out, err := r.try(args...)
		r.note("serviced %v: %v\n%s", args, err, out)
	}
	return false
}

func (r *chaosRun) converged(since time.Time) error {
	all, err := r.listContainers()
	if err != nil {
		return err
	}
	holders, flowed := r.lab.holdersOf(virtualIP), r.seen.copy().flowed
	errs := []error{
		all.of(singleton).are(1), r.answers(all, roamer, roamers, roamer+r.nap),
		expect(len(all.of("redis")) == 1 && len(all.of("writer")) == 1, "the containers are %v", all),
		expect(len(holders) == 1, "the virtual IP is on %v", holders),
	}
	for _, host := range r.lab.hosts {
		errs = append(errs, r.answers(all, anchorOn(host), 1, anchorOn(host)+r.nap),
			expect(flowed[anchorOn(host)].After(since), "no traffic flows from %s", anchorOn(host)))
	}
	// The cheap checks come first, since this is asked again and again.
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, u := range r.customers {
		if err := r.served(u, all); err != nil {
			return err
		}
	}
	status, err := read[api.Status](r.operator, "status")
	if err = errors.Join(err, well(status, len(r.masters), len(r.agents)), expect(len(status.Pools) == 1, "the pools are %v", status.Pools), r.idle()); err != nil {
		return err
	}
	r.tallyChange("changes of leader", status.Pools[0].Leader)
	r.tallyChange("moves of the singleton", all.of(singleton)[0].host)
	r.tallyChange("moves of the virtual IP", holders[0])
	_, public := visit(r.network, virtualIP+":8000").get("http://roamer/")
	books, err := r.audit(0)
	return errors.Join(public, r.unpaused(), err, expect(books.Agrees, "Redis and the writer hold different moments"))
}

// judge goes over all that has been seen since the run began.
func (r *chaosRun) judge() {
	seen, setUp := r.seen.copy(), []judge.Span{{To: r.settled}}
	requests := map[string]int64{singleton: smallMiB, roamer: smallMiB, "redis": smallMiB, "writer": smallMiB}
	violations := slices.Concat(
		judge.Untouched(seen.events, foreigner, setUp),
		judge.Untouched(seen.events, roamer, slices.Concat(setUp, r.losses)),
		judge.NeverRestarted(seen.lives, roamer, roamers, slices.Concat(setUp, r.losses)),
		judge.NeverTwice(seen.lives, singleton),
		judge.OneHolder(seen.sightings, twoHolders))
	for i, host := range r.lab.hosts {
		anchor, next := anchorOn(host), r.lab.hosts[(i+1)%3]
		requests[anchor] = smallMiB
		violations = slices.Concat(violations, judge.Untouched(seen.events, anchor, setUp), judge.NeverRestarted(seen.lives, anchor, 1, setUp),
			judge.Uncut(seen.failures[anchor], slices.Concat(seen.partitions[host.name], seen.partitions[next.name])))
	}
	for _, u := range r.customers {
		for _, app := range u.apps {
			requests[app] = largeMiB
		}
		violations = append(violations, judge.Durable(u.deployment, u.calls)...)
	}
	r.report(append(violations, judge.WithinCapacity(seen.events, requests, hostMiB)...), "")
	assert.True(r.t, slices.ContainsFunc(seen.lives, func(l judge.Life) bool { return l.Service == singleton }), "the singleton was never seen")
	assert.NotEmpty(r.t, judge.WithinCapacity(seen.events, requests, 2*largeMiB-1), "no host was seen to be full")
}

// requireEventful fails a run that passed because too little happened in it. What a short run meets depends on timing.
func (r *chaosRun) requireEventful() {
	wanted := []string{"applies to shop", "snapshots", "rollbacks", "container starts", "exchanges through imports"}
	if *chaosFor >= longRun {
		wanted = append(wanted, "removals", "moves of the singleton", "moves of the virtual IP", "changes of leader")
	}
	for _, what := range wanted {
		assert.Positive(r.t, r.tallied(what), what)
	}
}
