package web

import (
	"net/http"

	"serviced/domain"
)

const get, post, put, patch, remove = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete

// route is a row of the table from which the mux, the check of rights, the audit record and the OpenAPI document are made.
type route struct {
	method  string
	path    string // below the prefix
	name    string // the operation's, and the Type of its audit records
	needs   access
	summary string
	handler handler
}

// access is who may use a route: a least role, with or without clusterWide. The zero value admits nobody.
type access int

const (
	public access = iota + 1 // needs no credential
	viewer
	operator
	admin

	// clusterWide refuses callers whose rights are limited to pools. Without it, the facade keeps them to their pools.
	clusterWide access = 1 << 3
)

func (a access) role() domain.Role {
	switch a &^ clusterWide {
	case viewer:
		return domain.RoleViewer
	case operator:
		return domain.RoleOperator
	case admin:
		return domain.RoleAdmin
	default:
		return ""
	}
}

// permit decides whether a caller may use a route that is not public.
func (r route) permit(caller domain.Caller) error {
	switch role := r.needs.role(); {
	case role == "":
		return domain.Errorf(domain.Forbidden, "%s is open to no role", r.name)
	case !caller.Role.Covers(role):
		return domain.Errorf(domain.Forbidden, "%s needs the role %s, and %s has the role %s", r.name, role, caller, caller.Role)
	case r.needs&clusterWide != 0 && caller.Limited():
		return domain.Errorf(domain.Forbidden, "%s concerns the whole cluster, and the rights of %s are limited to some pools", r.name, caller)
	default:
		return nil
	}
}

// parameter is a query parameter.
type parameter struct {
	name     string
	about    string
	kind     string // its type in JSON Schema
	format   string
	choices  []string
	repeats  bool
	required bool
}

func textParam(name, about string) parameter {
	return parameter{name: name, about: about, kind: "string"}
}

func flagParam(name, about string) parameter {
	return parameter{name: name, about: about, kind: "boolean"}
}

func numberParam(name, about string) parameter {
	return parameter{name: name, about: about, kind: "integer"}
}

func timeParam(name, about string) parameter {
	return parameter{name: name, about: about, kind: "string", format: "date-time"}
}

// choiceParam is refused with any other value than the choices.
func choiceParam[T ~string](name, about string, choices ...T) parameter {
	p := textParam(name, about)
	for _, choice := range choices {
		p.choices = append(p.choices, string(choice))
	}
	return p
}

func (p parameter) repeatable() parameter {
	p.repeats = true
	return p
}

// mandatory is refused when it is absent or empty.
func (p parameter) mandatory() parameter {
	p.required = true
	return p
}
