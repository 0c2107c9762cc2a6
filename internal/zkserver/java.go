package zkserver

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"serviced/packaging/zookeeper"
)

// DebianConfigDir leads to the configuration that Debian's service uses.
const DebianConfigDir = "/etc/zookeeper/conf"

// ErrMissing is for a machine that has no ZooKeeper.
var ErrMissing = errors.New("ZooKeeper is not installed")

// JavaArgs are the arguments with which Java runs a server on the recommended options and more, logging its warnings.
// The configuration file's path goes after them.
func JavaArgs(more ...string) ([]string, error) {
	classPath, err := classPath()
	if err != nil {
		return nil, err
	}
	// A killed JVM would leave its performance counters behind in /tmp.
	args := []string{"-cp", classPath, "-XX:-UsePerfData", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.showDateTime=true"}
	for line := range strings.Lines(zookeeper.JavaOptions()) {
		if strings.HasPrefix(line, "-") {
			args = append(args, strings.TrimSpace(line))
		}
	}
	return slices.Concat(args, more, []string{"org.apache.zookeeper.server.quorum.QuorumPeerMain"}), nil
}

// classPath finds Apache's layout (lib/*.jar) under ZOOKEEPER_HOME, or else Debian's package.
func classPath() (string, error) {
	if home := os.Getenv("ZOOKEEPER_HOME"); home != "" {
		if jars, _ := filepath.Glob(filepath.Join(home, "lib", "zookeeper*.jar")); len(jars) == 0 {
			return "", fmt.Errorf("ZOOKEEPER_HOME is %s, which has no lib/zookeeper*.jar", home)
		}
		return filepath.Join(home, "lib", "*"), nil
	}
	const debian = "/usr/share/java/zookeeper.jar"
	if _, err := os.Stat(debian); err != nil {
		return "", ErrMissing
	}
	return debian + ":/usr/share/java/slf4j-simple.jar:/usr/share/java/netty-codec.jar", nil
}
