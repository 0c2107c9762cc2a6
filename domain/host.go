package domain

import (
	"net"
	"strconv"
	"strings"
	"time"
)

// Host is what the masters record of a machine that has joined, or was added and is to. What it says of itself is its Report.
type Host struct {
	ID     string
	PoolID string
	// Name is the one that it joined with or that an admin gave it. Constraints match it, so the host cannot change it.
	Name string `json:",omitempty"`
	// KeyHash is the SHA-256 of PublicKey, which it joined or last registered with.
	KeyHash   string
	PublicKey []byte `json:",omitempty"`
	// Unregistered is set from `host add` until a machine uses the key file. It has no key until then.
	Unregistered bool `json:",omitempty"`
	// NATAddress is where other machines reach it, if an admin has said so. The host learns it when it registers.
	NATAddress string `json:",omitempty"`
	// RAMLimit is the share of its memory that instances may request: empty for all, a percentage or a size.
	RAMLimit string `json:",omitempty"`
	// GoneAt is the operator's word that nothing runs on the silent host. It names the version of
	// the host's last report, so it lapses when the host returns and reports again.
	GoneAt *int32            `json:",omitempty"`
	Labels map[string]string `json:",omitempty"`
	Taints []Taint           `json:",omitempty"`
	// CardStates holds the cards that are not in service, by ID.
	CardStates map[string]CardState `json:",omitempty"`
	// Cordoned keeps new instances off the host. Draining also moves those that it has, as others become healthy.
	Cordoned bool `json:",omitempty"`
	Draining bool `json:",omitempty"`
	// Removing is set while the leader moves its instances away.
	Removing bool `json:",omitempty"`
	// Revoked comes with Removing: masters and gateways refuse the host. It can still read its work, and report that it has stopped.
	Revoked bool `json:",omitempty"`
	// Abandoned comes with Revoked: the host counts as gone, whatever it reports.
	Abandoned bool `json:",omitempty"`
	CreatedAt time.Time
	UpdatedAt time.Time
}

// maxHostPort is the longest name in DNS, with a port.
const maxHostPort = 253 + len(":65535")

// ValidateHostPort refuses what cannot be the HOST:PORT at which other machines reach a daemon.
func ValidateHostPort(what, address string) error {
	host, port, _ := net.SplitHostPort(address)
	number, err := strconv.ParseUint(port, 10, 16)
	ip := net.ParseIP(host)
	notInName := func(r rune) bool { return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789.-_", r) }
	if err != nil || number == 0 || host == "" || host[0] == '-' || len(address) > maxHostPort || ip.IsUnspecified() ||
		(ip == nil && strings.ContainsFunc(strings.ToLower(host), notInName)) {
		return Errorf(Invalid, "%s must be a HOST:PORT that other machines can reach, such as 10.0.0.5:4979, not %.100q", what, address)
	}
	return nil
}

// Capacity is what the host offers to instances, given what it reported.
func (h *Host) Capacity(report *Report) Resources {
	memory, err := LimitMemory(h.RAMLimit, report.Memory)
	if err != nil {
		memory = report.Memory
	}
	return Resources{Millicores: int64(report.Cores) * 1000, Memory: memory}
}

// LimitMemory applies a RAMLimit to a host's memory. A size above that memory is cut down to it.
func LimitMemory(limit string, total Bytes) (Bytes, error) {
	if digits, ok := strings.CutSuffix(strings.TrimSpace(limit), "%"); ok {
		percent, err := strconv.Atoi(strings.TrimSpace(digits))
		if err != nil || percent < 1 || percent > 100 {
			return 0, Errorf(Invalid, "memory limit %q must be a whole percentage from 1%% to 100%%", limit)
		}
		return total * Bytes(percent) / 100, nil
	}
	if limit == "" {
		return total, nil
	}
	size, err := ParseSize(limit)
	if err != nil {
		return 0, Errorf(Invalid, "memory limit: %v", err)
	}
	if size == 0 {
		return total, nil
	}
	return min(size, total), nil
}
