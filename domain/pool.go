package domain

import (
	"regexp"
	"strings"
	"time"
	"unicode/utf8"
)

// DefaultPool exists from the start and cannot be removed.
const DefaultPool = "default"

// Pool is a set of hosts with one leader and one way of placing instances.
type Pool struct {
	ID          string
	Description string
	// Strategy places the services that have no HostPolicy.
	Strategy string
	// ConnectionTimeout is how many milliseconds a silent host keeps its instances.
	ConnectionTimeout int64
	// MemoryRatio bounds a host's memory requests, as a multiple of its memory.
	MemoryRatio float64
	// CPURatio does the same for cores. With 0, a host with free cores is only preferred.
	CPURatio float64
	// Preemption lets a service evict those of lower priority.
	Preemption bool       `json:",omitempty"`
	QueueOrder QueueOrder `json:",omitempty"`
	AppQuota   Quota      `json:",omitzero"`
	// Permissions say what operators may run here.
	Permissions Permissions `json:",omitzero"`
	// Shared is where new volumes go. Without it each is on its host's own disk.
	Shared     SharedMount `json:",omitzero"`
	VirtualIPs []VirtualIP `json:",omitempty"`
	CreatedAt  time.Time
	UpdatedAt  time.Time
}

// NewPool is a pool with the default settings.
func NewPool(id string, now time.Time) Pool {
	return Pool{ID: id, Strategy: StrategyBalance, MemoryRatio: 1, CreatedAt: now, UpdatedAt: now}
}

// Patience is ConnectionTimeout as a duration.
func (p *Pool) Patience() time.Duration { return time.Duration(p.ConnectionTimeout) * time.Millisecond }

const (
	maxRatio       = 1000
	maxPatience    = 365 * 24 * time.Hour
	maxDescription = 1000
)

// Validate checks everything but the strategy, which the scheduler knows.
func (p *Pool) Validate() error {
	switch err := ValidateName("pool ID", p.ID); {
	case err != nil:
		return err
	case strings.ContainsAny(p.ID, ".#"):
		return Errorf(Invalid, "pool ID %q may not hold a dot or a #", p.ID)
	case len(p.Description) > maxDescription:
		return Errorf(Invalid, "pool %s: the description is longer than %d bytes", p.ID, maxDescription)
	case p.ConnectionTimeout < 0 || p.ConnectionTimeout > maxPatience.Milliseconds():
		return Errorf(Invalid, "pool %s: the connection timeout must be between 0 and a year", p.ID)
	case !(p.MemoryRatio > 0 && p.MemoryRatio <= maxRatio):
		return Errorf(Invalid, "pool %s: the memory ratio must be above 0 and at most %d, not %g", p.ID, maxRatio, p.MemoryRatio)
	case !(p.CPURatio >= 0 && p.CPURatio <= maxRatio):
		return Errorf(Invalid, "pool %s: the CPU ratio must be from 0 (no bound) to %d, not %g", p.ID, maxRatio, p.CPURatio)
	}
	return p.validateProfile()
}

// maxName is counted apart from the patterns, since a bounded repeat of a Unicode class takes megabytes to compile.
const maxName = 100

var namePattern = regexp.MustCompile(`^[^\p{C}/]+$`)

// ValidateName checks a name that the operator chooses for a pool or a deployment.
func ValidateName(what, name string) error {
	if !namePattern.MatchString(name) || utf8.RuneCountInString(name) > maxName || strings.TrimSpace(name) != name || strings.Trim(name, ".") == "" {
		return Errorf(Invalid, "%s %q must be 1 to 100 printable characters, not only dots, with no slash and no space at either end", what, name)
	}
	return nil
}
