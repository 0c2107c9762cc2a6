package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"serviced/domain/api"
)

// The most rows that status spends on hosts and on problems.
const (
	maxStatusHosts    = 20
	maxStatusProblems = 25
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:  "status",
		Usage: "Show the masters, each pool's leader, the hosts and anything unwell",
		Flags: []cli.Flag{jsonFlag()},
		Action: remote(func(s *session) error {
			status, err := s.cluster.Status(s.ctx)
			if status.Stale != "" {
				s.warnStale(status.Stale)
			}
			if err != nil || s.Bool("json") {
				return s.show(status, err)
			}
			return printStatus(s, status)
		}),
	}
}

func masterCommand() *cli.Command {
	return &cli.Command{
		Name:  "master",
		Usage: "Manage the cluster's masters",
		Subcommands: []*cli.Command{{
			Name: "remove", Aliases: []string{"rm"}, ArgsUsage: "MASTER...",
			Usage:  "Forget masters that are gone for good, by ID or name",
			Action: remote(func(s *session) error { return s.forEachArg(s.cluster.RemoveMaster) }),
		}},
	}
}

func clusterCommand() *cli.Command {
	return &cli.Command{
		Name:  "cluster",
		Usage: "Recover the cluster",
		Subcommands: []*cli.Command{{
			Name:  "recover",
			Usage: "Fill a ZooKeeper that came back empty or older from the masters' own copies",
			Description: "It takes the newest copy, and no instance is restarted. If ZooKeeper has lost nothing,\n" +
				"it changes nothing and says how current that copy is.",
			Flags:  []cli.Flag{&cli.BoolFlag{Name: "force", Usage: "go on although the copy may lack changes"}},
			Action: remote(func(s *session) error { return s.report(s.cluster.Recover(s.ctx, s.Bool("force"))) }),
		}, {
			Name:  "confirm",
			Usage: "Accept a ZooKeeper that came back empty or older, as it is",
			Description: "Until then nothing is stopped. Afterwards what ZooKeeper holds is the truth: later changes are lost,\n" +
				"and instances that it does not know of are stopped. No volume is deleted. Try `cluster recover` first.",
			Flags:  []cli.Flag{&cli.BoolFlag{Name: "force", Usage: "do not ask"}},
			Action: remote(confirmCluster),
		}},
	}
}

func confirmCluster(s *session) error {
	status, err := s.cluster.Status(s.ctx)
	if err == nil && status.Stale != "" && !s.Bool("force") {
		err = s.confirm("This gives up whatever ZooKeeper lacks, and the masters' copies of it, which `serviced cluster recover` would put back")
	}
	if err != nil {
		return err
	}
	return s.report(s.cluster.Confirm(s.ctx))
}

// printStatus ends with the problems, which are then still on the screen.
func printStatus(s *session, status api.Status) error {
	s.linef("Cluster:      %s", status.ClusterID)
	s.linef("Coordinator:  %s", status.Coordinator)
	if status.Stale != "" && len(status.Pools) == 0 { // every cluster has a pool
		s.write("\nNothing else is known, as this master has not read the cluster's state since it started.\n")
		printProblems(s, status)
		return nil
	}
	s.linef("Hosts:        %s", tally(hostStates(status.Hosts)))
	s.linef("Instances:    %s", tally(status.Instances))

	s.write("\n" + render(masterColumns(), status.Masters))
	pools, err := poolTable().pick("ID,Leader,Hosts,CPU,Memory,Placed,Waiting")
	if err != nil {
		return err
	}
	pools[0].title = "Pool"
	s.write("\n" + render(pools, status.Pools))
	if err := printStatusHosts(s, status.Hosts); err != nil {
		return err
	}
	printProblems(s, status)
	if len(status.Hosts) == 0 && status.Stale == "" {
		s.notef(noHosts)
	}
	return nil
}

func masterColumns() []column[api.Master] {
	return []column[api.Master]{
		{"Master", func(m api.Master) string { return m.Name }},
		{"ID", func(m api.Master) string { return m.ID }},
		{"Address", func(m api.Master) string { return m.Address }},
		{"State", func(m api.Master) string {
			if m.Up {
				return "up"
			}
			return "down"
		}},
		{"Version", func(m api.Master) string { return m.Version }},
		{"Leads", func(m api.Master) string { return strings.Join(m.Leads, ",") }},
		{"Queued", func(m api.Master) string { return strconv.Itoa(m.Queued) }},
		{"Renewed", func(m api.Master) string {
			if m.RenewedAt.IsZero() {
				return ""
			}
			return age(max(0, time.Since(m.RenewedAt))) + " ago"
		}},
	}
}

// printStatusHosts lists all of a few hosts, and of many only those that are unwell or cordoned.
func printStatusHosts(s *session, all []api.Host) error {
	shown := all
	if len(all) > maxStatusHosts {
		shown = slices.DeleteFunc(slices.Clone(all), func(h api.Host) bool { return hostState(h) == string(api.HostUp) && len(h.Problems) == 0 })
		shown = shown[:min(len(shown), maxStatusHosts)]
	}
	fields := "Name,ID,Pool,Addr,State,CPU,Memory,Instances"
	if slices.ContainsFunc(shown, func(h api.Host) bool { return len(h.Labels) > 0 }) {
		fields += ",Labels"
	}
	if slices.ContainsFunc(shown, func(h api.Host) bool { return len(h.Taints) > 0 }) {
		fields += ",Taints"
	}
	columns, err := hostTable().pick(fields)
	if err != nil {
		return err
	}
	columns[0].title = "Host"
	if len(all) > 0 {
		s.write("\n")
	}
	if len(shown) > 0 {
		s.write(render(columns, shown))
	}
	if hidden := len(all) - len(shown); hidden > 0 {
		s.linef("%d hosts are not shown; see: serviced host list", hidden)
	}
	return nil
}

func printProblems(s *session, status api.Status) {
	problems := status.Problems
	if status.Stale != "" && !slices.ContainsFunc(problems, func(p api.Problem) bool { return strings.Contains(p.Message, status.Stale) }) {
		problems = slices.Concat([]api.Problem{{Subject: "this view is out of date", Message: status.Stale}}, problems)
	}
	if len(problems) == 0 {
		s.write("\nNo problems.\n")
		return
	}
	s.write("\nProblems:\n")
	for _, problem := range problems[:min(len(problems), maxStatusProblems)] {
		s.linef("  %s: %s", problem.Subject, problem.Message)
	}
	if more := len(problems) - maxStatusProblems; more > 0 {
		s.linef("  and %d more; see: serviced status --json", more)
	}
}

func hostStates(hosts []api.Host) map[string]int {
	counts := map[string]int{}
	for _, host := range hosts {
		counts[strings.Replace(hostState(host), ",", " and ", 1)]++
	}
	return counts
}

// tally spells counts, largest first: "40 started, 2 waiting".
func tally[State ~string](counts map[State]int) string {
	var parts []string
	byCount := func(a, b State) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) }
	for _, state := range slices.SortedFunc(maps.Keys(counts), byCount) {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}
