//go:build sim

package sim

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
)

// request is one thing that a user asks of one master.
type request struct {
	name string
	do   func(context.Context, *facade.Facade) error
	// wants are the facts that it makes true. It may also change those in resets, and bring about those in founds.
	wants          map[string]string
	resets, founds []string

	applied int
	refused bool
}

func (q *request) String() string { return "`" + q.name + "`" }

func (q *request) mayChange(fact, from string) bool {
	_, wanted := q.wants[fact]
	return wanted || slices.Contains(q.resets, fact) || from == "" && slices.Contains(q.founds, fact)
}

func (q *request) holds(facts map[string]string) bool {
	for name, value := range q.wants {
		if facts[name] != value {
			return false
		}
	}
	return true
}

// mark is a moment in the history of the facts.
type mark map[string]int

func (r *record) mark() mark {
	m := mark{}
	for name, values := range r.history {
		m[name] = len(values)
	}
	return m
}

// heldSince reports whether a fact has had a value at any time since the mark.
func (r *record) heldSince(m mark, fact, value string) bool {
	return slices.Contains(append([]string{""}, r.history[fact]...)[m[fact]:], value)
}

// onMaster runs a call on some master, and then has the world call done. That hears whether the master lived to answer.
func (w *world) onMaster(do func(*facade.Facade), done func(answered bool)) {
	m := pick(w.chance, w.masters...)
	p, f := m.process, m.facade
	if p == nil {
		return
	}
	w.requests++
	w.goroutines.Go(func() {
		p.awake()
		do(f)
		w.after(0, func() {
			w.requests--
			done(!p.crashed())
		})
	})
}

func (w *world) submit(q *request) {
	w.trace.note("user", "asks %s", q)
	began := w.record.mark()
	var err error
	w.onMaster(func(f *facade.Facade) { err = q.do(context.WithValue(context.Background(), authorKey{}, q), f) }, func(answered bool) {
		w.trace.note("user", "hears of %s: %v", q, err)
		switch kind := domain.KindOf(err); {
		case !answered, kind == domain.Uncertain:
		case err == nil:
			for fact, value := range q.wants {
				if !w.record.heldSince(began, fact, value) {
					violated(keepsChanges, "%s was acknowledged, but %s was never %q", q, fact, value)
				}
			}
			w.readBack()
		case q.applied > 0:
			violated(keepsChanges, "%s was applied, but the user was told: %v", q, err)
		case kind == domain.Invalid, kind == domain.Internal:
			violated(saysWhy, "%s failed with an error that the user cannot act on: %v", q, err)
		default:
			q.refused = true
		}
	})
}

// readBack has some master show the services. Unless it says that its answer is stale, that has every change so far.
func (w *world) readBack() {
	for _, s := range w.record.services() {
		if s.Name != "web" {
			continue
		}
		began := w.record.mark()
		ctx, notices := facade.WithNotices(context.Background())
		var read domain.Service
		var err error
		w.onMaster(func(f *facade.Facade) { read, err = f.Services.Get(ctx, s.ID) }, func(answered bool) {
			if !answered || err != nil || notices.Stale() != "" {
				return
			}
			if !w.record.heldSince(began, s.String()+" image", read.ImageID) || !w.record.heldSince(began, s.String()+" instances", strconv.Itoa(read.Instances)) {
				violated(keepsChanges, "a master shows %s with %d of %s, which is older than an acknowledged change", s, read.Instances, read.ImageID)
			}
		})
	}
}

// image says in its name how its instances behave, so that the checks need not take a leader's word for it.
type image struct {
	release int
	memory  domain.Bytes
	mode    domain.OnDisconnect
	broken  bool // never healthy
}

const imageName = "app:%d-%d-%t-%s"

func (i image) String() string {
	return fmt.Sprintf(imageName, i.release, int64(i.memory>>20), i.broken, i.mode)
}

func parseImage(name string) (i image) {
	must(fmt.Sscanf(name, imageName, &i.release, &i.memory, &i.broken, &i.mode))
	i.memory <<= 20
	return i
}

func imageOf(spec *domain.InstanceSpec) image { return parseImage(spec.Image) }

// templateText has two applications, so that an apply must change two records in one step.
const templateText = `
Name: %s
Services:
  - Name: front
    Services:
      - {Name: web, %s}
  - Name: back
    Services:
      - {Name: lock, %s}
      - {Name: db, Volumes: [{ResourcePath: data, ContainerPath: /data}], %s}
`

const deployments = 2

func deploymentID(number int) string { return fmt.Sprint("d", number) }

// apply deploys or updates.
func (w *world) apply(number int, broken bool) *request {
	w.releases++
	deployment := deploymentID(number)
	q := &request{name: fmt.Sprintf("apply release %d to %s", w.releases, deployment), wants: map[string]string{}}
	settings := func(name string, instances int, broken bool, update string, modes ...domain.OnDisconnect) string {
		i := image{release: w.releases, memory: pick[domain.Bytes](w.plot, 512<<20, 1<<30, 1<<30, 2<<30), mode: pick(w.plot, modes...), broken: broken}
		service := deployment + "/" + name
		q.wants[service+" image"] = i.String()
		q.resets, q.founds = append(q.resets, service+" instances"), append(q.founds, service+" run")
		more := pick(w.plot, "", "", "", "HostPolicy: pack,", "HostPolicy: PREFER_SEPARATE,", "ChangeOptions: [restartAllOnInstanceChanged],")
		if i.mode == domain.DisconnectFence {
			more += fmt.Sprintf(" FenceSeconds: %d,", pick(w.plot, 5, 10, 15, 30))
		}
		return fmt.Sprintf("ImageID: '%s', RAMCommitment: %dM, Instances: %d, OnDisconnect: %s, StopSeconds: %d, %s Update: {DeadlineSeconds: 30, %s}",
			i, i.memory>>20, instances, i.mode, pick(w.plot, 2, 10), more, update)
	}
	const replace, wait, fence = domain.DisconnectReplace, domain.DisconnectWait, domain.DisconnectFence
	web := settings("web", 1+w.plot.IntN(3), broken, pick(w.plot, "", "Order: start-first", "Order: stop-first", "BatchSize: 2"), replace)
	lock := settings("lock", 1+w.plot.IntN(2), broken && w.plot.oneIn(2), "", fence, fence, fence, wait)
	text := fmt.Sprintf(templateText, deployment, web, lock, settings("db", 1, false, "", wait, wait, fence))
	change := api.Apply{Template: api.Document{Name: "app.yaml", Content: []byte(text)}, PoolID: w.pools[number%len(w.pools)]}
	q.do = func(ctx context.Context, f *facade.Facade) error { return failure(f.Apps.Apply(ctx, change)) }
	return q
}

func failure[T any](_ T, err error) error { return err }

func scale(s service, count int) *request {
	return &request{
		name: fmt.Sprintf("scale %s to %d", s, count), wants: map[string]string{s.String() + " instances": strconv.Itoa(count)},
		do: func(ctx context.Context, f *facade.Facade) error {
			return failure(f.Services.Tune(ctx, s.ID, api.Tuning{Instances: &count}))
		},
	}
}

func control(s service, verb string, do func(facade.Instances, context.Context, api.Control) (api.Result, error)) *request {
	return &request{
		name: verb + " " + s.String(), wants: map[string]string{s.String() + " run": strconv.FormatBool(verb != "stop")},
		do: func(ctx context.Context, f *facade.Facade) error {
			return failure(do(f.Instances, ctx, api.Control{Targets: []api.Target{{ID: s.ID}}, Rebalance: verb == "move"}))
		},
	}
}

// remove takes away the application that a service is in, which must be stopped.
func (w *world) remove(s service) *request {
	q := &request{name: "remove the application of " + s.String(), wants: map[string]string{}}
	for _, other := range w.record.services() {
		if other.app == s.app {
			for _, fact := range []string{" image", " instances", " run"} {
				q.wants[other.String()+fact] = ""
			}
		}
	}
	q.do = func(ctx context.Context, f *facade.Facade) error {
		return failure(f.Services.RemoveWithVolumes(ctx, s.ParentServiceID))
	}
	return q
}

func drain(h *host) *request {
	return &request{
		name: "drain " + h.name, wants: map[string]string{h.name + " draining": "true"},
		do: func(ctx context.Context, f *facade.Facade) error {
			return failure(f.Hosts.Drain(ctx, h.name, api.DryRun{}))
		},
	}
}

func uncordon(h *host) *request {
	return &request{
		name: "uncordon " + h.name, wants: map[string]string{h.name + " draining": ""},
		do: func(ctx context.Context, f *facade.Facade) error { return failure(f.Hosts.Uncordon(ctx, h.name)) },
	}
}

func declareGone(h *host) *request {
	return &request{
		name: "declare " + h.name + " gone",
		do:   func(ctx context.Context, f *facade.Facade) error { return failure(f.Hosts.DeclareGone(ctx, h.name)) },
	}
}

// whim is any request.
func (w *world) whim() *request {
	kind, h, services := w.plot.IntN(12), pick(w.plot, w.hosts...), w.record.services()
	if kind < 2 || len(services) == 0 {
		return w.apply(w.plot.IntN(deployments), w.plot.oneIn(5))
	}
	slices.SortFunc(services, func(a, b service) int { return strings.Compare(a.String(), b.String()) })
	s := pick(w.plot, services...)
	switch {
	case kind < 5 && s.Name == "web":
		return scale(s, w.plot.IntN(6))
	case kind < 5 && s.Name == "lock":
		return scale(s, w.plot.IntN(3))
	case kind < 6:
		return control(s, "restart", facade.Instances.Restart)
	case kind == 6:
		return control(s, "move", facade.Instances.Restart)
	case kind < 10 && s.app.Controls[s.ID].Run:
		return control(s, "stop", facade.Instances.Stop)
	case kind < 9:
		return control(s, "start", facade.Instances.Start)
	case kind == 9:
		return w.remove(s)
	case w.record.facts[h.name+" draining"] == "":
		return drain(h)
	default:
		return uncordon(h)
	}
}
