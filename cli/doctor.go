package cli

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/cli/internal/conf"
	"serviced/cli/internal/daemon"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/checkup"
)

// maxSubjects is the most that a line names.
const maxSubjects = 4

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:  "doctor",
		Usage: "Check ZooKeeper, the engines, ports, clocks, disks, certificates and the snapshot store, and say how to mend each",
		Description: "Through a master it checks every machine, which takes an admin's rights. If none is configured or answers, it checks this\n" +
			"machine alone, by the daemons' settings and what the data directory remembers. It exits 1 if anything fails; warnings do not count.",
		Flags:  slices.Concat([]cli.Flag{jsonFlag(), &cli.BoolFlag{Name: "local", Usage: "check only this machine, as any of the daemon's flags implies"}}, localCheckFlags()),
		Action: local(runDoctor),
	}
}

// localCheckNames are those of the server's flags that bear on the checks of a machine.
func localCheckNames() []string {
	return []string{"data-dir", "zk", "zk-ca", "zk-cert", "zk-key", "listen", "mesh-port", "volumes-dir", "no-agent", "allow-processes", "no-docker"}
}

func localCheckFlags() []cli.Flag {
	server := (&cli.Command{Subcommands: daemonCommands()}).Command("server")
	return slices.DeleteFunc(server.Flags, func(flag cli.Flag) bool { return !slices.Contains(localCheckNames(), flag.Names()[0]) })
}

func runDoctor(s *session) error {
	result, err := takeCheckup(s)
	if err != nil {
		return err
	}
	if s.Bool("json") {
		err = s.printJSON(result)
	} else {
		printCheckup(s, result)
	}
	if err == nil && slices.ContainsFunc(result.Diagnoses, func(d api.Diagnosis) bool { return d.Level == domain.LevelError }) {
		return cmp.Or[error](s.writeErr, exitCodeError(exitFailure))
	}
	return err
}

// takeCheckup falls back on this machine when there is no master to ask.
func takeCheckup(s *session) (result api.Checkup, err error) {
	report := &checkup.Report{}
	if s.Bool("local") || slices.ContainsFunc(localCheckNames(), s.IsSet) {
		return examineMachine(s, report)
	}
	err = remote(func(s *session) (err error) {
		result, err = s.cluster.Checkup(s.ctx)
		return err
	})(s.Context)
	switch {
	case errors.Is(err, errNoCluster) && !s.IsSet("endpoint"): // a host's settings may name a master, and hold no credential
		s.notef("No master is configured here, so only this machine is checked.")
	case domain.KindOf(err) == domain.Unavailable && s.ctx.Err() == nil:
		s.notef("No master answers, so only this machine is checked.")
		message := strings.Join(strings.Fields(err.Error()), " ") // it has a line for each master
		report.Add(checkup.Cluster, domain.LevelError, "", message, "start a master, or run `serviced doctor` on its machine; instances run on meanwhile")
	default:
		return result, err
	}
	return examineMachine(s, report)
}

func examineMachine(s *session, report *checkup.Report) (api.Checkup, error) {
	if err := adoptSettings(s.Context); err != nil {
		return api.Checkup{}, err
	}
	if _, err := recallFlags(s.Context, localCheckNames(), nil); err != nil {
		return api.Checkup{}, err
	}
	secure, err := zooKeeperTLS(s.Context)
	if err != nil {
		return api.Checkup{}, err
	}
	hostname, _ := os.Hostname()
	return daemon.CheckLocally(s.ctx, daemon.LocalOptions{
		Name: hostname, DataDir: s.String("data-dir"), VolumesDir: s.String("volumes-dir"), Listen: s.String("listen"), MeshPort: s.Int("mesh-port"),
		NoAgent: s.Bool("no-agent"), NoDocker: s.Bool("no-docker"), AllowProcesses: s.Bool("allow-processes"),
		ZooKeeper: conf.SplitList(s.String("zk")), ZooKeeperTLS: secure,
	}, report)
}

func printCheckup(s *session, result api.Checkup) {
	const layout = "%-4s  %-12s  %s"
	counts := map[domain.Level]int{}
	for _, d := range result.Diagnoses {
		counts[d.Level]++
		verdict := map[domain.Level]string{domain.LevelError: "FAIL", domain.LevelWarning: "warn"}[d.Level]
		s.linef(layout, cmp.Or(verdict, "ok"), d.Check, strings.TrimPrefix(firstOf(d.Subjects, maxSubjects)+": "+d.Message, ": "))
		if d.Remedy != "" {
			s.linef(layout, "", "", "To mend: "+d.Remedy)
		}
	}
	s.write("\n")
	s.linef("Machines: %d. Failures: %d. Warnings: %d.", result.Machines, counts[domain.LevelError], counts[domain.LevelWarning])
}
