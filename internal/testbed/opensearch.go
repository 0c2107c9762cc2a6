package testbed

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// nobody is the user that runs the server in root's place, which OpenSearch insists on.
const nobody = 65534

// An OpenSearch is a real server on loopback, with no TLS and no credentials. It takes seconds to start, so share it.
type OpenSearch struct {
	url     string
	scratch *Scratch
	process *Process
}

// StartOpenSearch starts the server that is in the conda prefix OPENSEARCH_PREFIX, or else
// in .cache/opensearch, and returns once it takes requests.
func StartOpenSearch() (*OpenSearch, error) {
	prefix, err := OpenSearchPrefix()
	if err != nil {
		return nil, err
	}
	scratch, err := NewScratch()
	if err != nil {
		return nil, err
	}
	s := &OpenSearch{scratch: scratch}
	if err := s.start(prefix); err != nil {
		return nil, errors.Join(fmt.Errorf("%w\n%s", err, s.Log()), s.Close())
	}
	return s, nil
}

// OpenSearchPrefix returns the conda prefix that has OpenSearch and its Java.
func OpenSearchPrefix() (prefix string, err error) {
	if prefix = os.Getenv("OPENSEARCH_PREFIX"); prefix != "" {
		return filepath.Abs(prefix)
	}
	return installedPrefix("conda-forge's package opensearch", "opensearch", "libexec/opensearch")
}

func (s *OpenSearch) start(prefix string) error {
	ports, err := FreePorts(nil, "127.0.0.1", 2)
	if err != nil {
		return err
	}
	s.url = fmt.Sprintf("http://127.0.0.1:%d", ports[0])
	asRoot := os.Geteuid() == 0
	if asRoot && !openToAll(prefix) {
		if err := s.link(prefix, s.scratch.Path("prefix")); err != nil {
			return err
		}
		prefix = s.scratch.Path("prefix")
	}
	home := s.scratch.Path("home")
	if err := s.makeHome(filepath.Join(prefix, "libexec", "opensearch"), home, ports[0], ports[1]); err != nil {
		return err
	}
	// Its script would start three other JVMs first. The options trade speed at work for speed at starting.
	cmd := s.scratch.Command(filepath.Join(prefix, "lib", "jvm", "bin", "java"),
		"-Xms512m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-javaagent:agent/opensearch-agent.jar",
		"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote",
		"-Djava.io.tmpdir="+filepath.Join(home, "tmp"), "-Dlog4j2.disable.jmx=true",
		"-Dopensearch.path.home="+home, "-Dopensearch.path.conf="+filepath.Join(home, "config"), "-Dopensearch.distribution.type=tar",
		"-cp", filepath.Join(home, "lib", "*"), "org.opensearch.bootstrap.OpenSearch")
	cmd.Dir = home
	if asRoot {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	if s.process, err = StartLogged(nil, cmd, s.scratch.Path("log")); err != nil {
		return err
	}
	client := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	return s.process.Await(func() error {
		response, err := client.Get(s.url + "/_cluster/health?wait_for_status=green&timeout=5s")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	})
}

// makeHome lays out an installation with only the modules that the history needs.
func (s *OpenSearch) makeHome(from, home string, httpPort, transportPort int) error {
	for _, dir := range []string{"bin", "modules", "plugins", "config", "data", "logs", "tmp"} {
		if err := os.MkdirAll(filepath.Join(home, dir), 0o755); err != nil {
			return err
		}
		if os.Geteuid() == 0 {
			if err := os.Chown(filepath.Join(home, dir), nobody, nobody); err != nil {
				return err
			}
		}
	}
	for _, part := range []string{"lib", "agent", "modules/transport-netty4", "modules/reindex", "config/log4j2.properties"} {
		if err := s.link(filepath.Join(from, part), filepath.Join(home, part)); err != nil {
			return err
		}
	}
	settings := fmt.Sprintf(`discovery.type: single-node
network.host: 127.0.0.1
http.port: %d
transport.port: %d
cluster.routing.allocation.disk.threshold_enabled: false
`, httpPort, transportPort)
	return os.WriteFile(filepath.Join(home, "config", "opensearch.yml"), []byte(settings), 0o644)
}

// link copies a tree, by hard links if it can. The server does not follow symbolic ones.
func (*OpenSearch) link(from, to string) error {
	if Run(nil, exec.Command("cp", "-Rpl", from, to)) == nil {
		return nil
	}
	return errors.Join(os.RemoveAll(to), Run(nil, exec.Command("cp", "-Rp", from, to)))
}

// openToAll reports whether any user can reach a directory.
func openToAll(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&0o001 != 0 && (dir == filepath.Dir(dir) || openToAll(filepath.Dir(dir)))
}

// URL is where the server listens.
func (s *OpenSearch) URL() string { return s.url }

// Log returns the end of the server's log.
func (s *OpenSearch) Log() string { return Tail(s.scratch.Path("log"), 30) }

// Close ends the server, and removes its files.
func (s *OpenSearch) Close() error {
	s.process.Kill()
	return s.scratch.Close()
}
