package daemon

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"serviced/cli/internal/conf"
	"serviced/cli/internal/examine"
	"serviced/coordinator"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/checkup"
	"serviced/internal/rpc"
	"serviced/node"
)

// beExamined answers masters' checkups, as a host or with no hostID as a master. Without an agent, cfg holds only the coordinator.
func (p *process) beExamined(hostID string, cfg node.Config) {
	p.server.AddExaminer(hostID, func(ctx context.Context, request checkup.Request) (checkup.Facts, error) {
		machine := examine.Machine{DataDir: p.DataDir, VolumesDir: cfg.VolumesDir, Docker: cfg.Docker, Processes: cfg.Processes}
		var standing node.Standing
		var err error
		if cfg.DataDir != "" {
			standing, err = node.ReadStanding(cfg.DataDir)
		}
		if err == nil {
			machine.Certificate = standing.Certificate
			machine.Coordinator, err = cfg.Coordinator(standing.Directory)
		}
		if err != nil {
			return checkup.Facts{}, err
		}
		return machine.Examine(ctx, request), nil
	})
}

// beExaminedWith takes the configuration of the master's own agent, which is zero if it has none.
func (m *master) beExaminedWith(cfg node.Config) {
	cfg.Coordinator = func(rpc.Directory) (coordinator.Backend, error) { return m.backend, nil }
	m.beExamined("", cfg)
}

// examiner reaches this daemon even where the machine cannot reach its own public address.
func (m *master) examiner(agents *rpc.Agents) facade.Examiner {
	return func(ctx context.Context, hostID, address string, request checkup.Request) (*checkup.Facts, error) {
		if address == m.store.Self().Address {
			address = m.localAddress()
		}
		return agents.Examine(ctx, hostID, address, request)
	}
}

// LocalOptions are what a daemon would be told on this machine.
type LocalOptions struct {
	Name, DataDir, VolumesDir, Listen string
	// MeshPort is 0 for the default.
	MeshPort                          int
	NoAgent, NoDocker, AllowProcesses bool
	ZooKeeper                         []string
	ZooKeeperTLS                      TLSChange
}

// CheckLocally judges this machine by what its data directory remembers, whether or not a daemon runs. It adds to a report.
func CheckLocally(ctx context.Context, options LocalOptions, report *checkup.Report) (api.Checkup, error) {
	p, state := &process{Options: Options{DataDir: options.DataDir}}, &masterState{}
	standing, err := node.ReadStanding(p.agentDir())
	if err := cmp.Or(err, masterFormat.ReadFile(p.masterFile(), state)); err != nil {
		return api.Checkup{}, err
	}
	if !state.Founded {
		state.zooKeeperAccess = zooKeeperAccess{standing.Directory.ZooKeeper, standing.Directory.ZooKeeperTLS}
		state.SessionTimeoutMillis = standing.Directory.SessionTimeoutMillis
	}
	access, err := state.with(options.ZooKeeper, options.ZooKeeperTLS)
	if err != nil {
		return api.Checkup{}, err
	}
	machine := examine.Machine{
		DataDir: options.DataDir, VolumesDir: options.VolumesDir, Certificate: standing.Certificate,
		Docker: !options.NoAgent && !options.NoDocker, Processes: options.AllowProcesses,
	}
	if len(access.ZooKeeper) > 0 {
		if machine.Coordinator, err = access.open(state.sessionTimeout(), nil); err != nil {
			return api.Checkup{}, err
		}
	}

	switch member, runs := state.Founded || len(standing.Directory.Masters) > 0, isLocked(options.DataDir); {
	case runs && member:
		report.Well(checkup.Cluster, "serviced runs on %s", options.DataDir)
	case runs:
		report.Add(checkup.Cluster, domain.LevelWarning, options.Name, "serviced runs on "+options.DataDir+", but is in no cluster yet",
			"`journalctl -u serviced` says what it waits for, such as a key file from `serviced host add`, or a master")
	case member:
		report.Add(checkup.Cluster, domain.LevelError, options.Name, "no serviced runs on "+options.DataDir,
			"start it, as with `systemctl start serviced`; `journalctl -u serviced` says why it ended")
	default:
		report.Well(checkup.Cluster, "%s belongs to none yet", options.DataDir)
		report.Well(checkup.Ports, "those that a daemon needs are free")
		machine.Wanted = []checkup.Target{{What: "--listen", Address: withPort(options.Listen, DefaultPort)}}
		if !options.NoAgent {
			machine.Wanted = append(machine.Wanted, checkup.Target{What: "--mesh-port", Address: ":" + strconv.Itoa(cmp.Or(options.MeshPort, DefaultMeshPort))})
		}
	}
	report.Well(checkup.Snapshots, "not checked, since that takes a master")

	admin, _ := conf.Read(p.adminFile()) // only a master has one
	request := checkup.Request{Thorough: true}
	for _, address := range slices.Compact(slices.Sorted(slices.Values(append(admin.Endpoints, standing.Directory.Masters...)))) {
		request.Targets = append(request.Targets, checkup.Target{What: "a master", Address: address})
	}
	facts := machine.Examine(ctx, request)
	return report.Judge([]checkup.Machine{{Name: options.Name, Facts: &facts, Asked: facts.Began, Answered: facts.Ended}}, time.Now()), ctx.Err()
}
