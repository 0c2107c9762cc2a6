package facade

import (
	"context"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
	"serviced/internal/claims"
)

// PublicEndpoints gives the virtual hosts and public ports of a service and those below it. An empty ID gives all.
func (s Services) PublicEndpoints(ctx context.Context, id string) ([]api.PublicEndpoint, error) {
	if err := s.refresh(ctx); err != nil {
		return nil, err
	}
	apps := s.store.Apps()
	if id != "" {
		app, _, err := s.service(ctx, id)
		if err != nil {
			return nil, err
		}
		apps = []*dao.App{app}
	}
	list, n := []api.PublicEndpoint{}, s.network()
	for _, app := range apps {
		services := app.Services
		if id != "" {
			services = app.Subtree(id)
		}
		for _, service := range within(ctx, services, servicePool) {
			list = append(list, n.describePublic(app, service)...)
		}
	}
	return slices.DeleteFunc(list, func(p api.PublicEndpoint) bool { return p.Type != api.PublicVHost && p.Type != api.PublicPort }), nil
}

// Publish adds a virtual host or a public port. Like Unpublish and SwitchPublic, it takes effect at once and restarts nothing.
func (s Services) Publish(ctx context.Context, id string, request api.Publication) (api.Result, error) {
	return s.changePublic(ctx, id, "addition", request.PublicName, func(e *domain.Endpoint, name string, at int) error {
		switch {
		case at >= 0:
			return domain.Errorf(domain.Conflict, "its export %s has %s already", e.Name, name)
		case !e.Servable():
			return domain.Errorf(domain.Invalid, "its export %s is UDP, which only `serviced service set-ip` or a HostPort can publish", e.Name)
		case request.Type == api.PublicPort:
			public, err := newPublicPort(name, request)
			e.PortList = append(e.PortList, public)
			return err
		case request.ProxyProtocol || request.Protocol != "":
			return domain.Errorf(domain.Invalid, "a virtual host takes neither a protocol nor the PROXY protocol: it is served over HTTP and HTTPS")
		default:
			e.VHostList = append(e.VHostList, domain.VHost{Name: name, Enabled: request.Enabled, HTTPSOnly: request.HTTPSOnly})
			return nil
		}
	})
}

func newPublicPort(address string, request api.Publication) (domain.PublicPort, error) {
	public := domain.PublicPort{PortAddr: address, Enabled: request.Enabled, ProxyProtocol: request.ProxyProtocol}
	switch protocol := strings.ToLower(request.Protocol); protocol {
	case api.ProtocolHTTP, api.ProtocolHTTPS:
		public.Protocol, public.UseTLS = protocol, protocol == api.ProtocolHTTPS
	case api.ProtocolOther, api.ProtocolOtherTLS:
		public.UseTLS = protocol == api.ProtocolOtherTLS
	default:
		return public, domain.Errorf(domain.Invalid, "a public port's protocol must be https, http, other-tls or other, not %q", request.Protocol)
	}
	if request.HTTPSOnly {
		return public, domain.Errorf(domain.Invalid, "only a virtual host can redirect to HTTPS")
	}
	return public, nil
}

// Unpublish removes a virtual host or a public port.
func (s Services) Unpublish(ctx context.Context, id string, request api.PublicName) (api.Result, error) {
	return s.changePublic(ctx, id, "removal", request, func(e *domain.Endpoint, name string, at int) error {
		switch {
		case at < 0:
			return notPublished(e, name)
		case request.Type == api.PublicPort:
			e.PortList = slices.Delete(e.PortList, at, at+1)
		default:
			e.VHostList = slices.Delete(e.VHostList, at, at+1)
		}
		return nil
	})
}

// SwitchPublic enables or disables a virtual host or a public port.
func (s Services) SwitchPublic(ctx context.Context, id string, request api.PublicSwitch) (api.Result, error) {
	verb := "disabling"
	if request.Enabled {
		verb = "enabling"
	}
	return s.changePublic(ctx, id, verb, request.PublicName, func(e *domain.Endpoint, name string, at int) error {
		switch {
		case at < 0:
			return notPublished(e, name)
		case request.Type == api.PublicPort:
			e.PortList[at].Enabled = request.Enabled
		default:
			e.VHostList[at].Enabled = request.Enabled
		}
		return nil
	})
}

func notPublished(e *domain.Endpoint, name string) error {
	return domain.Errorf(domain.NotFound, "its export %s does not have %s; see `serviced service public-endpoints list`", e.Name, name)
}

// changePublic hands change an export, the name as it is stored, and where the export has that, or -1. The result holds the name.
func (s Services) changePublic(ctx context.Context, id, verb string, which api.PublicName, change func(e *domain.Endpoint, name string, at int) error) (api.Result, error) {
	name, find, err := publicFinder(which)
	if err != nil {
		return api.Result{}, err
	}
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		app, old, err := s.service(ctx, id)
		if err != nil {
			return err
		}
		service, export, err := withExport(app, old, which.Endpoint)
		if err != nil {
			return err
		}
		if err := change(export, name, find(export)); err != nil {
			return domain.Errorf(domain.KindOf(err), "%s: %v", app.Tree.Path(id), err)
		}
		if sameJSON(service.Endpoints, old.Endpoints) {
			return nil
		}
		if err := template.ValidateService(service); err != nil {
			return err
		}
		result.IDs = append(result.IDs, name)
		_, err = s.revise(ctx, tx, result, verb+" of "+name+" on "+service.Name, edited(app, append(servicesBut(app, old), *service)))
		return err
	})
}

func publicFinder(which api.PublicName) (name string, find func(*domain.Endpoint) int, err error) {
	switch which.Type {
	case api.PublicVHost:
		name = strings.ToLower(strings.TrimSpace(which.Name))
		return name, func(e *domain.Endpoint) int {
			return slices.IndexFunc(e.VHostList, func(v domain.VHost) bool { return strings.EqualFold(v.Name, name) })
		}, nil
	case api.PublicPort:
		port, err := claims.ParsePortAddr(which.Name)
		return claims.PortAddr(port), func(e *domain.Endpoint) int {
			return slices.IndexFunc(e.PortList, func(p domain.PublicPort) bool {
				stored, _ := claims.ParsePortAddr(p.PortAddr)
				return stored == port
			})
		}, err
	default:
		return "", nil, domain.Errorf(domain.Invalid, "a public endpoint's Type must be vhost or port, not %q", which.Type)
	}
}
