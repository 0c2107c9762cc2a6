package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"serviced/domain"
	"serviced/domain/template"
)

// Service is what is wanted of a service.
type Service struct {
	ID       string
	App      string
	Path     string
	Revision string
	Shapes   Shapes
	Volumes  Volumes
	// Instances is how many it has when it runs, or 1 with EveryHost, or a worker group's Max.
	Instances int
	// Elastic is set if Control.Slots names its indexes, Job if it is a job's own, and Once if its instances are tasks.
	Elastic, Job, Once bool
	// Count is 0 while it is stopped. With EveryHost, any other count means one on each host.
	Count        int
	Request      domain.Resources
	Runtime      domain.Runtime
	OnDisconnect domain.OnDisconnect
	FenceSeconds int
	Exclusive    bool
	HasData      bool
	// Data is its application's, and Halted is that of Data.
	Data         domain.Data
	Halted       string
	Control      domain.Control
	NeedsAddress bool
	// Ports are those that each instance takes on its host, at the address that it has now.
	Ports domain.HostPorts

	Strategy    string // empty for the pool's
	Constraints []domain.Constraint
	Spread      string
	EveryHost   bool
	Tolerations []domain.Toleration
	CPUClass    int
	GPU         domain.GPURequest

	Gang            Gang
	Colocate, Apart string

	Priority     int
	MinAvailable int
	BestEffort   bool
	// Estimate takes the place of Request with BestEffort.
	Estimate domain.Resources

	Level     uint
	DependsOn []string
	BatchSize int
	Order     domain.UpdateOrder
	// Together is the change option that restarts all instances when one is replaced, if any.
	Together string
}

// Shapes tells apart the specs that run differently.
type Shapes interface {
	Shape(serviceID string, index int) string
}

// Describe says what is wanted of a deployed service.
func Describe(appID, revision string, tree *template.Tree, s *domain.Service, control domain.Control) Service {
	want := Service{
		ID: s.ID, App: appID, Path: tree.Path(s.ID), Revision: revision, Shapes: tree, Volumes: tree, Instances: s.MostInstances(), Control: control, Count: control.Count(s),
		Request: s.Request(), Runtime: s.Runtime(), OnDisconnect: s.Disconnect(), HasData: s.HasData(),
		Strategy: s.HostPolicy, Constraints: s.Constraints, Spread: s.Spread, EveryHost: s.EveryHost,
		Tolerations: s.Tolerations, CPUClass: s.CPUClass, GPU: s.GPU, Colocate: s.Colocate, Apart: s.Apart, Gang: describeGang(tree, s),
		Priority: s.Priority, MinAvailable: s.MinAvailable, BestEffort: s.BestEffort,
		Level: s.StartLevel, DependsOn: tree.Dependencies(s.ID), BatchSize: s.Update.BatchSize, Order: s.Update.Order,
		NeedsAddress: s.NeedsAddress(), Ports: domain.JoinPorts(s.HostPorts(control.Address.IP)),
		Elastic: s.Elastic(), Job: s.JobKind != "", Once: s.JobKind == domain.JobTasks,
	}
	if s.BestEffort {
		want.Request, want.Estimate = domain.Resources{}, estimate(want.Request)
	}
	if s.EveryHost {
		want.Instances = 1
	}
	if s.EveryHost && control.Wants(s) {
		want.Count = 1
	}
	want.Exclusive = want.HasData || want.OnDisconnect != domain.DisconnectReplace
	if want.OnDisconnect == domain.DisconnectFence {
		want.FenceSeconds = cmp.Or(s.FenceSeconds, domain.DefaultFenceSeconds)
	}
	for _, option := range []string{domain.RestartAllOnInstanceChanged, domain.RestartAllOnInstanceZeroDown} {
		if !want.Job && slices.Contains(s.ChangeOptions, option) {
			want.Together = option // the second alone applies if both are set
		}
	}
	return want
}

type service struct {
	Service
	slots    map[int][]*run
	staying  map[*host]int // counts the runs that are not leaving
	refusals map[*host]refusal
	// homes holds the index that each host keeps, for a service on every host.
	homes map[*host]int
	// former holds, for vacant slots, the last assignments that an update had spared.
	former map[int]domain.Assignment
	// dropped holds the moves that lost their places, until other places have been sought.
	dropped map[int]*run
	// parked holds what ran in the slots that were stopped only for a volume to be moved or restored.
	parked      map[int]*run
	ledger      *ledger  // nil unless its application has services in the pool
	volumeBytes int      // of its runs
	cardAsk     *cardAsk // the last that was made
	// bouncing is set while all instances must restart together, and shifting while only moves would call for that.
	bouncing, shifting bool
	band               *band // nil unless it is kept together with others
	gang               *gang // nil unless it is in one
	// bereft holds the vacant slots whose instances were lost while a gang held new ones back.
	bereft set[int]
	// addressless is set if it has no address, or a virtual IP that the pool lacks.
	addressless bool
	// borrowed counts its best-effort runs.
	borrowed int
	// usage is its application's.
	usage *usage
	// evictedFor holds, for vacant slots, the paths of the services that they made room for.
	evictedFor map[int]string
	// truce keeps it from evicting after a host has refused it.
	truce truce
	// gatedSince is when it began to wait for other services.
	gatedSince time.Time

	// unplaced says why vacant slots get no host, and stuck why single slots get none, or no successor.
	unplaced string
	stuck    map[int]wait
	// gated says why single slots that have their hosts do not go ahead.
	gated map[int]wait
}

// wait is a reason, and whether it ends by itself when all goes well.
type wait struct {
	reason  string
	routine bool
	// evictedFor is the path of the service that the slot made room for, if that is why it waits.
	evictedFor string
}

func (s *service) waits() bool { return s.unplaced != "" || len(s.stuck) > 0 || len(s.gated) > 0 }

func (s *service) gate(index int, why wait) {
	if s.gated == nil {
		s.gated = map[int]wait{}
	}
	s.gated[index] = why
}

func (s *service) stick(index int, why wait) {
	if s.stuck == nil {
		s.stuck = map[int]wait{}
	}
	s.stuck[index] = why
}

func (s *service) vacant(index int) bool { return s.keeper(index) == nil && s.hold(index) == nil }

// usesVolumes goes by its instances too, which may have volumes that it no longer has.
func (s *service) usesVolumes() bool {
	return s.ledger != nil && (s.HasData || s.volumeBytes > 0 || len(s.parked) > 0)
}

// indexes lists the slots that are wanted, in order.
func (s *service) indexes() []int {
	if s.EveryHost {
		return slices.Sorted(maps.Values(s.homes))
	}
	indexes := make([]int, s.Count)
	for i := range indexes {
		indexes[i] = s.nth(i)
	}
	return indexes
}

func (s *service) shape(index int) string {
	if s.Shapes == nil {
		return ""
	}
	return s.Shapes.Shape(s.ID, index)
}

func (s *service) allows(h *host) bool { return meets(s.Constraints, h.labels) }

// keeper is the run that serves a slot, whether or not a successor is on hold.
func (s *service) keeper(index int) *run {
	for _, r := range s.slots[index] {
		if r.Order == domain.OrderRun && !r.superseded && !r.unwanted() {
			return r
		}
	}
	return nil
}

func (s *service) hold(index int) *run {
	for _, r := range s.slots[index] {
		if r.Order == domain.OrderHold {
			return r
		}
	}
	return nil
}

// withheld reports whether an update may not reach the slot yet.
func (s *service) withheld(index int) bool {
	return s.Control.Halted || (s.Control.Canary > 0 && index >= s.Control.Canary)
}

// spares reports whether an assignment is out of shape, and may stay so for now.
func (s *service) spares(a *domain.Assignment) bool {
	c := s.Control
	return s.withheld(a.Index) && !c.Replaces(a) && !c.Restarts(a) && c.Updates(a, s.shape(a.Index))
}

// unwanted reports whether a run must stop, without waiting for any successor.
func (r *run) unwanted() bool { return r.surplus() || r.suspended() }

// surplus reports whether operators want a run no longer.
func (r *run) surplus() bool {
	s := r.service
	if s.Count == 0 || s.Control.Replaces(&r.Assignment) {
		return true
	}
	if s.EveryHost {
		index, housed := s.homes[r.host]
		return !housed || index != r.Index
	}
	return !s.has(r.Index)
}

// behind reports whether a run lacks an update, whether or not its turn has come.
func (r *run) behind() bool {
	s := r.service
	return r.Generation < s.Control.Update && s.Control.Updates(&r.Assignment, s.shape(r.Index))
}

func (r *run) dueUpdate() bool { return !r.service.withheld(r.Index) && r.behind() }

// destination is the host that a rebalance wants a run on, if that is another.
func (r *run) destination() string {
	if move := r.service.Control.Moves[r.Index]; r.Generation < move.Generation && move.HostID != r.host.ID && !r.service.EveryHost && !r.Once && r.Address == "" && r.Volumes == "" {
		return move.HostID
	}
	return ""
}

// evicted reports whether a run may not stay on its host.
func (r *run) evicted() bool { return r.astray || r.barred() || r.unseated() }

// barred is evicted, but for the run's group.
func (r *run) barred() bool {
	s, h := r.service, r.host
	return r.outlying || r.trespasses() || (h.Draining && !r.sheltered()) || !s.allows(h) || h.outclassedBy(s) || (r.Address != "" && s.tie().hostID != "" && s.tie().hostID != h.ID)
}

// renewing reports whether a run is to get a successor that runs differently, or afresh.
func (r *run) renewing() bool { return r.service.Control.Restarts(&r.Assignment) || r.dueUpdate() }

// due reports whether a run needs a successor, on whichever host.
func (r *run) due() bool { return r.renewing() || r.evicted() || r.misaddressed() }

// outdated reports whether a run is to serve only until a successor does.
func (r *run) outdated() bool { return r.due() || r.destination() != "" }

// findHomes gives each host of a service on every host the lowest index that it has, unless another host has that too.
func (s *service) findHomes() {
	s.homes = nil
	if !s.EveryHost || s.Count == 0 {
		return
	}
	s.homes = map[*host]int{}
	indexes, taken := slices.Sorted(maps.Keys(s.slots)), set[int]{}
	// What is about to go counts last, so that its going changes no home.
	for _, going := range []bool{false, true} {
		for _, index := range indexes {
			var best *run
			for _, r := range s.slots[index] {
				_, housed := s.homes[r.host]
				if housed || taken.has(index) || r.evicted() || r.host.leaving() || going != (r.Order == domain.OrderStop || s.Control.Replaces(&r.Assignment)) {
					continue
				}
				if best == nil || cmp.Or(first(r.Order == domain.OrderRun, best.Order == domain.OrderRun), cmp.Compare(r.host.ID, best.host.ID)) < 0 {
					best = r
				}
			}
			if best != nil {
				s.homes[best.host] = index
				taken.add(index)
			}
		}
	}
}

// mustBounce reports whether a change to one instance calls for the restart of all.
func (s *service) mustBounce() bool {
	if s.Together == "" || s.Count == 0 {
		return false
	}
	for index, runs := range s.slots {
		if index > 0 && s.Together == domain.RestartAllOnInstanceZeroDown {
			continue
		}
		keeper, hold := s.keeper(index), s.hold(index)
		if hold != nil && !hold.unwanted() && (keeper == nil || keeper.outdated()) {
			return true
		}
		if !s.EveryHost && !s.has(index) && slices.ContainsFunc(runs, func(r *run) bool { return r.Order == domain.OrderRun }) {
			return true
		}
	}
	return false
}
