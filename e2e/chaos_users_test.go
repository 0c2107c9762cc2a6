//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/e2e/internal/judge"
	"serviced/internal/testbed"
)

// The services that no user touches. Each host also has an anchor, which waits for its host whatever happens.
const (
	singleton = "singleton" // is fenced
	roamer    = "roamer"    // is replaced if its host is lost
	roamers   = 2
	// foreigner is on each engine, and is not this cluster's.
	foreigner = "foreigner"
	// anchorImport is where each anchor finds that of the next host.
	anchorImport = "127.0.0.1:7000"
)

// A host has room for two large instances, and users want up to six. So the loss of a host leaves too little. All others are small.
const hostMiB, largeMiB, smallMiB = 250, 100, 1

func anchorOn(host *machine) string { return "anchor-" + host.name }

// quietPeer is a peer that costs little while it runs.
func (r *chaosRun) quietPeer(name string, instances int, version string, mib int, more keys) keys {
	definition := r.peer(name, instances, version, nil, more)
	definition["HealthChecks"] = keys{"page": keys{"HTTP": ":8080/health", "Interval": 2}}
	definition["RAMCommitment"] = fmt.Sprint(mib, "M")
	return definition
}

// bystanders returns their definitions, and their names by their command lines.
func (r *chaosRun) bystanders() (services []keys, commands map[string]string) {
	commands = map[string]string{"/bin/sleep\x00" + r.nap + "\x00": singleton}
	add := func(name string, instances int, more keys) keys {
		commands["peer\x008080\x00"+name+r.nap+"\x00"] = name
		services = append(services, r.quietPeer(name, instances, name+r.nap, smallMiB, more))
		return services[len(services)-1]
	}
	for i, host := range r.lab.hosts {
		anchor := add(anchorOn(host), 1, keys{"OnDisconnect": "wait", "Constraints": "host=" + host.name})
		anchor["Endpoints"] = append(anchor["Endpoints"].([]keys),
			keys{"Name": "next", "Purpose": "import", "Application": anchorOn(r.lab.hosts[(i+1)%3]), "PortNumber": 7000})
	}
	add(roamer, roamers, keys{"HostPolicy": "PREFER_SEPARATE"})["Endpoints"].([]keys)[0]["PortList"] = []keys{{"PortAddr": ":8000", "Enabled": true, "Protocol": "http"}}
	// It does not go when asked.
	return append(services, r.service(singleton, 1, keys{
		"OnDisconnect": "fence", "FenceSeconds": singletonLease.Seconds(), "StopSeconds": 2, "Command": r.script(`trap "" TERM`), "RAMCommitment": fmt.Sprint(smallMiB, "M"),
	})), commands
}

// addForeigners gives the engines a plain container, one of another cluster, and one of those that is not running.
func (r *chaosRun) addForeigners() {
	ours := r.inspect(r.only(singleton)).Config.Labels
	theirs := map[string]string{"serviced.cluster": "another", "serviced.host": "another", "serviced.key": ours["serviced.key"]}
	for i, host := range r.lab.hosts {
		config := &container.Config{Image: testbed.BusyboxImage, Cmd: []string{"/bin/sleep", "1000000"}}
		if i > 0 {
			config.Labels = theirs
		}
		made, err := host.engine.Client().ContainerCreate(r.t.Context(), config, &container.HostConfig{NetworkMode: "none"}, nil, nil, foreigner)
		require.NoError(r.t, err)
		if i < 2 {
			require.NoError(r.t, host.engine.Client().ContainerStart(r.t.Context(), made.ID, container.StartOptions{}))
		}
	}
}

// attempt runs a command that a fault may foil, and counts it.
func (r *chaosRun) attempt(what string, args ...string) (out string, succeeded bool) {
	r.note("user: serviced %s", strings.Join(args, " "))
	out, err := r.try(args...)
	if err != nil {
		r.note("user: failed: %q", err)
		r.tally(what + " that failed")
		return "", false
	}
	r.note("user: done: %s", what)
	r.tally(what)
	return out, true
}

// A customer keeps changing one deployment, and reading it back.
type customer struct {
	deployment string
	// apps has one large service each, of the same name. One file holds them all, so they change in one transaction.
	apps []string
	// leaves says that it removes its application rather than update it.
	leaves bool
	random *rand.Rand
	issued int
	calls  []judge.Call
}

// instances is how many a version has of an application's service.
func (u *customer) instances(app string, version int) int {
	if app == "web" {
		return 2 + version%2
	}
	return len(u.apps)
}

// template has a service that never runs, whose name shows the version in a list of services.
func (r *chaosRun) templateOf(u *customer, version int) string {
	var roots []keys
	for _, app := range u.apps {
		roots = append(roots, keys{"Name": u.deployment + "-" + app, "Services": []keys{
			r.quietPeer(app, u.instances(app, version), fmt.Sprint("v", version), largeMiB, keys{"Update": keys{"BatchSize": 2, "AutoRevert": false}}),
			r.service(fmt.Sprintf("stamp-%s-%d", app, version), 0, nil),
		}})
	}
	template, err := json.Marshal(keys{"Name": u.deployment, "Services": roots})
	r.check("writing a template", err)
	return r.write(u.deployment+".json", string(template))
}

// listServices fails unless the list is current.
func (r *chaosRun) listServices() (services []api.ServiceSummary, err error) {
	listed := r.finish(r.network, r.cli("service", "list", "--json"), patience)
	if listed.code != 0 || strings.Contains(listed.stderr, "last known") {
		return nil, errors.New(listed.stderr)
	}
	return services, json.Unmarshal([]byte(listed.stdout), &services)
}

// versions has that of each application, or 0 if it is absent.
func (u *customer) versions(services []api.ServiceSummary) []int {
	versions := make([]int, len(u.apps))
	for _, s := range services {
		for i, app := range u.apps {
			if version, ok := strings.CutPrefix(s.Name, "stamp-"+app+"-"); ok {
				versions[i], _ = strconv.Atoi(version)
			}
		}
	}
	return versions
}

// readBack notes the stored versions, and returns the list that it had them from.
func (r *chaosRun) readBack(u *customer) ([]api.ServiceSummary, error) {
	services, err := r.listServices()
	if versions := u.versions(services); err == nil && slices.Min(versions) != slices.Max(versions) {
		services, err = r.listServices() // a list is not of one moment, and a change may have come late
	}
	if err == nil {
		u.calls = append(u.calls, judge.Call{At: time.Now(), Parts: u.versions(services)})
	}
	return services, err
}

func (r *chaosRun) change(u *customer) {
	services, err := r.readBack(u)
	if err != nil {
		return
	}
	call := judge.Call{At: time.Now()}
	if root := u.deployment + "-" + u.apps[0]; u.leaves && u.versions(services)[0] != 0 {
		if _, stopped := r.attempt("stops", "service", "stop", root, "--sync"); !stopped {
			return
		}
		_, call.Acknowledged = r.attempt("removals", "service", "remove", root)
	} else {
		u.issued++
		call.Version = u.issued
		_, call.Acknowledged = r.attempt("applies to "+u.deployment, "apply", r.templateOf(u, u.issued))
	}
	u.calls = append(u.calls, call)
	_, _ = r.readBack(u) // a read that fails proves nothing
}

// served checks that the engines run just what is stored for a customer.
func (r *chaosRun) served(u *customer, all instances) error {
	services, err := r.readBack(u)
	if err != nil {
		return err
	}
	var errs []error
	for i, version := range u.versions(services) {
		app, want := u.apps[i], 0
		if slices.ContainsFunc(services, func(s api.ServiceSummary) bool {
			return s.Name == app && (!u.leaves || s.DesiredState == domain.DesiredRun)
		}) {
			want = u.instances(app, version)
		}
		errs = append(errs, r.answers(all, app, want, fmt.Sprint("v", version)))
	}
	return errors.Join(errs...)
}

// answers checks that a peer has n containers, and that each gives the version and its own index.
func (r *chaosRun) answers(all instances, service string, n int, version string) error {
	var have, want []string
	for _, i := range all.of(service) {
		have = append(have, r.ask(i))
	}
	for index := range n {
		want = append(want, fmt.Sprint(version, " ", index))
	}
	return expect(slices.Equal(have, want), "%s should answer %q, but %v answer %q", service, want, all.of(service), have)
}

// A keeper takes snapshots of the books, and rolls back to them.
type keeper struct {
	random *rand.Rand
	// saved has what each acknowledged snapshot must hold. The first is kept, since going back to it keeps the ledger short.
	saved         map[string]judge.Ledger
	first, newest string
	// unsure is set after a rollback that failed. It may yet take effect, so nothing can be known of the ledger.
	unsure bool
}

// slowBooks are books that grow by a megabyte an hour.
func (r *chaosRun) slowBooks() []keys {
	books := r.books("v1")
	// Unless told not to sync, Redis holds its writes back while a slow disk does so.
	maps.Copy(books[0], keys{"Command": books[0]["Command"].(string) + " --appendfsync no", "HealthChecks": keys{"port": keys{"TCP": 6379, "Interval": 1}}})
	maps.Copy(books[1], keys{"Environment": []string{"LEDGER=50ms"}, "HealthChecks": keys{"page": keys{"HTTP": ":8080/health", "Interval": 1}}})
	for _, service := range books {
		service["RAMCommitment"] = fmt.Sprint(smallMiB, "M")
	}
	return books
}

func (r *chaosRun) takeSnapshot(args ...string) {
	k := &r.keeper
	before, err := r.audit(0)
	if err != nil {
		return
	}
	id, taken := r.attempt("snapshots", append([]string{"snapshot", "add", "books"}, args...)...)
	if !taken {
		return
	}
	var after audit
	if r.check("the ledger after a snapshot", retry(func() (err error) { after, err = r.audit(before.Entries); return err })) {
		k.saved[id], k.newest = judge.Ledger{Least: before.Entries, Most: after.Entries, Sum: after.Sum}, id
	}
}

// rollBack judges a rollback that is acknowledged. In a storm the writer may start more than once, on ever more entries.
func (r *chaosRun) rollBack(id string, stormy bool) (acknowledged bool) {
	want := r.keeper.saved[id]
	if _, acknowledged = r.attempt("rollbacks", "snapshot", "rollback", id, "--force-restart"); !acknowledged {
		return false
	}
	var now audit
	if r.check("the ledger after a rollback", retry(func() (err error) { now, err = r.audit(want.Least); return err })) {
		if stormy {
			want.Most = now.Entries
		}
		r.report(judge.OneMoment(want, now.Found, now.Sum, now.Agrees), "at "+time.Now().Format(time.TimeOnly)+", to "+id+": ")
	}
	return true
}

func (r *chaosRun) keepBooks() {
	switch k := &r.keeper; {
	case k.unsure:
	case k.random.IntN(3) > 0:
		r.takeSnapshot()
	default:
		k.unsure = !r.rollBack(k.first, true)
	}
}

// tidySnapshots checks that the acknowledged ones are listed, and removes all but the first.
func (r *chaosRun) tidySnapshots() error {
	listed, err := read[[]api.Snapshot](r.operator, "snapshot", "list")
	if err != nil {
		return err
	}
	k := &r.keeper
	for id := range k.saved {
		if !slices.ContainsFunc(listed, func(s api.Snapshot) bool { return s.ID == id }) {
			r.report([]string{"an acknowledged snapshot is not listed: " + id}, "")
		}
	}
	k.saved, k.newest = map[string]judge.Ledger{k.first: k.saved[k.first]}, k.first
	args := []string{"snapshot", "remove"}
	for _, s := range listed {
		if s.Damage != "" {
			r.report([]string{s.ID + " is damaged: " + s.Damage}, "")
		}
		if s.ID != k.first {
			args = append(args, s.ID)
		}
	}
	if len(args) > 2 {
		_, err = r.try(args...)
	}
	return err
}

// addSharedStore lets snapshots go on without the first master.
func (r *chaosRun) addSharedStore() {
	require.NoError(r.t, os.Mkdir(r.scratch.Path("store"), 0o700))
	r.run("snapshot", "store", "add", "shared", r.scratch.Path("store"))
}
