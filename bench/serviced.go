package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/await"
	"serviced/internal/simhost"
	"serviced/internal/testbed"
	"serviced/web/client"
)

const templateText = `{"Name": "s%d", "Services": [{"Name": "s%[1]d", "ImageID": "x", "Instances": %d, "CPUCommitment": %g, "RAMCommitment": "%dM"}]}`

// joiners is how many hosts are set up at once, which is not timed. A master lists all hosts again after a join, but only once for those that overlap.
const joiners = 64

// simulation is a real master and ZooKeeper, with simulated hosts.
type simulation struct {
	program, dir string
	progress     io.Writer
	ensemble     *testbed.ZooKeeper
	leader       *master
	hosts        []*simhost.Host
	// deployed counts the services, whose names are their numbers.
	deployed int
}

// simulate runs do on a new cluster. It builds the program if none is given.
func simulate(ctx context.Context, program string, hosts int, progress io.Writer, do func(*simulation) error, options ...simhost.Option) error {
	dir, err := os.MkdirTemp("", "serviced-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return withProgram(ctx, program, func(program string) (err error) {
		s := &simulation{program: program, dir: dir, progress: progress}
		if s.ensemble, err = testbed.StartZooKeeper(testbed.ZooKeeperOptions{}); err != nil {
			return err
		}
		defer s.ensemble.Close()
		if s.leader, err = s.startMaster(ctx, "master", "--zk", s.ensemble.Addrs()[0]); err != nil {
			return err
		}
		defer func() { s.leader.close() }()
		defer s.closeHosts(context.WithoutCancel(ctx))
		if err = s.joinHosts(ctx, hosts, options); err == nil {
			err = do(s)
		}
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("%w\n%s", err, testbed.Tail(s.leader.logPath(), 10))
		}
		return err
	})
}

// master is a running master, and a client that calls no other.
type master struct {
	*testbed.Process
	dataDir string
	rest    *client.Client
	began   time.Time
}

func (s *simulation) startMaster(ctx context.Context, name string, args ...string) (m *master, err error) {
	m = &master{dataDir: filepath.Join(s.dir, name)}
	args = append([]string{"server", "--no-agent", "--data-dir", m.dataDir, "--listen", "127.0.0.1:0"}, args...)
	if m.Process, err = testbed.StartLogged(nil, exec.CommandContext(ctx, s.program, args...), m.logPath()); err != nil {
		return nil, err
	}
	if err := m.Await(func() (err error) { m.rest, err = openClient(m.dataDir); return err }); err != nil {
		m.Kill()
		return nil, fmt.Errorf("start a master: %w\n%s", err, testbed.Tail(m.logPath(), 20))
	}
	m.began = time.Now()
	return m, nil
}

func (m *master) logPath() string { return m.dataDir + ".log" }

func (m *master) close() {
	m.rest.Close()
	m.Kill()
}

// deploy submits one service, as an application of its own.
func (m *master) deploy(ctx context.Context, number, instances int) (api.Result, error) {
	content := fmt.Appendf(nil, templateText, number, instances, instanceMillicores/1000.0, instanceMiB)
	return m.rest.Deploy(ctx, api.Deployment{Template: &api.Document{Content: content}, DeploymentID: fmt.Sprint("d", number), Start: true})
}

// deployOne submits one more service.
func (s *simulation) deployOne(ctx context.Context, instances int) (api.Result, error) {
	s.deployed++
	return s.leader.deploy(ctx, s.deployed-1, instances)
}

// place deploys the workload, and times that.
func (s *simulation) place(ctx context.Context, load workload) (*result, error) {
	s.deployed = load.services
	return load.measure(ctx, s.submitter(load), func(ctx context.Context) (int, error) {
		pool, err := s.leader.rest.Pool(ctx, domain.DefaultPool)
		return pool.Placed, err
	})
}

func (s *simulation) submitter(load workload) func(context.Context, int) error {
	return func(ctx context.Context, i int) error {
		_, err := s.leader.deploy(ctx, i, load.instances)
		return err
	}
}

// openClient reads the three settings of the file that a master writes once it is ready.
func openClient(dataDir string) (*client.Client, error) {
	text, err := os.ReadFile(filepath.Join(dataDir, "admin.conf"))
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		settings[key] = value
	}
	ca, err := base64.StdEncoding.DecodeString(settings["SERVICED_CA"])
	if err != nil {
		return nil, err
	}
	own, _, _ := strings.Cut(settings["SERVICED_ENDPOINT"], ",")
	return client.New(client.Config{Endpoints: []string{own}, CA: ca, Token: settings["SERVICED_TOKEN"]})
}

func (s *simulation) joinHosts(ctx context.Context, count int, options []simhost.Option) error {
	fmt.Fprintf(s.progress, "joining %d simulated hosts\n", count)
	token, err := s.leader.rest.HostToken(ctx, api.TokenRequest{})
	if err != nil {
		return err
	}
	s.hosts = make([]*simhost.Host, count)
	err = atOnce(ctx, joiners, count, func(ctx context.Context, i int) (err error) {
		s.hosts[i], err = simhost.Join(ctx, token.Token, fmt.Sprint("n", i), hostCores, hostMiB<<20, options...)
		return err
	})
	if err != nil {
		return err
	}
	pool, err := s.leader.rest.Pool(ctx, domain.DefaultPool)
	if err == nil && pool.HostsUp != count {
		err = fmt.Errorf("only %d of %d hosts are up", pool.HostsUp, count)
	}
	return err
}

func (s *simulation) closeHosts(ctx context.Context) {
	s.leader.Kill() // or it would place everything again as they go
	_ = atOnce(ctx, joiners, len(s.hosts), func(_ context.Context, i int) error {
		if s.hosts[i] != nil {
			s.hosts[i].Close()
		}
		return nil
	})
}

// whileObeying has every host watch its work and report on it for as long as do runs.
func (s *simulation) whileObeying(ctx context.Context, do func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer stop()
		// Hosts that all caught up at once on what was placed would starve their own sessions, as they share one process.
		err := atOnce(ctx, joiners, len(s.hosts), func(starting context.Context, i int) error {
			group.Go(func() error { return s.hosts[i].Obey(ctx) })
			return awaitHosts(starting, s.hosts[i:i+1], "the hosts watch their work", allInTouch)
		})
		if err != nil {
			return err
		}
		return do(ctx)
	})
	return group.Wait()
}

// awaitRunning waits until the given hosts run so many instances, and the API says that they do and that there are no others.
// It asks the API last, as asking costs the master time.
func (s *simulation) awaitRunning(ctx context.Context, hosts []*simhost.Host, total int) error {
	err := awaitHosts(ctx, hosts, fmt.Sprintf("the hosts run %d instances", total), func(t tallies) bool { return t.sum().Running == total })
	if err != nil {
		return err
	}
	return poll(ctx, pollEvery, func() error {
		overview, err := s.leader.rest.Overview(ctx)
		if err == nil && overview.Instances != (api.Tally{Healthy: total}) {
			err = fmt.Errorf("the API counts %+v, not %d healthy instances", overview.Instances, total)
		}
		return err
	})
}

// checkStarts fails if any instance was moved or restarted without cause.
func (s *simulation) checkStarts(due int) error {
	if starts := takeTallies(s.hosts).sum().Starts; starts != due {
		return fmt.Errorf("the hosts have started %d instances, where %d were due", starts, due)
	}
	return nil
}

// tallies has one for each host.
type tallies []simhost.Tally

func takeTallies(hosts []*simhost.Host) tallies {
	all := make(tallies, len(hosts))
	for i, host := range hosts {
		all[i] = host.Tally()
	}
	return all
}

func (all tallies) sum() (sum simhost.Tally) {
	for _, t := range all {
		sum.Wakes, sum.Running, sum.Starts = sum.Wakes+t.Wakes, sum.Running+t.Running, sum.Starts+t.Starts
	}
	return sum
}

func allInTouch(all tallies) bool {
	return !slices.ContainsFunc(all, func(t simhost.Tally) bool { return !t.InTouch })
}

func awaitHosts(ctx context.Context, hosts []*simhost.Host, what string, met func(tallies) bool) error {
	return poll(ctx, pollEvery, func() error {
		if now := takeTallies(hosts); !met(now) {
			return fmt.Errorf("wait until %s: they run %d", what, now.sum().Running)
		}
		return nil
	})
}

// awaitQuiet waits until no host has been woken for a period.
func (s *simulation) awaitQuiet(ctx context.Context) error {
	last := -1
	return poll(ctx, quietPeriod, func() error {
		before := last
		if last = takeTallies(s.hosts).sum().Wakes; last != before {
			return errors.New("the hosts' work keeps changing")
		}
		return nil
	})
}

// poll repeats check until it passes or patience runs out.
func poll(ctx context.Context, every time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if err := check(); err == nil || !await.Pause(ctx, every) {
			return err
		}
	}
}
