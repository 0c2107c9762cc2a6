//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
)

// switchIP is where ZooKeeper listens, and where the CLI runs.
const switchIP = "10.77.0.1"

// A lab is six machines on a switch with no route out: m1 to m3 for masters,
// and h1 to h3, which have a Docker engine each. It runs no serviced.
type lab struct {
	network        *testbed.Namespace
	masters, hosts []*machine
}

type machine struct {
	name, ip string
	network  *testbed.Namespace
	engine   *testbed.Engine
}

// A shelf keeps labs between tests. There are as many as tests run at once.
type shelf struct {
	mu   sync.Mutex
	labs []*lab
}

var idleLabs shelf

func (s *shelf) put(l *lab) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.labs = append(s.labs, l)
}

func (s *shelf) take() *lab {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.labs) == 0 {
		return nil
	}
	l := s.labs[0]
	s.labs = s.labs[1:]
	return l
}

func (s *shelf) close() (err error) {
	for l := s.take(); l != nil; l = s.take() {
		err = errors.Join(err, l.close())
	}
	return err
}

// borrowLab gives the test a lab to itself. One that saw a failure is not used again.
func borrowLab(t *testing.T) *lab {
	t.Helper()
	l := idleLabs.take()
	if l == nil {
		l = &lab{}
		if err := l.build(); err != nil {
			require.NoError(t, l.close())
			testbed.Require(t, err)
		}
	}
	t.Cleanup(func() {
		if !t.Failed() && assert.NoError(t, l.reset()) {
			idleLabs.put(l)
			return
		}
		assert.NoError(t, l.close())
	})
	return l
}

func (l *lab) build() (err error) {
	if l.network, err = testbed.NewNamespace(); err != nil {
		return err
	}
	// Unless it is given one, a bridge's own address changes as ports come and go.
	err = l.network.IP("link add br0 address 02:00:00:00:00:01 type bridge", "addr add "+switchIP+"/24 dev br0", "link set br0 up")
	if err != nil {
		return err
	}
	for i := 1; i <= 3; i++ {
		master := &machine{name: fmt.Sprint("m", i), ip: fmt.Sprint("10.77.0.", 20+i)}
		host := &machine{name: fmt.Sprint("h", i), ip: fmt.Sprint("10.77.0.", 10+i)}
		l.masters, l.hosts = append(l.masters, master), append(l.hosts, host)
		if err := errors.Join(l.wire(master), l.wire(host)); err != nil {
			return err
		}
		if host.engine, err = testbed.StartEngine(testbed.EngineOptions{Namespace: host.network, LiveRestore: true}); err != nil {
			return err
		}
	}
	return nil
}

// wire gives a machine its network. Its port on the switch bears its name.
func (l *lab) wire(m *machine) (err error) {
	if m.network, err = testbed.NewNamespace(); err != nil {
		return err
	}
	err = l.network.IP("link add name "+m.name+" type veth peer name eth0 netns "+m.network.Path(), "link set dev "+m.name+" master br0 up")
	if err != nil {
		return err
	}
	return m.network.IP("addr add "+m.ip+"/24 dev eth0", "link set eth0 up")
}

// cutOff drops all of the machines' traffic. Their links stay up, so nothing tells them.
func (l *lab) cutOff(machines ...*machine) error { return l.setPorts(machines, "nomaster") }

func (l *lab) reconnect(machines ...*machine) error { return l.setPorts(machines, "master br0") }

func (l *lab) setPorts(machines []*machine, setting string) error {
	var commands []string
	for _, m := range machines {
		commands = append(commands, "link set dev "+m.name+" "+setting)
	}
	return l.network.IP(commands...)
}

func (l *lab) reset() error {
	errs := []error{l.reconnect(l.masters...), l.reconnect(l.hosts...)}
	for _, host := range l.hosts {
		errs = append(errs, host.engine.Start(), host.engine.RemoveContainers(),
			host.network.IP("addr flush dev eth0 to 10.77.0.0/24", "addr add "+host.ip+"/24 dev eth0"))
	}
	errs = append(errs, l.network.IP("neigh flush all"))
	return errors.Join(errs...)
}

func (l *lab) close() error {
	var errs []error
	for _, m := range append(l.hosts, l.masters...) {
		if m.engine != nil {
			errs = append(errs, m.engine.Close())
		}
		if m.network != nil {
			errs = append(errs, m.network.Close())
		}
	}
	if l.network != nil {
		errs = append(errs, l.network.Close())
	}
	return errors.Join(errs...)
}
