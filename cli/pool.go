package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/web/client"
)

func poolCommand() *cli.Command {
	return &cli.Command{
		Name:  "pool",
		Usage: "Manage pools of hosts",
		Subcommands: append([]*cli.Command{{
			Name: "list", ArgsUsage: "[POOL]",
			Usage:  "List the pools, or show one as JSON",
			Flags:  listFlags(poolTable()),
			Action: listOrShow(poolTable(), (*client.Client).Pools, (*client.Client).Pool),
		}, {
			Name: "add", ArgsUsage: "POOL",
			Usage:  "Add a pool",
			Flags:  append(poolFlags(), permissionFlags()...),
			Action: remote(addPool),
		}, {
			Name: "remove", Aliases: []string{"rm"}, ArgsUsage: "POOL...",
			Usage:  "Remove pools that have no hosts, services or volumes",
			Action: remote(func(s *session) error { return s.forEachArg(s.cluster.RemovePool) }),
		}, {
			Name: "set", ArgsUsage: "POOL",
			Usage: "Change a pool's settings",
			Flags: append(poolFlags(), &cli.StringFlag{
				Name: "shared-volumes", Usage: "keep new volumes in `DIR`, which all its hosts have mounted; an empty one keeps them on the hosts' own disks",
			}),
			Action: remote(setPool),
		}, {
			Name: "set-permission", ArgsUsage: "POOL",
			Usage: "Say what a pool allows its containers and its operators",
			Description: "Only those given change, and --FLAG=false withdraws one, which stops nothing.\n" +
				"--privileged and --processes each let an operator take over the pool's hosts.\n" +
				"Without them, only admins may deploy, change or enter an application that needs them.",
			Flags:  permissionFlags(),
			Action: remote(setPermissions),
		}, {
			Name: "set-conn-timeout", ArgsUsage: "POOL DURATION",
			Usage:  "Set how long a silent host keeps its instances, such as 90s or 5m",
			Action: remote(setConnectionTimeout),
		}, {
			Name: "rebalance", ArgsUsage: "POOL",
			Usage:       "Move instances so that the pool's load is even",
			Description: "A replacement starts first where the service allows that. A second rebalance moves nothing.",
			Flags:       []cli.Flag{dryRunFlag(), jsonFlag()},
			Action:      remote(rebalancePool),
		}, strategiesCommand()}, poolAddressCommands()...),
	}
}

func poolTable() table[api.Pool] {
	return table[api.Pool]{
		usual: "ID,Permissions,Leader,Hosts,CPU,Memory,UsedCPU,UsedRAM,Placed,Waiting,Strategy,ConnTimeout",
		empty: "no resource pools found; add one with: serviced pool add POOL",
		columns: []column[api.Pool]{
			{"ID", func(p api.Pool) string { return p.ID }},
			{"Leader", leaderName},
			{"Hosts", func(p api.Pool) string { return fmt.Sprintf("%d/%d", p.HostsUp, p.Hosts) }},
			{"CPU", func(p api.Pool) string { return cpuLoad(p.Committed, p.Capacity) }},
			{"Memory", func(p api.Pool) string { return memoryLoad(p.Committed, p.Capacity) }},
			{"UsedCPU", func(p api.Pool) string { return usedCores(p.Used) }},
			{"UsedRAM", func(p api.Pool) string { return usedMemory(p.Used) }},
			{"Placed", func(p api.Pool) string { return strconv.Itoa(p.Placed) }},
			{"Waiting", func(p api.Pool) string { return strconv.Itoa(p.Waiting) }},
			{"Strategy", func(p api.Pool) string { return p.Strategy }},
			{"ConnTimeout", func(p api.Pool) string { return p.Patience().String() }},
			{"Permissions", permissionsOf},
			{"MemoryRatio", func(p api.Pool) string { return decimal(p.MemoryRatio) }},
			{"CPURatio", func(p api.Pool) string { return decimal(p.CPURatio) }},
			{"Preemption", func(p api.Pool) string { return yesNo(p.Preemption) }},
			{"QueueOrder", func(p api.Pool) string { return string(cmp.Or(p.QueueOrder, domain.QueueLargest)) }},
			{"Quota", func(p api.Pool) string { return p.AppQuota.String() }},
			{"SharedVolumes", func(p api.Pool) string { return p.Shared.Path }},
			{"Description", func(p api.Pool) string { return p.Description }},
		},
	}
}

func leaderName(p api.Pool) string {
	switch {
	case p.Leader == "":
		return "none"
	case p.LeaderName == "":
		return p.Leader
	default:
		return p.LeaderName
	}
}

func poolFlags() []cli.Flag {
	return append([]cli.Flag{
		&cli.StringFlag{Name: "description", Usage: "`TEXT` that says what the pool is for"},
		&cli.StringFlag{Name: "strategy", Usage: "the `NAME` of the way to place services with no HostPolicy, such as balance, pack or defrag"},
		&cli.StringFlag{Name: "conn-timeout", Usage: "the `DURATION` for which a silent host keeps its instances"},
		&cli.StringFlag{Name: "memory-ratio", Usage: "let instances request `RATIO` times a host's memory"},
		&cli.StringFlag{Name: "cpu-ratio", Usage: "let instances request `RATIO` times a host's cores; 0 sets no bound"},
		&cli.BoolFlag{Name: "preemption", Usage: "let services evict those of lower priority; --preemption=false ends that"},
		&cli.StringFlag{Name: "queue-order", Usage: "the `ORDER` in which services of one priority get room: largest or oldest"},
	}, quotaFlags()...)
}

func poolChange(s *session, quota func() (domain.Quota, error)) (api.PoolChange, error) {
	var faults []error
	change := api.PoolChange{
		Description:       optional(s, "description", parseText, &faults),
		Strategy:          optional(s, "strategy", parseText, &faults),
		ConnectionTimeout: optional(s, "conn-timeout", parseMilliseconds, &faults),
		MemoryRatio:       optional(s, "memory-ratio", parseAmount, &faults),
		CPURatio:          optional(s, "cpu-ratio", parseAmount, &faults),
		QueueOrder:        optional(s, "queue-order", parseQueueOrder, &faults),
	}
	if s.IsSet("preemption") {
		change.Preemption = new(s.Bool("preemption"))
	}
	err := errors.Join(faults...)
	if err == nil {
		change.AppQuota, err = quotaChange(s, quota)
	}
	return change, err
}

func parseMilliseconds(text string) (int64, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration: write a number of 0 or more and a unit, such as 90s, 5m or 1h30m", text)
	}
	return d.Milliseconds(), nil
}

func addPool(s *session) error {
	change, err := poolChange(s, func() (domain.Quota, error) { return domain.Quota{}, nil })
	if err != nil {
		return err
	}
	change.Permissions = permissionChange(s)
	return s.report(s.cluster.AddPool(s.ctx, api.NewPool{ID: s.arg(0), PoolChange: change}))
}

func setPool(s *session) error {
	change, err := poolChange(s, func() (domain.Quota, error) {
		pool, err := s.cluster.Pool(s.ctx, s.arg(0))
		return pool.AppQuota, err
	})
	if err != nil {
		return err
	}
	if s.IsSet("shared-volumes") {
		change.SharedVolumes = new(s.String("shared-volumes"))
	}
	if change == (api.PoolChange{}) {
		return usageErrorf("name a setting to change, such as --strategy pack")
	}
	return s.reportQuietly(s.cluster.ChangePool(s.ctx, s.arg(0), change))
}

func setConnectionTimeout(s *session) error {
	timeout, err := parseMilliseconds(s.arg(1))
	if err != nil {
		return usageErrorf("%w", err)
	}
	return s.reportQuietly(s.cluster.ChangePool(s.ctx, s.arg(0), api.PoolChange{ConnectionTimeout: &timeout}))
}

func rebalancePool(s *session) error {
	outcome, err := s.cluster.RebalancePool(s.ctx, s.arg(0), api.DryRun{DryRun: s.Bool("dry-run")})
	if err != nil {
		return err
	}
	return s.reportMoves(outcome, "Nothing to move")
}
