package conf

import "iter"

// The keys that the program asks for by name. Those of a client's file are beside Client.
const (
	KeyDataDir   = "SERVICED_DATA_DIR"
	KeyOptions   = "SERVICED_OPTS"
	KeyTreeASCII = "SERVICED_TREE_ASCII"
)

// Role is a set of the parts of the program.
type Role uint8

// The parts. `serviced server` is both a master and an agent, unless it is told otherwise.
const (
	ForMaster Role = 1 << iota
	ForAgent
	ForDev
	ForCLI

	forMachine = ForMaster | ForAgent
	forDaemons = forMachine | ForDev
)

// A Setting is a row of the table from which the flags' values, the warnings, docs/settings.md and the packages' file all come.
type Setting struct {
	Key string
	// Flag is what it sets, in the commands that have that.
	Flag string
	// For is zero for a setting of the original that does nothing.
	For     Role
	Default string
	// About is its meaning, or else why it does nothing and what to use instead.
	About string

	// convert may be nil.
	convert func(string) (string, error)
	// alias marks the original's name for a flag that has its own setting, in an earlier row.
	alias  bool
	secret bool
}

// A Section is the settings of one subject.
type Section struct {
	Title    string
	Settings []Setting
}

// Table has every setting. Those that decide a daemon's roles come first.
func Table() []Section {
	return []Section{
		{"The machine's part in the cluster", membership()},
		{"Addresses and ports", addresses()},
		{"ZooKeeper", zooKeeper()},
		{"Directories and data", directories()},
		{"Instances", instances()},
		{"The history and the daemon's log", history()},
		{"The command line", commandLine()},
		{"serviced dev", development()},
		{"Settings of the original that do nothing", idle()},
	}
}

func all() iter.Seq[Setting] {
	return func(yield func(Setting) bool) {
		for _, section := range Table() {
			for _, setting := range section.Settings {
				if !yield(setting) {
					return
				}
			}
		}
	}
}

func membership() []Setting {
	return []Setting{
		{Key: "SERVICED_MASTER", Flag: "master", For: forMachine, Default: "1", convert: boolean,
			About: "With 0, `serviced server` is only an agent"},
		{Key: "SERVICED_NO_AGENT", Flag: "no-agent", For: ForMaster, Default: "0", convert: boolean,
			About: "With 1, a master runs no instances"},
		{Key: "SERVICED_JOIN", Flag: "join", For: forMachine, secret: true,
			About: "The token from `serviced host token POOL`, with `--master` for a further master. It is needed only at the first start. The first master has none"},
		{Key: "SERVICED_NAME", Flag: "name", For: forMachine,
			About: "The machine's name in lists, by default its host name. A host keeps the one that it joined with until `serviced host rename`"},
		{Key: "SERVICED_MASTER_POOLID", Flag: "pool", For: ForMaster,
			About: "The pool that a master's own host joins, which is added if need be. By default it is the token's, or `default`. A host that has joined stays where it is"},
		{Key: "SERVICED_CERT_LIFE", Flag: "cert-life", For: ForMaster, Default: "90d",
			About: "The life of the certificates that a master issues"},
		{Key: "SERVICED_CERT_FILE", Flag: "cert-file", For: ForMaster,
			About: "The PEM file of a certificate for the UI and the virtual hosts, for the names that it covers. The master adds it at each start, as `serviced cert add` does, and it stays until `serviced cert remove`"},
		{Key: "SERVICED_KEY_FILE", Flag: "key-file", For: ForMaster,
			About: "The PEM file of its key, if that is not in the same file"},
		{Key: KeyOptions, For: forMachine,
			About: "Further flags for the daemon. They win over the other settings"},
	}
}

func addresses() []Setting {
	return []Setting{
		{Key: "SERVICED_LISTEN", Flag: "listen", For: forDaemons, Default: ":4979",
			About: "The address of the daemon's one port, which serves the UI, the API and other daemons. Port 0 picks a free one. `dev` has 127.0.0.1:4979"},
		{Key: "SERVICED_RPC_PORT", Flag: "listen", For: forMachine, Default: "4979", alias: true, convert: portOnAllAddresses,
			About: "That port alone, on all addresses"},
		{Key: "SERVICED_ADVERTISE", Flag: "advertise", For: forMachine,
			About: "The HOST[:PORT] at which other machines reach this one. By default it is the address that leads to the cluster"},
		{Key: "SERVICED_OUTBOUND_IP", Flag: "advertise", For: forMachine, alias: true,
			About: "The original's name for that"},
		{Key: "SERVICED_MESH_PORT", Flag: "mesh-port", For: ForAgent, Default: "22250", convert: port,
			About: "The port at which other hosts reach this one's instances"},
		{Key: "SERVICED_MUX_PORT", Flag: "mesh-port", For: ForAgent, Default: "22250", alias: true, convert: port,
			About: "The original's name for that"},
		{Key: "SERVICED_HTTP_PORT", Flag: "http-port", For: ForAgent | ForDev, Default: "80", convert: port,
			About: "The port of virtual hosts over HTTP, which is opened only if there are any. 0 turns it off. `dev` has 8080"},
		{Key: "SERVICED_HTTPS_PORT", Flag: "https-port", For: ForAgent | ForDev, Default: "443", convert: port,
			About: "The same for HTTPS. `dev` has 8443"},
		{Key: "SERVICED_UI_PORT", Flag: "https-port", For: ForAgent, Default: ":443", alias: true, convert: port,
			About: "The original's name for that. It moves only the virtual hosts, since the UI is on the daemon's own port"},
	}
}

func zooKeeper() []Setting {
	return []Setting{
		{Key: "SERVICED_ZK", Flag: "zk", For: forMachine,
			About: "ZooKeeper's servers, as HOST:PORT,... Without any, a new master uses the embedded coordinator, which serves one machine. An agent needs them only if it reaches ZooKeeper by other addresses than the masters do"},
		{Key: "SERVICED_ZK_CA", Flag: "zk-ca", For: forMachine,
			About: "A PEM file of the authorities to trust, with which it speaks TLS to ZooKeeper. By default an agent has the masters'"},
		{Key: "SERVICED_ZK_CERT", Flag: "zk-cert", For: forMachine,
			About: "The PEM file of a client certificate, if ZooKeeper demands one"},
		{Key: "SERVICED_ZK_KEY", Flag: "zk-key", For: forMachine,
			About: "The PEM file of its key, if that is not in the same file"},
		{Key: "SERVICED_SESSION_TIMEOUT", Flag: "session-timeout", For: ForMaster, Default: "5s",
			About: "How long a master or a host may be silent. An agent takes it from the master that it joins through"},
		{Key: "SERVICED_ZK_SESSION_TIMEOUT", Flag: "session-timeout", For: ForMaster, Default: "5", alias: true, convert: countOf("s"),
			About: "The same in seconds"},
	}
}

func directories() []Setting {
	return []Setting{
		{Key: KeyDataDir, Flag: "data-dir", For: forDaemons, Default: systemDataDir,
			About: "The daemon's state, where the command line also looks for `admin.conf`. One daemon at a time may use it. Without root the default is `~/.local/share/serviced`, and `dev` adds `/dev` to either default"},
		{Key: "SERVICED_VOLUMES_PATH", Flag: "volumes-dir", For: ForAgent,
			About: "The volumes, by default `agent/volumes` in the data directory. To change it, stop their services and the agent, and move all that is in it"},
		{Key: "SERVICED_BACKUPS_PATH", Flag: "backups-dir", For: ForMaster,
			About: "The backups that the original's API makes and restores, by default `backups` in the data directory"},
		{Key: "SERVICED_STORAGE_MIN_FREE", Flag: "min-free", For: ForAgent,
			About: "The space that a disk of volumes must keep free, or its writers are stopped. By default it is 3G or a tenth of the disk, whichever is smaller"},
		{Key: "SERVICED_SNAPSHOT_TTL", Flag: "snapshot-ttl", For: ForMaster, Default: "12h", convert: hoursUnlessSaid,
			About: "How long untagged snapshots are kept where the application's SnapshotPolicy has no TTL. A bare number is hours, and 0 is for ever. The longest that any master was given holds for the cluster"},
	}
}

func instances() []Setting {
	return []Setting{
		{Key: "SERVICED_ALLOW_PROCESSES", Flag: "allow-processes", For: ForAgent, Default: "0", convert: boolean,
			About: "With 1, services with no image may run directly on the machine. Operators also need the pool's permission"},
		{Key: "SERVICED_NO_DOCKER", Flag: "no-docker", For: ForAgent, Default: "0", convert: boolean,
			About: "With 1, the host uses no engine, and runs only services with no image. It needs SERVICED_ALLOW_PROCESSES"},
		{Key: "SERVICED_HAND_OVER", Flag: "hand-over", For: ForAgent, Default: "0", convert: boolean,
			About: "With 1, an agent that stops also stops its instances, so that they start elsewhere at once"},
		{Key: "SERVICED_GPUS_FILE", Flag: "gpus", For: ForAgent | ForDev,
			About: "A file that declares the host's cards. Without it they are looked for"},
		{Key: "SERVICED_CPU_CLASS", Flag: "cpu-class", For: ForAgent | ForDev, Default: "0", convert: countOf(""),
			About: "The host's CPU class, up to 100. It is never measured, since clock rates do not compare across processors and a benchmark varies with the load"},
		{Key: "SERVICED_DOCKER_DNS", Flag: "docker-dns", For: ForAgent,
			About: "The DNS servers of new containers, as IP,... By default they are the engine's"},
		{Key: "SERVICED_DOCKER_LOG_DRIVER", Flag: "docker-log-driver", For: ForAgent, Default: "json-file",
			About: "The engine's log driver for new containers. `serviced service logs` needs one that the engine can read back"},
		{Key: "SERVICED_DOCKER_LOG_CONFIG", Flag: "docker-log-config", For: ForAgent,
			About: "That driver's options, as NAME=VALUE,... For json-file they are laid over max-file=2,max-size=10m"},
	}
}

func history() []Setting {
	const keepers = ForMaster | ForDev
	return []Setting{
		{Key: "SERVICED_HISTORY_MAX_AGE", Flag: "history-max-age", For: keepers, Default: "30d",
			About: "How long events, the audit record and logs are kept"},
		{Key: "SERVICED_LOGSTASH_MAX_DAYS", Flag: "history-max-age", For: keepers, Default: "30", alias: true, convert: countOf("d"),
			About: "The same in days"},
		{Key: "SERVICED_HISTORY_MAX_SIZE", Flag: "history-max-size", For: keepers, Default: "1G",
			About: "How much of them is kept"},
		{Key: "SERVICED_LOGSTASH_MAX_SIZE", Flag: "history-max-size", For: keepers, Default: "1", alias: true, convert: countOf("G"),
			About: "The same in gigabytes"},
		{Key: "SERVICED_ELASTIC", Flag: "elastic", For: keepers,
			About: "The URL of an Elasticsearch or OpenSearch that keeps them. Without it each master does"},
		{Key: "SERVICED_ELASTIC_USER", Flag: "elastic-user", For: keepers,
			About: "The name to sign in there with"},
		{Key: "SERVICED_ELASTIC_PASSWORD_FILE", Flag: "elastic-password-file", For: keepers,
			About: "The file that holds its password"},
		{Key: "SERVICED_ELASTIC_API_KEY_FILE", Flag: "elastic-api-key-file", For: keepers,
			About: "The file that holds an encoded API key, in place of a user"},
		{Key: "SERVICED_ELASTIC_CA", Flag: "elastic-ca", For: keepers,
			About: "A PEM file of the authorities to trust there, in place of the system's"},
		{Key: "SERVICED_HISTORY_BUFFER", Flag: "history-buffer", For: keepers, Default: "256M",
			About: "How much may wait on a master's disk for Elasticsearch"},
		{Key: "SERVICED_LOG_LEVEL", Flag: "log-level", For: forDaemons, Default: "info", convert: level,
			About: "The least level that the daemon logs to standard error: debug, info, warn or error. 0 is info, and a higher number debug. `dev` has warn"},
	}
}

func commandLine() []Setting {
	return []Setting{
		{Key: KeyEndpoint, For: ForCLI,
			About: "The masters to call, as HOST:PORT,... `--endpoint` wins over it. An agent does not use it, but finds them through its token"},
		{Key: KeyCA, For: ForCLI,
			About: "The cluster's CA: its PEM in base64"},
		{Key: KeyToken, For: ForCLI, secret: true,
			About: "An API token, a session or the admin token"},
		{Key: KeyTreeASCII, For: ForCLI, Default: "0", convert: boolean,
			About: "With 1, trees are drawn in ASCII"},
		{Key: "SERVICED_LOG_PATH", Flag: "log-dir", For: ForCLI,
			About: "Where `serviced script run` keeps a copy of its output. Daemons log to standard error"},
	}
}

func development() []Setting {
	return []Setting{
		{Key: "SERVICED_DEV_HOSTS", Flag: "hosts", For: ForDev, Default: "1", convert: countOf(""),
			About: "The number of hosts, which all report this machine's cores and memory"},
		{Key: "SERVICED_DEV_RUNTIME", Flag: "runtime", For: ForDev,
			About: "docker or process. By default it is docker if that answers"},
	}
}

// idle gives the keys that share a reason in a row.
func idle() (settings []Setting) {
	add := func(why string, keys ...string) {
		for _, key := range keys {
			settings = append(settings, Setting{Key: keyPrefix + key, About: why})
		}
	}
	add("a machine finds the masters through the token in SERVICED_JOIN", "MASTER_IP")
	add("offer further addresses with `serviced pool add-virtual-ip`", "STATIC_IPS")
	add("TLS is always 1.2 or later, with ciphers that cannot be chosen",
		"TLS_MIN_VERSION", "TLS_CIPHERS", "RPC_TLS_MIN_VERSION", "RPC_TLS_CIPHERS", "MUX_TLS_MIN_VERSION", "MUX_TLS_CIPHERS")
	add("machines always speak TLS to each other, and check each other's certificates", "RPC_CERT_VERIFY", "RPC_DISABLE_TLS", "MUX_DISABLE_TLS")
	add("the machine's accounts cannot sign in; add users with `serviced user add`", "ADMIN_GROUP", "ALLOW_ROOT_LOGIN")
	add("there is no single sign-on; add users with `serviced user add`", "AUTH0_DOMAIN", "AUTH0_AUDIENCE", "AUTH0_GROUP", "AUTH0_CLIENT_ID", "AUTH0_SCOPE")
	add("hosts have certificates, which last for SERVICED_CERT_LIFE", "AUTH_TOKEN_EXPIRATION")
	add("a daemon keeps all of its state in SERVICED_DATA_DIR", "HOME", "ETC_PATH", "ISVCS_PATH")
	add("volumes are plain directories in SERVICED_VOLUMES_PATH, on any file system", "FS_TYPE", "DM_THINPOOLDEV", "DM_BASESIZE", "ALLOW_LOOP_BACK")
	add("to share volumes, mount a directory on all of a pool's hosts and run `serviced pool set --shared-volumes`", "NFS_CLIENT")
	add("the hooks that pause a service for a snapshot always have five minutes", "MAX_DFS_TIMEOUT")
	add("a start level is waited for ten minutes at most", "RUN_LEVEL_TIMEOUT")
	add("writers are stopped when a disk will reach SERVICED_STORAGE_MIN_FREE within 30 s, at the rate of the last 5 s",
		"STORAGE_LOOKAHEAD_PERIOD", "STORAGE_METRIC_MONITOR_WINDOW")
	add("the estimate of a backup's size cannot be tuned", "BACKUP_ESTIMATED_COMPRESSION", "BACKUP_MIN_OVERHEAD")
	add("there is no built-in registry; hosts pull images from where they are named, or copy them from each other", "DOCKER_REGISTRY")
	add("a container is removed as soon as its instance has stopped", "MAX_CONTAINER_AGE")
	add("names inside containers always have addresses from 240.240.0.0/16", "VIRTUAL_ADDRESS_SUBNET")
	add("a virtual host of one label answers under any domain", "VHOST_ALIASES")
	add("serviced starts no internal services; run ZooKeeper yourself, and name it in SERVICED_ZK", "ISVCS_START", "ISVCS_ZOOKEEPER_ID", "ISVCS_ZOOKEEPER_QUORUM")
	add("agents send logs to the masters, which keep them, or pass them on to SERVICED_ELASTIC", "LOG_ADDRESS", "LOGSTASH_ES")
	add("each daemon serves Prometheus metrics on its own port; see `serviced metrics --help`", "STATS_PORT", "STATS_PERIOD")
	add("no port serves a profiler", "DEBUG_PORT")
	return settings
}
