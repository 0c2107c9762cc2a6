package domain

import "slices"

// Role is how much someone may do. Each role may do all that those before it may.
type Role string

// The roles.
const (
	RoleViewer   Role = "viewer"   // looks, and changes nothing
	RoleOperator Role = "operator" // runs applications
	RoleAdmin    Role = "admin"    // runs the cluster
)

// Roles lists the roles, weakest first.
func Roles() []Role { return []Role{RoleViewer, RoleOperator, RoleAdmin} }

// Covers reports whether r may do all that other may. An unknown role covers none, and none covers it.
func (r Role) Covers(other Role) bool {
	needed := slices.Index(Roles(), other)
	return needed >= 0 && slices.Index(Roles(), r) >= needed
}

// Rights are a role, and where it holds.
type Rights struct {
	Role Role
	// Pools limits the role to those pools. Without any it holds in the whole cluster.
	Pools []string `json:",omitempty"`
}

// Limited reports whether the rights hold only in some pools.
func (r Rights) Limited() bool { return len(r.Pools) > 0 }

// Reaches reports whether the rights hold in a pool.
func (r Rights) Reaches(poolID string) bool { return !r.Limited() || slices.Contains(r.Pools, poolID) }

// Covers reports whether r allows all that other allows.
func (r Rights) Covers(other Rights) bool {
	if !r.Role.Covers(other.Role) || r.Limited() && !other.Limited() {
		return false
	}
	return !slices.ContainsFunc(other.Pools, func(id string) bool { return !r.Reaches(id) })
}

// Within is what both allow. It is false if they have no pool in common.
func (r Rights) Within(bound Rights) (Rights, bool) {
	if !bound.Role.Covers(r.Role) {
		r.Role = bound.Role
	}
	if !r.Limited() {
		return Rights{Role: r.Role, Pools: bound.Pools}, true
	}
	r.Pools = slices.DeleteFunc(slices.Clone(r.Pools), func(id string) bool { return !bound.Reaches(id) })
	if !r.Limited() {
		return Rights{}, false
	}
	return r, true
}

// Caller is who made a request.
type Caller struct {
	// User is empty for a token that belongs to no user.
	User string `json:",omitempty"`
	// Token is the name of the API token that was shown. It is empty for a user who has signed in.
	Token string `json:",omitempty"`
	Rights
	// Ticket is the hash of the secret that was shown. It stays on the master.
	Ticket string `json:"-"`
}

// String names the caller in the audit record.
func (c Caller) String() string {
	switch {
	case c.Token == "":
		return c.User
	case c.User == "":
		return "token " + c.Token
	default:
		return c.User + " (token " + c.Token + ")"
	}
}
