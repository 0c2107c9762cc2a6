package facade

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
	"serviced/internal/claims"
)

// AssignIP assigns an address to a service and those below it, as far as they have an AddressConfig.
func (s Services) AssignIP(ctx context.Context, id string, request api.AssignIP) (api.Result, error) {
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		if err := s.sync(ctx); err != nil {
			return err
		}
		app, err := s.wholeApp(ctx, id)
		if err != nil {
			return err
		}
		services := slices.DeleteFunc(slices.Clone(app.Subtree(id)), func(s *domain.Service) bool { return !s.NeedsAddress() })
		if len(services) == 0 {
			return domain.Errorf(domain.Invalid, "neither %s nor a service below it has an AddressConfig; give an export one with `serviced service set-ip`", app.Tree.Path(id))
		}
		next := app.Copy()
		if request.IP == "" {
			err = s.assignAny(next, services)
		} else {
			result.Warnings, err = s.assignOne(next, services, request.IP)
		}
		if err != nil {
			return err
		}
		for _, service := range services {
			if next.Controls[service.ID].Address != app.Controls[service.ID].Address {
				result.IDs = append(result.IDs, service.ID)
			}
		}
		if len(result.IDs) == 0 {
			return nil
		}
		warnings, err := s.admit(ctx, tx, &proposal{old: app, services: app.CopyServices(), controls: next.Controls, assigning: assignGiven})
		result.Warnings = append(result.Warnings, warnings...)
		tx.PutApp(next)
		return err
	})
}

func assign(app *dao.App, id string, address domain.Address) {
	control := app.Controls[id]
	control.Address = address
	app.Controls[id] = control
}

// assignAny finds an address for each service, of an application that is a copy, whose own is missing or gone.
func (s state) assignAny(app *dao.App, services []*domain.Service) error {
	n := s.network()
	b := newBook(n.hosts, s.store.Masters())
	for _, other := range s.store.Apps() {
		b.addApp(other)
	}
	for _, service := range services {
		if _, err := n.lookUp(app.Controls[service.ID].Address.IP, service); err == nil && s.inPool(app.Controls[service.ID].Address, service.PoolID) {
			continue
		}
		address, path := n.choose(service, b), app.Tree.Path(service.ID)
		if address.IP == "" {
			return domain.Errorf(domain.Conflict, "%s cannot be given an address, as %s; add one with `serviced pool add-virtual-ip`", path, noAddress(service))
		}
		assign(app, service.ID, address)
		for _, c := range claims.OfAddress(service, address.IP) {
			b.add(c, path)
		}
	}
	return nil
}

// assignOne gives one IP to some services of an application that is a copy.
func (s state) assignOne(app *dao.App, services []*domain.Service, text string) (warnings []string, err error) {
	ip, err := parseIPv4(text)
	if err != nil {
		return nil, err
	}
	n := s.network()
	for _, service := range services {
		address, err := n.lookUp(ip.String(), service)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", app.Tree.Path(service.ID), err)
		}
		assign(app, service.ID, address)
		if host := s.store.Host(address.HostID); host != nil && !suits(host, service) {
			warnings = append(warnings, fmt.Sprintf("%s can now run only on host %s, which cannot take it at present; see `serviced service why %s`",
				app.Tree.Path(service.ID), host.Report.Name, service.ID))
		}
	}
	return warnings, nil
}

// SetIP sets an export's AddressConfig and assigns the address. If the port is new to a running service, that service is restarted.
func (s Services) SetIP(ctx context.Context, id string, request api.SetIP) (api.Result, error) {
	config := domain.AddressConfig{Port: request.Port, Protocol: strings.ToLower(request.Protocol)}
	if config.Port == 0 || (config.Protocol != domain.TCP && config.Protocol != domain.UDP) {
		return api.Result{}, domain.Errorf(domain.Invalid, "an address needs a port from 1 to 65535 and the protocol tcp or udp, not %d and %q", request.Port, request.Protocol)
	}
	return s.configureAddress(ctx, id, request.Endpoint, config, request.IP)
}

// RemoveIP clears an export's AddressConfig, and with the last one the service's address. A running service is restarted.
func (s Services) RemoveIP(ctx context.Context, id string, request api.RemoveIP) (api.Result, error) {
	return s.configureAddress(ctx, id, request.Endpoint, domain.AddressConfig{}, "")
}

func (s Services) configureAddress(ctx context.Context, id, endpoint string, config domain.AddressConfig, ip string) (api.Result, error) {
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		if err := s.sync(ctx); err != nil {
			return err
		}
		app, old, err := s.service(ctx, id)
		if err != nil {
			return err
		}
		service, export, err := withExport(app, old, endpoint)
		if err != nil {
			return err
		}
		next, changed, cause := app.Copy(), export.AddressConfig != config, "remove-ip of "
		export.AddressConfig = config
		if config.Port != 0 {
			cause = "set-ip of "
			if result.Warnings, err = s.assignOne(next, []*domain.Service{service}, ip); err != nil {
				return err
			}
		} else if !service.NeedsAddress() {
			assign(next, id, domain.Address{})
		}
		if !changed && next.Controls[id].Address == app.Controls[id].Address {
			return nil
		}
		result.IDs = append(result.IDs, id)
		change := &proposal{old: app, services: append(servicesBut(app, old), *service), controls: next.Controls, assigning: assignGiven}
		if !changed {
			warnings, err := s.admit(ctx, tx, change)
			result.Warnings = append(result.Warnings, warnings...)
			tx.PutApp(next)
			return err
		}
		if err := template.ValidateService(service); err != nil {
			return err
		}
		if err := restartAlone(app, next.Controls, service); err != nil {
			return err
		}
		_, err = s.revise(ctx, tx, result, cause+service.Name, change)
		return err
	})
}

// restartAlone rolls a change out to one service, where an update would take along the stored edits of all.
func restartAlone(app *dao.App, controls map[string]domain.Control, service *domain.Service) error {
	control := controls[service.ID]
	if !control.Wants(service) {
		return nil
	}
	restarted := control.Restarted()
	restarted.Paused = control.Paused
	controls[service.ID] = restarted
	return checkWithheld(app, controls)
}

// withExport is a copy of a service, and in it the export with some Name or Application, whose lists may be changed.
func withExport(app *dao.App, old *domain.Service, name string) (*domain.Service, *domain.Endpoint, error) {
	service := *old
	service.Endpoints, service.UpdatedAt = slices.Clone(old.Endpoints), now()
	var found []*domain.Endpoint
	var names []string
	for i := range service.Endpoints {
		e := &service.Endpoints[i]
		if e.Purpose != domain.PurposeExport {
			continue
		}
		if names = append(names, e.Name); strings.EqualFold(e.Name, name) || strings.EqualFold(e.Application, name) {
			found = append(found, e)
		}
	}
	if i := slices.IndexFunc(found, func(e *domain.Endpoint) bool { return e.Name == name }); i >= 0 {
		found = found[i : i+1]
	}
	switch path := app.Tree.Path(old.ID); {
	case len(names) == 0:
		return nil, nil, domain.Errorf(domain.NotFound, "%s has no export %q, nor any other", path, name)
	case len(found) == 0:
		return nil, nil, domain.Errorf(domain.NotFound, "%s has no export %q; it has %s", path, name, few(names))
	case len(found) > 1:
		return nil, nil, domain.Errorf(domain.Conflict, "%s has several exports of %q; name one of %s", path, name, few(names))
	}
	export := found[0]
	export.VHostList, export.PortList = slices.Clone(export.VHostList), slices.Clone(export.PortList)
	return &service, export, nil
}
