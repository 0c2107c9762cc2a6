//go:build sim

package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"serviced/coordinator"
	"serviced/domain"
)

const root = "/serviced/"

// record follows the tree from the writes that it accepts. It decodes them itself, so no cache of the product's can mislead it.
type record struct {
	w        *world
	unpacker *zstd.Decoder
	nodes    map[string][]byte
	owners   map[string]*session // of the ephemeral nodes
	// leaders has the session that last won each pool's seat, until it resigns or ends.
	leaders map[string]*session

	hostIDs  map[string]string // by name
	work     map[string]*domain.Work
	backlogs map[string]*domain.Backlog
	apps     map[string]*storedApp
	// revisions has every one that an application has had, and started every assignment that was told to run.
	revisions map[string][]domain.Service
	started   map[[2]string]bool
	released  map[string]time.Time // when each image was first stored
	// facts are what users have asked for, such as "d0/web instances": "3", and history the values that each has had.
	facts   map[string]string
	history map[string][]string
}

type storedApp struct {
	Revision string
	Controls map[string]domain.Control
	Data     domain.Data
}

func newRecord(w *world) *record {
	return &record{
		w: w, unpacker: must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))),
		nodes: map[string][]byte{}, owners: map[string]*session{}, leaders: map[string]*session{},
		hostIDs: map[string]string{}, work: map[string]*domain.Work{}, backlogs: map[string]*domain.Backlog{}, apps: map[string]*storedApp{},
		revisions: map[string][]domain.Service{}, started: map[[2]string]bool{}, released: map[string]time.Time{},
		facts: map[string]string{}, history: map[string][]string{},
	}
}

// load takes in what the tree was founded with.
func (r *record) load(nodePath string) {
	s := r.w.backDoor()
	defer s.Close()
	r.nodes[nodePath] = must(s.Get(context.Background(), nodePath, nil)).Data
	for _, name := range must(s.Children(context.Background(), nodePath, nil)) {
		r.load(nodePath + "/" + name)
	}
}

// backDoor is a session with a master's rights and no faults.
func (w *world) backDoor() coordinator.Session {
	return must(w.tree.Connect(context.Background(), coordinator.Identity{Name: "master", Password: w.cluster.Key.Password("master")}))
}

func decoded[T any](data []byte) *T {
	value := new(T)
	check(json.Unmarshal(data, value))
	return value
}

// split gives "work" and the host's ID for a host's work, and so on.
func split(nodePath string) (dir, name string) {
	dir, name, _ = strings.Cut(strings.TrimPrefix(nodePath, root), "/")
	return dir, name
}

func (r *record) accepted(s *session, author any, ops []coordinator.Op) {
	ops = slices.DeleteFunc(slices.Clone(ops), func(op coordinator.Op) bool { return !isWrite(op) })
	r.w.trace.note(s.name, "writes %s", r.describe(ops))
	_, byUser := author.(*request)
	if author == (leaderLoops{}) || !byUser && slices.ContainsFunc(ops, isLeadersAlone) {
		r.judgeLeader(s, ops)
	}
	for _, op := range ops {
		if r.nodes[op.Path] = op.Data; op.Kind == coordinator.OpDelete {
			delete(r.nodes, op.Path)
			delete(r.owners, op.Path)
		} else if op.Ephemeral {
			r.owners[op.Path] = s
		}
	}
	edited, reverted := false, false
	for _, op := range ops {
		switch dir, name := split(op.Path); dir {
		case "leaders":
			if r.leaders[name] = s; op.Kind == coordinator.OpDelete {
				delete(r.leaders, name)
			}
		case "reports":
			if op.Kind == coordinator.OpCreate {
				r.hostIDs[decoded[domain.Report](op.Data).Name] = name
			}
		case "backlogs":
			r.backlogs[name] = decoded[domain.Backlog](op.Data)
		case "hosts":
			edited = true
		case "apps":
			edited, reverted = true, r.takeApp(name, op) || reverted
		}
	}
	for _, op := range ops {
		if dir, id := split(op.Path); dir == "work" {
			r.takeWork(id, decoded[domain.Work](op.Data))
		}
	}
	if edited {
		r.judgeEdit(author, reverted)
	}
}

func isLeadersAlone(op coordinator.Op) bool {
	dir, _ := split(op.Path)
	return op.Kind == coordinator.OpSet && (dir == "work" || dir == "backlogs")
}

func (r *record) describe(ops []coordinator.Op) string {
	var words []string
	for _, op := range ops {
		dir, name := split(op.Path)
		if h := r.host(name); h != nil {
			name = h.name
		}
		sign := map[coordinator.OpKind]string{coordinator.OpCreate: "+", coordinator.OpDelete: "-"}[op.Kind]
		words = append(words, fmt.Sprintf("%s%s/%.12s#%04x", sign, dir, name, crc32.ChecksumIEEE(op.Data)>>16))
	}
	return strings.Join(words, " ")
}

func (r *record) sessionEnded(s *session) {
	maps.DeleteFunc(r.leaders, func(_ string, leader *session) bool { return leader == s })
	for node, owner := range r.owners {
		if owner == s {
			delete(r.nodes, node)
			delete(r.owners, node)
		}
	}
}

func (r *record) host(id string) *host {
	if i := slices.IndexFunc(r.w.hosts, func(h *host) bool { return r.hostIDs[h.name] == id }); i >= 0 {
		return r.w.hosts[i]
	}
	return nil
}

func (r *record) assignments(h *host) []domain.Assignment {
	if work := r.work[r.hostIDs[h.name]]; work != nil {
		return work.Assignments
	}
	return nil
}

func (r *record) assignment(h *host, key string) *domain.Assignment {
	all := r.assignments(h)
	if i := slices.IndexFunc(all, func(a domain.Assignment) bool { return a.Key() == key }); i >= 0 {
		return &all[i]
	}
	return nil
}

// short cuts the service's ID in an assignment's key.
func short(key string) string { return key[:4] + key[strings.IndexByte(key, '-'):] }

func (r *record) takeWork(id string, work *domain.Work) {
	r.work[id] = work
	h := r.host(id)
	var orders []string
	for _, a := range work.Assignments {
		orders = append(orders, strings.TrimSuffix(short(a.Key())+":"+string(a.Order), ":"))
		if a.Order == domain.OrderRun {
			r.started[[2]string{h.name, a.Key()}] = true
		}
	}
	r.w.trace.note("", "%s is to have %v", h.name, orders)
	r.judgeWork(h, work)
}

// takeApp reports whether the application has gone back to an earlier revision, from an update that may have failed.
func (r *record) takeApp(id string, op coordinator.Op) (back bool) {
	if op.Kind == coordinator.OpDelete {
		delete(r.apps, id)
		return false
	}
	app, old := decoded[storedApp](op.Data), r.apps[id]
	r.apps[id] = app
	blob, stored := r.nodes[root+"blobs/"+app.Revision]
	if !stored {
		violated(keepsChanges, "application %s was given a revision that is not stored", id)
	}
	if r.revisions[app.Revision] != nil {
		return old != nil && old.Revision != app.Revision && r.mayHaveFailed(r.revisions[old.Revision])
	}
	_, sealed, _ := bytes.Cut(blob, []byte("\n"))
	plain := must(r.unpacker.DecodeAll(must(r.w.cluster.Key.Open(sealed)), nil))
	r.revisions[app.Revision] = decoded[struct{ Services []domain.Service }](plain).Services
	for _, s := range r.revisions[app.Revision] {
		if _, known := r.released[s.ImageID]; !known {
			r.released[s.ImageID] = time.Now()
		}
	}
	return false
}

// failedStartPatience is the least time after which an update to a good image fails, as when an engine cannot start it.
const failedStartPatience = 15 * time.Second

func (r *record) mayHaveFailed(services []domain.Service) bool {
	return slices.ContainsFunc(services, func(s domain.Service) bool {
		return s.ImageID != "" && (parseImage(s.ImageID).broken || time.Since(r.released[s.ImageID]) >= failedStartPatience)
	})
}

// service is one that has an image, as the tree has it now.
type service struct {
	*domain.Service
	app *storedApp
}

func (s service) String() string { return path.Join(s.DeploymentID, s.Name) }

func (s service) wanted() int {
	if s.app.Controls[s.ID].Run {
		return s.Instances
	}
	return 0
}

func (r *record) services() (all []service) {
	for _, app := range r.apps {
		services := r.revisions[app.Revision]
		for i := range services {
			if services[i].ImageID != "" {
				all = append(all, service{Service: &services[i], app: app})
			}
		}
	}
	slices.SortFunc(all, func(a, b service) int { return strings.Compare(a.ID, b.ID) })
	return all
}

func (r *record) hostRecord(h *host) *domain.Host {
	if data := r.nodes[root+"hosts/"+r.hostIDs[h.name]]; data != nil {
		return decoded[domain.Host](data)
	}
	return &domain.Host{}
}

// takeFacts returns the names of those that have changed.
func (r *record) takeFacts() (changed []string) {
	facts := map[string]string{}
	for _, s := range r.services() {
		if facts[s.String()+" image"] != "" {
			violated(keepsChanges, "%s is deployed twice", s)
		}
		facts[s.String()+" image"] = s.ImageID
		facts[s.String()+" instances"] = strconv.Itoa(s.Instances)
		facts[s.String()+" run"] = strconv.FormatBool(s.app.Controls[s.ID].Run)
	}
	for _, h := range r.w.hosts {
		if r.hostRecord(h).Draining {
			facts[h.name+" draining"] = "true"
		}
	}
	names := maps.Clone(facts)
	maps.Copy(names, r.facts)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if facts[name] != r.facts[name] {
			changed, r.history[name] = append(changed, name), append(r.history[name], facts[name])
		}
	}
	r.facts = facts
	return changed
}

// reason is why the pool's leader says that an instance waits, and is empty if it says nothing.
func (r *record) reason(s service, index int) string {
	if backlog := r.backlogs[s.PoolID]; backlog != nil {
		for _, subject := range []string{domain.Slot(s.ID, index), s.ID} {
			for _, wait := range backlog.Waits {
				if slices.Contains(wait.Subjects, subject) {
					return wait.Reason
				}
			}
		}
	}
	return ""
}
