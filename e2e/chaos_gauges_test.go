//go:build e2e && linux

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/volume"

	"serviced/domain/api"
	"serviced/e2e/internal/judge"
)

const (
	mebibyte = 1 << 20
	// historyMiB is the least room that a master's history can be given.
	historyMiB = 16
)

// figures reads lines that have a name and then a number, as Prometheus, ZooKeeper and the kernel write them.
func figures(text string) map[string]float64 {
	values := map[string]float64{}
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 1 {
			values[fields[0]], _ = strconv.ParseFloat(fields[1], 64)
		}
	}
	return values
}

func (r *chaosRun) metrics(d *daemon, limit time.Duration) (map[string]float64, error) {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: api.MasterName}
	config.RootCAs.AppendCertsFromPEM([]byte(r.metricsCA))
	if d.engine != nil {
		config.ServerName = "agent.serviced.internal"
	}
	transport := &http.Transport{DialContext: d.network.DialContext, TLSClientConfig: config, DisableKeepAlives: true}
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodGet, "https://"+d.ip+":4979/metrics", nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+r.metricsToken)
	page, err := (&visitor{http.Client{Timeout: limit, Transport: transport}}).send(request)
	return figures(page), err
}

// diskMiB is the room that the files below the directories take, less any directory of the given name.
func diskMiB(except string, dirs ...string) float64 {
	blocks := map[uint64]int64{} // by inode, since a file may have several names
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // files come and go meanwhile
			if err == nil && entry.Name() == except {
				return filepath.SkipDir
			}
			if err == nil {
				if info, err := entry.Info(); err == nil {
					stat := info.Sys().(*syscall.Stat_t)
					blocks[stat.Ino] = stat.Blocks
				}
			}
			return nil
		})
	}
	var total int64
	for _, n := range blocks {
		total += n
	}
	return float64(total) * 512 / mebibyte
}

// gauge adds a sample. Something that is there can never be measured as nothing.
func (r *chaosRun) gauge(g judge.Gauge, value float64) {
	i := slices.IndexFunc(r.gauges, func(known judge.Gauge) bool { return known.Name == g.Name })
	if i < 0 {
		i, r.gauges = len(r.gauges), append(r.gauges, g)
	}
	r.gauges[i].Samples = append(r.gauges[i].Samples, value)
	r.note("sample: %s: %.2f", g.Name, value)
	r.check("sampling", expect(value > 0, "%s was not measured", g.Name))
}

// sampleProcess takes the slack for its memory, which swings with the garbage that it makes.
func (r *chaosRun) sampleProcess(name string, pid int, slack float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	files, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	r.gauge(judge.Gauge{Name: name + ": memory, MiB", Slack: slack}, figures(string(status))["RssAnon:"]/1024)
	r.gauge(judge.Gauge{Name: name + ": open files", Slack: 4}, float64(len(files)))
}

// sample measures the processes that live through the whole run, and all that the cluster stores.
func (r *chaosRun) sample() {
	for _, d := range []*daemon{r.masters[0], r.agents[0]} {
		metrics, err := r.metrics(d, patience)
		r.check("reading the metrics of "+d.name, err)
		r.gauge(judge.Gauge{Name: d.name + ": goroutines", Slack: 10}, metrics["go_goroutines"])
		// The goal follows what was live at the last collection.
		r.gauge(judge.Gauge{Name: d.name + ": heap goal, MiB", Slack: 2}, metrics["go_memstats_next_gc_bytes"]/mebibyte)
		r.sampleProcess(d.name, d.process.Pid(), 8)
	}
	for _, pid := range r.agents[0].gateways() {
		r.sampleProcess("h1's gateway", pid, 2)
	}
	r.sampleProcess("an anchor's supervisor", r.supervisor, 2)
	r.check("sampling ZooKeeper", r.sampleZooKeeper())
	r.check("sampling the engines", r.sampleEngines())

	var masters, agents []string
	var history, copies float64
	for i := range 3 {
		masters, agents = append(masters, r.masters[i].dataDir()), append(agents, r.agents[i].dataDir())
		history = max(history, diskMiB("", masters[i]+"/history"))
		found, _ := filepath.Glob(agents[i] + "/agent/volumes/*/*/*/copy.json") // the pattern is well formed
		copies += float64(len(found))
	}
	r.gauge(judge.Gauge{Name: "masters: disk but for history, MiB", Slack: 0.25}, diskMiB("history", masters...))
	r.gauge(judge.Gauge{Name: "largest history: disk, MiB", Ceiling: historyMiB}, history)
	r.gauge(judge.Gauge{Name: "agents: disk but for volumes, MiB", Slack: 0.25}, diskMiB("volumes", agents...))
	// What is in them is the application's, and grows.
	r.gauge(judge.Gauge{Name: "agents: copies of volumes", Slack: 1}, copies)
	r.gauge(judge.Gauge{Name: "snapshot store: disk, MiB", Slack: 1}, diskMiB("", r.scratch.Path("store")))
}

func (r *chaosRun) sampleZooKeeper() error {
	var watches, connections float64
	var last map[string]float64
	for member := range 3 {
		var reply string
		if err := retry(func() (err error) { reply, err = r.zooKeeper.Ask(member, "mntr"); return err }); err != nil {
			return err
		}
		last = figures(reply)
		watches, connections = watches+last["zk_watch_count"], connections+last["zk_num_alive_connections"]
	}
	r.gauge(judge.Gauge{Name: "ZooKeeper: watches", Slack: 6}, watches)
	r.gauge(judge.Gauge{Name: "ZooKeeper: connections", Slack: 1}, connections)
	r.gauge(judge.Gauge{Name: "ZooKeeper: znodes", Slack: 8}, last["zk_znode_count"])
	r.gauge(judge.Gauge{Name: "ZooKeeper: data, KiB", Slack: 16}, last["zk_approximate_data_size"]/1024)
	return nil
}

func (r *chaosRun) sampleEngines() error {
	var count int
	for _, host := range r.lab.hosts {
		containers, err := host.engine.Client().ContainerList(r.t.Context(), container.ListOptions{All: true})
		volumes, volumesErr := host.engine.Client().VolumeList(r.t.Context(), volume.ListOptions{})
		if err := errors.Join(err, volumesErr); err != nil {
			return err
		}
		count += len(containers) + len(volumes.Volumes)
	}
	r.gauge(judge.Gauge{Name: "engines: containers and volumes", Slack: 2}, float64(count))
	return nil
}
