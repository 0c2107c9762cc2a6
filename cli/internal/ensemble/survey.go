package ensemble

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"serviced/cli/internal/conf"
	"serviced/internal/format"
	"serviced/internal/zkserver"
	"serviced/node"
)

const (
	recordFormat format.Version = 1
	recordFile                  = ConfigDir + "/ensemble.json"
	startScript                 = "/etc/init.d/zookeeper"
)

// Survey looks at this machine, whose daemons read that settings file. It changes nothing.
func Survey(ctx context.Context, settingsFile string) (*Machine, error) {
	chosen, err := findService()
	if err != nil {
		return nil, err
	}
	m := &Machine{chosen: chosen, settingsFile: settingsFile, holdsData: holdsData(dataDir), files: map[string]string{}}
	if err := errors.Join(recordFormat.ReadFile(recordFile, &m.record), m.readAddresses(), m.readFiles(), m.readSettings()); err != nil {
		return nil, err
	}
	if info, err := os.Lstat(dataDir + "/myid"); err == nil {
		m.ownID = info.Mode().IsRegular()
	}
	text, _ := os.ReadFile(chosen + "/zoo.cfg") // without it, the service serves no data
	if dir := zkserver.ParseConfig(string(text))["dataDir"]; chosen != ConfigDir && dir != "" && filepath.Clean(dir) != dataDir && holdsData(dir) {
		m.strandedData = dir
	}
	if chosen == packageDir {
		differences, _ := exec.CommandContext(ctx, "dpkg", "--verify", "zookeeper").Output() // its exit code differs between releases
		m.edited = strings.Contains(string(differences), packageDir+"/")
	}
	return m, nil
}

// findService gives the directory that the package's service takes its configuration from.
func findService() (string, error) {
	if os.Geteuid() != 0 {
		return "", errors.New("this configures the machine's ZooKeeper, so run it as root")
	}
	for _, path := range []string{startScript, packageDir + "/environment"} {
		if _, err := os.Stat(path); err != nil {
			return "", fmt.Errorf("there is no %s; on Debian, run `apt install zookeeperd` first. Elsewhere, set ZooKeeper up as docs/tls.md says", path)
		}
	}
	chosen, err := filepath.EvalSymlinks(zkserver.DebianConfigDir)
	switch {
	case errors.Is(err, fs.ErrNotExist): // ConfigDir was removed
		return ConfigDir, nil
	case chosen == zkserver.DebianConfigDir:
		return "", fmt.Errorf("%s is a directory, and not the package's link; if it is of no more use, move it away", chosen)
	default:
		return chosen, err
	}
}

// holdsData passes over the empty snapshot that a server writes as it first starts.
func holdsData(dir string) bool {
	entries, _ := os.ReadDir(filepath.Join(dir, "version-2"))
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		name := entry.Name()
		return strings.HasPrefix(name, "log.") || strings.HasPrefix(name, "snapshot.") && name != "snapshot.0"
	})
}

func (m *Machine) readAddresses() error {
	addresses, err := node.OwnAddrs()
	if err != nil {
		return fmt.Errorf("list this machine's addresses: %w", err)
	}
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			m.addresses = append(m.addresses, prefix.Addr())
		}
	}
	return nil
}

func (m *Machine) readFiles() error {
	entries, _ := os.ReadDir(ConfigDir) // there is none at first
	for _, entry := range entries {
		if entry.IsDir() {
			continue
		}
		text, err := os.ReadFile(filepath.Join(ConfigDir, entry.Name()))
		if err != nil {
			return err
		}
		m.files[entry.Name()] = string(text)
	}
	return nil
}

func (m *Machine) readSettings() error {
	text, err := os.ReadFile(m.settingsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	m.settingsText, m.settings = string(text), map[string]string{}
	settings, err := conf.Load(m.settingsFile, func(string) (string, bool) { return "", false })
	if err != nil {
		return err
	}
	for key := range m.record.settings() {
		if m.settings[key], err = settings.Get(key); err != nil {
			return err
		}
	}
	return nil
}
