package legacy

import (
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

const maxPatternBytes = 1000

// Filter picks services. The zero value picks all.
type Filter struct {
	Name     *regexp.Regexp
	Tags     []string
	TenantID string
	Tenants  bool // only those that have no parent
	Since    time.Time
}

// ParseFilter reads the query of a list of services.
func ParseFilter(query url.Values, now time.Time) (f Filter, err error) {
	f.TenantID, f.Tenants = query.Get("tenantID"), Flag(query, "tenants")
	f.Tags = strings.FieldsFunc(query.Get("tags"), func(r rune) bool { return r == ',' })
	if len(query.Get("name")) > maxPatternBytes {
		return f, invalid("name must be a regular expression of at most %d bytes", maxPatternBytes)
	}
	if f.Name, err = regexp.Compile(query.Get("name")); err != nil {
		return f, invalid("name: %v", err)
	}
	if text := query.Get("since"); text != "" {
		ms, err := strconv.ParseInt(text, 10, 64)
		if err != nil || ms < 0 {
			return f, invalid("since must be a number of milliseconds before now, not %q", text)
		}
		if ms > 0 && ms < math.MaxInt64/int64(time.Millisecond) {
			f.Since = now.Add(-time.Duration(ms) * time.Millisecond)
		}
	}
	return f, nil
}

// Flag is set by any value but a false one, even by none.
func Flag(query url.Values, name string) bool {
	value, err := strconv.ParseBool(query.Get(name))
	return query.Has(name) && (value || err != nil)
}

// Picks reports whether a service passes.
func (f Filter) Picks(s api.WholeService) bool {
	return (f.Name == nil || f.Name.MatchString(s.Name)) &&
		(f.TenantID == "" || f.TenantID == s.AppID) && (!f.Tenants || s.ParentServiceID == "") &&
		!s.UpdatedAt.Before(f.Since) &&
		!slices.ContainsFunc(f.Tags, func(tag string) bool { return !slices.Contains(s.Tags, tag) })
}

// Tree is services in tree order, of which some may be missing if the caller's rights are limited.
type Tree struct {
	all     []api.WholeService
	byID    map[string]int
	parents map[string]bool
}

// NewTree indexes services.
func NewTree(services []api.WholeService) Tree {
	t := Tree{all: services, byID: make(map[string]int, len(services)), parents: map[string]bool{}}
	for i := range services {
		t.byID[services[i].ID], t.parents[services[i].ParentServiceID] = i, true
	}
	return t
}

// Find gives a service, if the tree has it.
func (t Tree) Find(id string) (api.WholeService, bool) {
	if i, found := t.byID[id]; found {
		return t.all[i], true
	}
	return api.WholeService{}, false
}

// Where gives the services that pass a test.
func (t Tree) Where(test func(api.WholeService) bool) []api.WholeService {
	return slices.DeleteFunc(slices.Clone(t.all), func(s api.WholeService) bool { return !test(s) })
}

// Subtree gives a service and all below it.
func (t Tree) Subtree(id string) []api.WholeService {
	inside := map[string]bool{}
	return t.Where(func(s api.WholeService) bool {
		inside[s.ID] = s.ID == id || inside[s.ParentServiceID]
		return inside[s.ID]
	})
}

// Summary is a service as /api/v2 gives it.
type Summary struct {
	ID, Name, Description, Version, PoolID, ImageID, ParentServiceID, DeploymentID string

	HasChildren          bool
	Parent               *Summary `json:",omitempty"`
	Instances            int
	InstanceLimits       domain.InstanceLimits
	RAMCommitment        domain.Size
	RAMThreshold         uint
	Startup              string
	Launch               domain.Launch
	Tags                 []string
	DesiredState         domain.DesiredState
	CurrentState         string
	EmergencyShutdown    bool
	CreatedAt, UpdatedAt time.Time
}

// Summary converts one of the tree's services.
func (t Tree) Summary(s api.WholeService) Summary {
	return Summary{
		ID: s.ID, Name: s.Name, Description: s.Description, Version: s.Version, PoolID: s.PoolID, ImageID: s.ImageID,
		ParentServiceID: s.ParentServiceID, DeploymentID: s.DeploymentID, HasChildren: t.parents[s.ID],
		Instances: s.Instances, InstanceLimits: s.InstanceLimits, RAMCommitment: s.RAMCommitment, RAMThreshold: s.RAMThreshold,
		Startup: s.Startup, Launch: s.Launch, Tags: s.Tags, DesiredState: s.DesiredState, CurrentState: serviceState(s.CurrentState),
		EmergencyShutdown: InEmergency(s), CreatedAt: s.CreatedAt, UpdatedAt: s.UpdatedAt,
	}
}

// Lineage is a Summary with its ancestors.
func (t Tree) Lineage(s api.WholeService) Summary {
	summary := t.Summary(s)
	if parent, found := t.Find(s.ParentServiceID); found {
		summary.Parent = new(t.Lineage(parent))
	}
	return summary
}

// DescendantStates counts the services below one that run something, by launch mode and state.
func (t Tree) DescendantStates(id string) map[domain.Launch]map[string]int {
	counts := map[domain.Launch]map[string]int{}
	for _, s := range t.Subtree(id) {
		if s.ID == id || s.Runtime() == "" {
			continue
		}
		if counts[s.Launch] == nil {
			counts[s.Launch] = map[string]int{}
		}
		counts[s.Launch][serviceState(s.CurrentState)]++
	}
	return counts
}

// serviceState keeps to the original's words.
func serviceState(state string) string {
	switch state {
	case api.ServiceIdle:
		return api.ServiceStarted
	case api.ServiceUpdating:
		return api.ServiceRestarting
	default:
		return state
	}
}

// InEmergency reports whether a service was stopped in one.
func InEmergency(s api.WholeService) bool {
	return s.CurrentState == api.ServiceEmergencyStopping || s.CurrentState == api.ServiceEmergencyStopped
}
