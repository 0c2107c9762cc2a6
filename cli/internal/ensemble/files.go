package ensemble

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"serviced/internal/zkserver"
	"serviced/packaging/zookeeper"
)

const (
	// ConfigDir is chosen among Debian's alternatives for /etc/zookeeper/conf, so the package's own files stay as they are.
	ConfigDir  = "/etc/zookeeper/conf_serviced"
	packageDir = "/etc/zookeeper/conf_example"
	dataDir    = "/var/lib/zookeeper"

	header = "# Written by `serviced zookeeper`, which never overwrites a change of yours unasked.\n"

	// The package's class path lacks a jar that TLS needs, and any logger.
	environment = header + ". " + packageDir + "/environment\n" +
		`CLASSPATH="$CLASSPATH:/usr/share/java/netty-codec.jar:/usr/share/java/slf4j-log4j12.jar:/usr/share/java/log4j-1.2.jar:` + packageDir + "\"\n" +
		"JAVA_OPTS=@" + ConfigDir + "/jvm.options\n"
)

// A file of ConfigDir belongs to root and ZooKeeper's group.
type file struct {
	text string
	mode fs.FileMode
}

func checksum(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// files are a member's, by name.
func (e Ensemble) files(self netip.Addr) (map[string]file, error) {
	credentials, err := e.credentials(self)
	if err != nil {
		return nil, err
	}
	config := zkserver.ParseConfig(zookeeper.Config() + zookeeper.TLSConfig())
	delete(config, "clientPort")
	for i, member := range e.Members {
		config[fmt.Sprint("server.", i+1)] = fmt.Sprint(netip.AddrPortFrom(member, quorumPort), ":", electionPort)
	}
	return map[string]file{
		"zoo.cfg":     {header + config.String(), 0o644},
		"environment": {environment, 0o644},
		"jvm.options": {zookeeper.JavaOptions(), 0o644},
		"myid":        {fmt.Sprintln(slices.Index(e.Members, self) + 1), 0o644},
		"ca.pem":      {credentials.ca, 0o644},
		"server.pem":  {credentials.member, 0o640},
		"client.pem":  {credentials.client, 0o600},
	}, nil
}

// settings lead this machine's daemons to the ensemble. An empty one must not be set.
func (e Ensemble) settings() map[string]string {
	return map[string]string{
		"SERVICED_ZK":      strings.Join(e.servers(), ","),
		"SERVICED_ZK_CA":   ConfigDir + "/ca.pem",
		"SERVICED_ZK_CERT": ConfigDir + "/client.pem",
		"SERVICED_ZK_KEY":  "",
	}
}

// withSettings edits the text of a settings file, given what it holds now. It leaves every other line as it is.
func withSettings(text string, now, wanted map[string]string) string {
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if now[key] == wanted[key] {
			continue
		}
		text = regexp.MustCompile(`(?m)^[ \t]*(export[ \t]+)?`+key+`[ \t]*=.*\n?`).ReplaceAllString(text, "")
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		if wanted[key] != "" {
			text += key + "=" + wanted[key] + "\n"
		}
	}
	return text
}
