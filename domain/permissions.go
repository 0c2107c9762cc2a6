package domain

// Permissions say what a pool allows its containers, and which ways to its hosts it opens to operators. Admins need none of the latter.
type Permissions struct {
	// Admin lets its containers use the API on localhost, as operators of all the pools that have it.
	Admin bool `json:",omitempty"`
	// DFS is kept for the original's scripts, and does nothing: every pool may have volumes.
	DFS bool `json:",omitempty"`
	// Privileged allows privileged containers, and those that the kernel would spare at the cost of the host's own daemons.
	Privileged bool `json:",omitempty"`
	// Processes allows services with no image, which run directly on a host.
	Processes bool `json:",omitempty"`
}

// Permission names one of a pool's Permissions, as the command line spells it.
type Permission string

// The permissions.
const (
	PermitAdmin      Permission = "admin"
	PermitDFS        Permission = "dfs"
	PermitPrivileged Permission = "privileged"
	PermitProcesses  Permission = "processes"
)

// Lacks gives the permission that a service needs and does not find here, and what of the service needs it. Both are empty if there is none.
func (p Permissions) Lacks(s *Service) (permission Permission, cause string) {
	switch runtime := s.Runtime(); {
	case runtime == RuntimeProcess && !p.Processes:
		return PermitProcesses, "a Command with no ImageID"
	case runtime != RuntimeDocker || p.Privileged:
		return "", ""
	case s.Privileged:
		return PermitPrivileged, "Privileged"
	case s.OomKillDisable:
		return PermitPrivileged, "OomKillDisable"
	case s.OomScoreAdj < 0:
		return PermitPrivileged, "a negative OomScoreAdj"
	default:
		return "", ""
	}
}
