package checkup

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"serviced/domain"
	"serviced/internal/zkserver"
)

const (
	slowCommit = 100 * time.Millisecond
	// coarseTimeout is the shortest session on ZooKeeper's usual tick of 2 s.
	coarseTimeout = 4 * time.Second

	takeOurs = "take the settings in packaging/zookeeper/zoo.cfg, as `serviced zookeeper setup` does, and restart the servers one at a time"
)

// JudgedSettings picks from a zoo.cfg what is judged, which leaves any password out.
func JudgedSettings(all zkserver.Config) zkserver.Config {
	judged := zkserver.Config{}
	for _, key := range []string{
		"dataDir", "tickTime", "syncLimit", "forceSync", "autopurge.purgeInterval", "admin.enableServer", "clientPort", "secureClientPort", "sslQuorum", "server.2",
	} {
		if value, set := all[key]; set {
			judged[key] = value
		}
	}
	return judged
}

func (s Server) onLoopback() bool {
	host, _, _ := net.SplitHostPort(s.Address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// servers leaves out loopback addresses beside others, which masters pass on as second names of the same servers.
func (f *Facts) servers() []Server {
	if others := slices.DeleteFunc(slices.Clone(f.ZooKeeper), Server.onLoopback); len(others) > 0 {
		return others
	}
	return f.ZooKeeper
}

func (r *Report) judgeZooKeeper(machines []Machine) {
	var most int
	var slowest time.Duration
	for _, m := range machines {
		servers := m.Facts.servers()
		for _, server := range servers {
			if server.Stalled {
				r.Add(ZooKeeper, domain.LevelError, server.Address, "leads the ensemble but has stalled: it has requests in hand, and completes none",
					"restart ZooKeeper on that one member, as with `systemctl restart zookeeper`; see docs/recovery.md#zookeeper-has-stalled")
			}
		}
		for _, server := range servers {
			r.judgeServer(m, server)
			slowest = max(slowest, server.Commit)
		}
		if most = max(most, len(servers)); len(servers) > 0 {
			r.judgeEnsemble(servers)
			r.judgeOwnServer(m, servers[0].Asked)
		}
	}
	switch {
	case most > 0:
		r.Well(ZooKeeper, "all %d servers answer, and a write takes at most %.1f ms", most, slowest.Seconds()*1000)
	case len(machines) > 0:
		r.Well(ZooKeeper, "none is set: a master then serves one machine, and a host learns of it as it joins; to form one, see `serviced zookeeper setup`")
	}
}

func (r *Report) judgeServer(m Machine, s Server) {
	if s.Failure != "" {
		r.fail(ZooKeeper, m, fmt.Sprintf("%s gives no session: %s", s.Address, s.Failure),
			"check that ZooKeeper runs there and on most other members, that this machine may reach that TCP port, and its log in /var/log/zookeeper")
		return
	}
	about := func(level domain.Level, remedy, format string, args ...any) {
		r.Add(ZooKeeper, level, s.Address, fmt.Sprintf(format, args...), remedy)
	}
	if s.Granted != s.Asked {
		about(domain.LevelWarning, "widen minSessionTimeout and maxSessionTimeout in its zoo.cfg, or change the masters' --session-timeout",
			"grants sessions of %s where %s was asked, which changes how soon a host counts as lost", s.Granted, s.Asked)
	}
	if s.Shortest >= coarseTimeout {
		about(domain.LevelWarning, takeOurs, "grants no session under %s, as on the default zoo.cfg, which is slow to notice a lost host and never deletes old logs", s.Shortest)
	}
	const relieve = "give its dataDir a disk that nothing else keeps busy, and check the machines' load and the network between the members"
	switch {
	case s.Commit > s.Asked/3: // clients ping this often
		r.fail(ZooKeeper, m, fmt.Sprintf("a write through %s takes %s, so sessions may expire", s.Address, s.Commit.Round(time.Millisecond)), relieve)
	case s.Commit > slowCommit:
		r.warn(ZooKeeper, m, fmt.Sprintf("a write through %s takes %s, and every change waits for one", s.Address, s.Commit.Round(time.Millisecond)), relieve)
	}
}

func (r *Report) judgeEnsemble(servers []Server) {
	const form = "form an ensemble of three or five with `serviced zookeeper setup`"
	heads := 0
	for _, s := range servers {
		if s.Mode == "leader" || s.Mode == "standalone" {
			heads++
		}
		if s.Failure == "" && len(s.Expiries) == 0 && !s.onLoopback() {
			r.Add(ZooKeeper, domain.LevelWarning, s.Address, "has no TLS, so whoever can listen in can stop or move instances", "turn it on as docs/tls.md says, unless the network is yours alone")
		}
	}
	switch {
	case heads > 1:
		r.Add(ZooKeeper, domain.LevelError, "", "the servers are not one ensemble, so each may hold other data", "give them all the same server.N lines, or name only one ensemble's in --zk")
	case len(servers) == 1 && servers[0].Mode == "standalone":
		r.Add(ZooKeeper, domain.LevelWarning, servers[0].Address, "stands alone, so nothing can be changed while it is down", form)
	case len(servers)%2 == 0:
		r.Add(ZooKeeper, domain.LevelWarning, "", fmt.Sprintf("%d servers outlast no more failures than %d do", len(servers), len(servers)-1), form+", or name all its members in --zk")
	}
}

func (r *Report) judgeOwnServer(m Machine, session time.Duration) {
	config := m.Facts.OwnServer
	if len(config) == 0 {
		return
	}
	const where = " in " + zkserver.DebianConfigDir + "/zoo.cfg, and restart ZooKeeper"
	number := func(key string) int64 {
		n, _ := strconv.ParseInt(config[key], 10, 32)
		return n
	}
	if dir := config["dataDir"]; strings.HasPrefix(dir+"/", "/tmp/") {
		r.fail(ZooKeeper, m, "its ZooKeeper keeps the data in "+dir+", which a reboot erases", "stop it, move version-2 to /var/lib/zookeeper, set that as dataDir"+where)
	}
	if config["forceSync"] == "no" {
		r.fail(ZooKeeper, m, "its ZooKeeper acknowledges writes before they are on disk", "take forceSync out"+where)
	}
	if number("autopurge.purgeInterval") <= 0 {
		r.warn(ZooKeeper, m, "its ZooKeeper never deletes old logs, so its disk will fill", "set autopurge.purgeInterval=1"+where)
	}
	if config["admin.enableServer"] != "false" {
		r.warn(ZooKeeper, m, "its ZooKeeper serves its admin page to anybody", "set admin.enableServer=false"+where)
	}
	if config["secureClientPort"] != "" && config["clientPort"] != "" {
		r.warn(ZooKeeper, m, "its ZooKeeper still has a port without TLS", "once no daemon uses it, take clientPort out"+where)
	}
	if config["server.2"] == "" {
		return
	}
	if config["secureClientPort"] != "" && config["sslQuorum"] != "true" {
		r.warn(ZooKeeper, m, "its ZooKeeper passes logins to the other members without TLS", "on all members at once, set sslQuorum=true"+where)
	}
	if silence := time.Duration(number("syncLimit")*cmp.Or(number("tickTime"), 3000)) * time.Millisecond; silence >= session {
		r.warn(ZooKeeper, m, fmt.Sprintf("when cut off, its ZooKeeper goes on answering for %s, which outlasts a session of %s", silence, session), "set tickTime=500 and syncLimit=8"+where)
	}
}
