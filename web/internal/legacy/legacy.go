// Package legacy holds the bodies of the original serviced's routes, and converts them from and to ours. It does no I/O.
package legacy

import (
	"net/url"

	"serviced/domain"
)

// Detail is the reply to most changes, and every error.
type Detail struct {
	Detail string
	Links  []Link
}

// Say is a Detail with no links.
func Say(text string) Detail { return Detail{Detail: text, Links: []Link{}} }

// Link is a request that may follow.
type Link struct{ Name, Method, Url string } //nolint:revive // the original spells it so

// Area is the first part of the paths of one kind of thing.
type Area string

// The areas that have links.
const (
	Hosts     Area = "/hosts"
	Pools     Area = "/pools"
	Services  Area = "/services"
	Templates Area = "/templates"
)

// Links are those of one thing, or without an ID those of the whole area.
func (a Area) Links(id string) []Link {
	if id == "" {
		return []Link{{"Retrieve", "GET", string(a)}, {"Create", "POST", string(a) + "/add"}}
	}
	path := string(a) + "/" + url.PathEscape(id)
	return []Link{{"Retrieve", "GET", path}, {"Update", "PUT", path}, {"Delete", "DELETE", path}}
}

// Login is the body of POST /login.
type Login struct{ Username, Password string }

// Map converts each of a list. Its result is never nil.
func Map[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// mapValues keeps a nil map nil.
func mapValues[From, To any](entries map[string]From, convert func(From) To) map[string]To {
	if entries == nil {
		return nil
	}
	converted := make(map[string]To, len(entries))
	for key, value := range entries {
		converted[key] = convert(value)
	}
	return converted
}

func invalid(format string, args ...any) error { return domain.Errorf(domain.Invalid, format, args...) }
