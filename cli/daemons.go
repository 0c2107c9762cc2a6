package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"serviced/cli/internal/conf"
	"serviced/cli/internal/daemon"
	"serviced/domain"
	"serviced/domain/template"
)

const (
	minSessionTimeout = time.Second
	maxSessionTimeout = 5 * time.Minute

	leastMinFree domain.Bytes = 1 << 20

	httpPort, httpsPort       = 80, 443
	devHTTPPort, devHTTPSPort = 8080, 8443

	settingsHelp = "Each flag has a setting in " + conf.SystemFile + " and the environment; see 'serviced config'.\n" +
		"It remembers most flags, so that a restart without them changes nothing."
)

func daemonCommands() []*cli.Command {
	return []*cli.Command{
		{
			Name:        "dev",
			Usage:       "Run a whole cluster in one process, to try things out",
			Description: "Its state is kept. Stopping it removes its instances, which come back at the next start.",
			Action:      configured(runDev),
			Flags: slices.Concat([]cli.Flag{
				&cli.IntFlag{Name: "hosts", DefaultText: "1, or as many as last time", Usage: "run `N` hosts"},
				&cli.StringFlag{Name: "runtime", Usage: "the `RUNTIME`, docker or process; by default docker if it answers"},
			}, processFlags(filepath.Join(conf.DefaultDataDir(), "dev"), "127.0.0.1:"+daemon.DefaultPort, slog.LevelWarn), vhostFlags(devHTTPPort, devHTTPSPort), hardwareFlags(), historyFlags()),
		},
		serverCommand(),
		{
			Name:  "agent",
			Usage: "Run instances on this machine, on the engine in DOCKER_HOST",
			Description: "Stopping it leaves the instances running, and the cluster waits a minute for it to come back.\n" +
				"It learns from the masters how to reach ZooKeeper, so --zk and its TLS flags are only for a host that differs.\n" +
				settingsHelp,
			Action: configured(runAgent),
			Flags: append([]cli.Flag{
				&cli.StringFlag{Name: "join", Usage: "a `TOKEN` from 'host token', needed only once"},
				&cli.StringFlag{Name: "zk", Usage: "ZooKeeper's servers, as `HOST:PORT,...`, if not where the masters reach them"},
			}, slices.Concat(zooKeeperTLSFlags(), hostFlags())...),
		},
	}
}

func serverCommand() *cli.Command {
	return &cli.Command{
		Name:  "server",
		Usage: "Run a master, and an agent beside it",
		Description: "Without --zk it uses the embedded coordinator, which serves one machine; giving --zk later moves the cluster there.\n" +
			settingsHelp,
		Action: configured(runServer),
		Flags: append([]cli.Flag{
			&cli.BoolFlag{Name: "master", Value: true, Usage: "be a master; with --master=false, as with SERVICED_MASTER=0, it is only an agent"},
			&cli.StringFlag{Name: "zk", Usage: "ZooKeeper's servers, as `HOST:PORT,...`"},
			&cli.StringFlag{Name: "join", Usage: "become a further master, with a `TOKEN` from 'host token --master'"},
			&cli.BoolFlag{Name: "no-agent", Usage: "run no instances on this machine"},
			&cli.StringFlag{Name: "pool", Usage: "the `POOL` that its own host joins, which is added if need be"},
			&cli.StringFlag{Name: "backups-dir", DefaultText: "backups in the data directory", Usage: "the `DIR` for the backups of the original's API, as an absolute path"},
			&cli.StringFlag{Name: "snapshot-ttl", DefaultText: "12h", Usage: "the `DURATION` for which snapshots are kept where the application does not say; 0 is for ever"},
			&cli.StringFlag{Name: "cert-file", Usage: "a PEM `FILE` with a certificate for the UI and virtual hosts, which it adds as 'cert add' does"},
			&cli.StringFlag{Name: "key-file", Usage: "the PEM `FILE` of its key, if that is not in the same file"},
			&cli.DurationFlag{Name: "session-timeout", DefaultText: "5s", Usage: "the `DURATION` after which a silent master or host counts as such"},
			&cli.StringFlag{Name: "cert-life", DefaultText: "90d", Usage: "the `DURATION` of the certificates that it issues, which are renewed after a third of it"},
		}, slices.Concat(zooKeeperTLSFlags(), hostFlags(), historyFlags())...),
	}
}

func processFlags(dataDir, listen string, level slog.Level) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "data-dir", Value: dataDir, Usage: "the `DIR` that holds its state"},
		&cli.StringFlag{Name: "listen", Value: listen, Usage: "the `ADDRESS` to listen on; port 0 picks a free one"},
		&cli.StringFlag{Name: "log-level", Value: strings.ToLower(level.String()), Usage: "the least `LEVEL` to log: debug, info, warn or error"},
	}
}

func hostFlags() []cli.Flag {
	return slices.Concat(processFlags(conf.DefaultDataDir(), ":"+daemon.DefaultPort, slog.LevelInfo), []cli.Flag{
		&cli.StringFlag{Name: "advertise", Usage: "the `HOST[:PORT]` at which other machines reach this one; by default it is worked out"},
		&cli.StringFlag{Name: "name", Usage: "the machine's `NAME` in lists; by default its host name"},
		&cli.BoolFlag{Name: "allow-processes", Usage: "let services with no image run directly on this machine"},
		&cli.BoolFlag{Name: "no-docker", Usage: "use no engine, and run only services with no image; it needs --allow-processes"},
		&cli.StringFlag{
			Name: "volumes-dir", DefaultText: "agent/volumes in the data directory",
			Usage: "the `DIR` that holds volumes, as an absolute path",
		},
		&cli.StringFlag{Name: "min-free", DefaultText: "3G, or a tenth of a smaller disk", Usage: "stop the writers to a disk of volumes that has less than this `SIZE` free"},
		&cli.BoolFlag{Name: "hand-over", Usage: "on stopping, stop the instances and have them started elsewhere at once"},
		&cli.IntFlag{Name: "mesh-port", DefaultText: strconv.Itoa(daemon.DefaultMeshPort), Usage: "the `PORT` at which other hosts reach this one's instances"},
	}, vhostFlags(httpPort, httpsPort), hardwareFlags(), containerFlags())
}

// daemonOptions first gives the remembered flags that are not set the values that they last had.
func daemonOptions(c *cli.Context, fleeting []string, remembered ...string) (daemon.Options, error) {
	if c.IsSet("endpoint") {
		fmt.Fprintf(c.App.ErrWriter, "warning: --endpoint does nothing for %s\n", c.Command.Name)
	}
	var level slog.Level
	if level.UnmarshalText([]byte(c.String("log-level"))) != nil {
		return daemon.Options{}, usageErrorf("--log-level must be debug, info, warn or error, not %q", c.String("log-level"))
	}
	if c.String("data-dir") == "" || c.String("listen") == "" {
		return daemon.Options{}, usageErrorf("--data-dir and --listen may not be empty")
	}
	if err := anchorCardsFile(c); err != nil {
		return daemon.Options{}, err
	}
	if err := anchorTLSFiles(c); err != nil {
		return daemon.Options{}, err
	}
	remember, err := recallFlags(c, remembered, fleeting)
	if err != nil {
		return daemon.Options{}, err
	}
	if advertise := c.String("advertise"); advertise != "" {
		if err := daemon.CheckAdvertise(advertise); err != nil {
			return daemon.Options{}, usageErrorf("--advertise: %w", err)
		}
	}
	hostname, _ := os.Hostname()
	return daemon.Options{
		DataDir: c.String("data-dir"), Listen: c.String("listen"), Advertise: c.String("advertise"),
		Name: cmp.Or(c.String("name"), hostname, "unnamed"), Version: buildVersion(), Started: remember,
		Strategies: extensionsOf(c.Context).strategies,
		Log:        slog.New(slog.NewTextHandler(c.App.ErrWriter, &slog.HandlerOptions{Level: level})),
	}, nil
}

// withHostFlags adds the names of the hostFlags that are remembered to others.
func withHostFlags(names ...string) []string {
	return append(names, "name", "advertise", "allow-processes", "no-docker", "volumes-dir", "min-free", "gpus", "cpu-class", "mesh-port", "http-port", "https-port",
		"docker-dns", "docker-log-driver", "docker-log-config")
}

func hostOptions(c *cli.Context) (daemon.HostOptions, error) {
	volumes := c.String("volumes-dir")
	if volumes != "" && !filepath.IsAbs(volumes) { // a restart from another directory must find the same data
		return daemon.HostOptions{}, usageErrorf("--volumes-dir must be an absolute path, not %q", volumes)
	}
	if c.Bool("no-docker") && !c.Bool("allow-processes") {
		return daemon.HostOptions{}, usageErrorf("--no-docker needs --allow-processes, or the host could run nothing")
	}
	minFree, err := sizeOfAtLeast(c, "min-free", leastMinFree)
	if err != nil {
		return daemon.HostOptions{}, err
	}
	ports, err := gatewayPorts(c)
	if err != nil {
		return daemon.HostOptions{}, err
	}
	containers, err := containerOptions(c)
	if err != nil {
		return daemon.HostOptions{}, err
	}
	hardware, err := hardwareOptions(c)
	return daemon.HostOptions{
		AllowProcesses: c.Bool("allow-processes"), HandOver: c.Bool("hand-over"), Ports: ports, VolumesDir: volumes, MinFree: minFree, Hardware: hardware,
		NoDocker: c.Bool("no-docker"), Containers: containers, PoolID: c.String("pool"),
	}, err
}

// zooKeeperServers refuses an empty list, which an unset shell variable would otherwise turn into a new, embedded cluster.
func zooKeeperServers(c *cli.Context) ([]string, error) {
	servers := conf.SplitList(c.String("zk"))
	if c.IsSet("zk") && len(servers) == 0 {
		return nil, usageErrorf("--zk names no server")
	}
	return servers, nil
}

func runAgent(c *cli.Context, fleeting []string) error {
	cluster := daemon.AgentOptions{Join: c.String("join"), MayDropTLS: c.IsSet("zk-ca") && c.String("zk-ca") == "", AwaitKeyFile: c.Command.Name == "server"}
	options, err := daemonOptions(c, fleeting, withHostFlags("zk", "zk-ca", "zk-cert", "zk-key")...)
	if err != nil {
		return err
	}
	host, err := hostOptions(c)
	if err != nil {
		return err
	}
	if cluster.ZooKeeperTLS, err = zooKeeperTLS(c); err != nil {
		return err
	}
	// An agent's empty flag takes back its own file, and leaves the matter to the masters.
	cluster.ZooKeeperTLS.DropCA, cluster.ZooKeeperTLS.DropCert = false, false
	cluster.ZooKeeper = conf.SplitList(c.String("zk"))
	return daemon.Agent(c.Context, options, host, cluster)
}

func runServer(c *cli.Context, fleeting []string) error {
	if !c.Bool("master") {
		if c.Bool("no-agent") || c.IsSet("session-timeout") || c.IsSet("cert-life") {
			return usageErrorf("with SERVICED_MASTER=0 this is only an agent, which takes none of --no-agent, --session-timeout and --cert-life")
		}
		warnOfIdleFlags(c, withHistoryFlags("pool", "backups-dir", "snapshot-ttl", "cert-file", "key-file")...)
		return runAgent(c, fleeting)
	}
	if c.Bool("no-agent") && (c.Bool("allow-processes") || c.Bool("hand-over")) {
		return usageErrorf("--allow-processes and --hand-over concern the agent, which --no-agent leaves out")
	}
	if c.Bool("no-agent") && slices.ContainsFunc([]string{"mesh-port", "http-port", "https-port"}, c.IsSet) {
		return usageErrorf("--mesh-port, --http-port and --https-port concern the agent, which --no-agent leaves out")
	}
	if c.Bool("no-agent") {
		warnOfIdleFlags(c, "pool", "no-docker", "volumes-dir", "min-free", "gpus", "cpu-class", "docker-dns", "docker-log-driver", "docker-log-config")
	}
	options, err := daemonOptions(c, fleeting, withHistoryFlags(withHostFlags("no-agent", "backups-dir", "snapshot-ttl")...)...)
	if err != nil {
		return err
	}
	cluster, err := masterOptions(c)
	if err != nil {
		return err
	}
	host, err := hostOptions(c)
	if err != nil {
		return err
	}
	if c.Bool("no-agent") {
		return daemon.Server(c.Context, options, cluster, nil)
	}
	return daemon.Server(c.Context, options, cluster, &host)
}

func masterOptions(c *cli.Context) (cluster daemon.MasterOptions, err error) {
	cluster = daemon.MasterOptions{
		SessionTimeout: c.Duration("session-timeout"), Join: c.String("join"), MeantToJoin: c.IsSet("join"),
		BackupsDir: c.String("backups-dir"), SnapshotTTL: c.String("snapshot-ttl"),
	}
	switch _, ttlErr := template.ParseTTL(cluster.SnapshotTTL); {
	case cluster.SnapshotTTL != "" && ttlErr != nil:
		return cluster, usageErrorf("--snapshot-ttl: %w", ttlErr)
	case cluster.BackupsDir != "" && !filepath.IsAbs(cluster.BackupsDir):
		return cluster, usageErrorf("--backups-dir must be an absolute path, not %q", cluster.BackupsDir)
	case c.IsSet("session-timeout") && (cluster.SessionTimeout < minSessionTimeout || cluster.SessionTimeout > maxSessionTimeout):
		return cluster, usageErrorf("--session-timeout must be between %s and %s", minSessionTimeout, maxSessionTimeout)
	}
	if cluster.History, err = historyOptions(c); err != nil {
		return cluster, err
	}
	if cluster.ZooKeeper, err = zooKeeperServers(c); err != nil {
		return cluster, err
	}
	if cluster.ZooKeeperTLS, err = zooKeeperTLS(c); err != nil {
		return cluster, err
	}
	if cluster.CertificateLife, err = certificateLife(c); err != nil {
		return cluster, err
	}
	cluster.Certificate, err = ownCertificate(c)
	return cluster, err
}

func runDev(c *cli.Context, fleeting []string) error {
	options, err := daemonOptions(c, fleeting, "gpus", "cpu-class")
	if err != nil {
		return err
	}
	options.Name = "dev"
	hosts, runtime := c.Int("hosts"), domain.Runtime(strings.ToLower(c.String("runtime")))
	if c.IsSet("hosts") && (hosts < 1 || hosts > daemon.MaxDevHosts) {
		return usageErrorf("--hosts must be from 1 to %d", daemon.MaxDevHosts)
	}
	if runtime != "" && runtime != domain.RuntimeDocker && runtime != domain.RuntimeProcess {
		return usageErrorf("--runtime must be docker or process, not %q", runtime)
	}
	ports, err := gatewayPorts(c)
	if err != nil {
		return err
	}
	kept, err := historyOptions(c)
	if err != nil {
		return err
	}
	hardware, err := hardwareOptions(c)
	if err != nil {
		return err
	}
	return daemon.Dev(c.Context, options, daemon.DevOptions{Hosts: hosts, Runtime: runtime, Ports: ports, Hardware: hardware, History: kept, SignIn: isTerminal(c.App.ErrWriter), Ready: func(cluster daemon.DevCluster) {
		announceDev(c, cluster)
	}})
}

func announceDev(c *cli.Context, cluster daemon.DevCluster) {
	var text strings.Builder
	if cluster.NoDocker != nil {
		fmt.Fprintf(&text, "Not using Docker: %s\n", escapeLines(cluster.NoDocker.Error()))
	}
	fmt.Fprintf(&text, "The cluster is ready at https://%s (hosts: %d, runtime: %s).\n", cluster.Address, cluster.Hosts, cluster.Runtime)
	if cluster.Runtime == domain.RuntimeProcess {
		text.WriteString("Only services with no ImageID can run.\n")
	}
	command := programName + " --config-file " + cluster.AdminFile
	if isFoundUnasked(c, cluster.Address) {
		command = programName
	}
	if cluster.SignInURL != "" { // never in a log, where others could find it
		fmt.Fprintf(&text, "Sign in to the web UI, once: %s\n", cluster.SignInURL)
	}
	fmt.Fprintf(&text, "For a sign-in link, run: %s ui\n", command)
	fmt.Fprintf(&text, "Try: %s status\nCtrl-C stops it and removes its instances.\n", command)
	fmt.Fprint(c.App.ErrWriter, text.String())
}
