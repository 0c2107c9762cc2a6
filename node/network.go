package node

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/clip"
	"serviced/internal/route"
	"serviced/node/internal/gateway"
	"serviced/node/internal/selfcopy"
)

const (
	// gatewayPatience is how long an agent that starts or stops waits for its gateway.
	gatewayPatience = 5 * time.Second
	// maxNetworkProblems keeps a host with many ports in trouble from swelling its report.
	maxNetworkProblems = 20
)

// Network says where a host's gateway listens.
type Network struct {
	// Loopback is the agent's IP if that is a loopback one. The gateway then binds only that, and otherwise all addresses.
	Loopback string
	// MeshPort is 0 for any free one.
	MeshPort uint16
	// HTTPPort and HTTPSPort are those of virtual hosts, and 0 for none.
	HTTPPort, HTTPSPort uint16
	// NoEdge leaves virtual hosts and public ports to another host on the same machine.
	NoEdge bool
	// InProcess runs the gateway in the agent's process, for an agent that always ends with ExitCleanUp.
	InProcess bool
}

// network ties the host's routes, gateway and virtual IPs to its uplink. It is the runner.Network.
type network struct {
	*routes
	*gateway.Handle
	cfg       Network
	host      string // at which other hosts reach this one
	uplink    *uplink
	addresses *addresses
	log       *slog.Logger

	gatewayChanged await.Signal
	parts          sync.WaitGroup
	describing     sync.Mutex
	// routed is woken when a master begins to give routes.
	routed   await.Signal
	troubles troubles
}

func newNetwork(cfg Config, u *uplink, address string, supervisors *selfcopy.Store) (*network, error) {
	dir, err := filepath.Abs(cfg.DataDir)
	if err != nil {
		return nil, err
	}
	n := &network{
		routes: openRoutes(filepath.Join(dir, "routes.json"), cfg.Log),
		cfg:    cfg.Network, uplink: u, log: cfg.Log, gatewayChanged: await.NewSignal(), routed: await.NewSignal(),
	}
	n.host, _, _ = net.SplitHostPort(address)
	recalled, _ := n.Routes()
	n.Handle = gateway.NewHandle(gateway.Config{
		Settings: gateway.Settings{
			HostID: u.member.HostID, CA: u.member.CA, Cert: u.member.Cert, Key: u.member.Key,
			BindIP: n.cfg.Loopback, MeshPort: n.cfg.MeshPort, HTTPPort: n.cfg.HTTPPort, HTTPSPort: n.cfg.HTTPSPort, NoEdge: n.cfg.NoEdge,
		},
		Dir: filepath.Join(dir, "gateway"), Supervisors: supervisors, InProcess: n.cfg.InProcess, Changed: n.gatewayChanged.Wake, Log: cfg.Log,
	}, recalled)
	n.addresses = newAddresses(u, n.cfg.Loopback != "" || n.cfg.InProcess, n.Quiesce, cfg.Log)
	return n, nil
}

// start works until ctx ends. It returns once the first report can tell of what an earlier
// agent left running, since one without the gateway's port would take the host out of every table.
func (n *network) start(ctx context.Context) {
	n.parts.Go(func() { n.Run(ctx) })
	n.keep(ctx, false)
	n.addresses.start(ctx)
	n.describe()

	offered := await.NewSignal()
	n.parts.Go(func() { n.follow(ctx, n.streamRoutes, offered) })
	n.parts.Go(func() { n.save(ctx) })
	n.parts.Go(func() {
		for {
			select {
			case <-offered:
				n.takeRoutes()
			case <-n.uplink.aheadChanged:
				n.takeRoutes()
			case <-n.gatewayChanged:
				n.describe()
			case <-n.addresses.changed:
				n.describe()
			case <-ctx.Done():
				return
			}
		}
	})
}

func (n *network) streamRoutes(ctx context.Context, each func(route.Update)) error {
	begun := sync.OnceFunc(n.routed.Wake)
	return n.uplink.member.masters.Routes(ctx, func(update route.Update) {
		begun()
		each(update)
	})
}

// usePapers gives the gateway and the instances their certificates.
func (n *network) usePapers(p papers) {
	n.SetPapers(gateway.Papers{Cert: p.Cert, Horizon: p.Horizon})
	n.setPasses(p.Passes)
}

// takeRoutes takes none from a cluster that has gone back in time, as the host takes no work from it.
func (n *network) takeRoutes() {
	if n.uplink.isAhead() {
		return
	}
	if table := n.take(); table != nil {
		n.SetTable(table)
	}
}

func (n *network) describe() {
	n.describing.Lock()
	defer n.describing.Unlock()
	state := n.State()
	report := domain.HostNetwork{NoEdge: n.cfg.NoEdge || (state.MeshPort == 0 && len(state.Problems) > 0)}
	if state.MeshPort != 0 {
		report.Mesh = net.JoinHostPort(n.host, strconv.Itoa(int(state.MeshPort)))
	} else {
		report.IdleMeshPort = n.cfg.MeshPort
	}
	if !n.cfg.NoEdge {
		report.HTTPPort, report.HTTPSPort = n.cfg.HTTPPort, n.cfg.HTTPSPort
	}
	n.addresses.describe(&report)
	n.uplink.setNetwork(report, abridge(slices.Concat(n.troubles.list(), state.Problems)))
}

// trouble returns a function that shows a problem of that subject in the host's reports, or with nil takes it back.
func (n *network) trouble(subject string) func(error) {
	return func(err error) {
		if !n.troubles.set(subject, err) {
			return
		}
		if err != nil {
			n.log.Warn(subject, "reason", err)
		}
		n.describe()
	}
}

func abridge(problems []string) []string {
	kept := slices.Clone(problems[:min(len(problems), maxNetworkProblems)])
	for i, problem := range kept {
		kept[i] = clip.Marked(problem, domain.MaxMessageBytes)
	}
	if more := len(problems) - len(kept); more > 0 {
		kept = append(kept, fmt.Sprintf("its gateway has %d more problems", more))
	}
	return kept
}

// leave releases the host's virtual IPs or, for ExitRestart, gives them to the gateway to keep.
func (n *network) leave(ctx context.Context, how Exit) {
	var now domain.HostNetwork
	n.addresses.leave(how)
	n.addresses.describe(&now)
	n.describe()
	for _, holding := range now.Held {
		if how == ExitRestart && holding.Bound {
			n.keep(ctx, true)
			return
		}
	}
}

func (n *network) keep(ctx context.Context, keep bool) {
	ctx, cancel := context.WithTimeout(ctx, gatewayPatience)
	defer cancel()
	switch err := n.Keep(ctx, keep); {
	case err != nil && keep:
		n.log.Warn("the gateway has not taken over the host's virtual IPs, which lapse unless the agent is back within a minute")
	case err != nil:
		n.log.Warn("the gateway that the last agent left does not answer")
	}
}

// wait returns once what start began has ended.
func (n *network) wait() { n.parts.Wait() }
