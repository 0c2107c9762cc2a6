package facade

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/pki"
	"serviced/internal/terminal"
)

// executors is Agents that can also run commands.
type executors interface {
	Exec(ctx context.Context, hostID, address string) (terminal.Conn, error)
}

// maxExecHosts bounds the wait for hosts that cannot be reached.
const maxExecHosts = 3

// Exec runs a command for a service, passes frames between it and the client, and returns its exit code.
func (in Instances) Exec(ctx context.Context, serviceID string, request api.Exec, client terminal.Conn) (int, error) {
	agents, able := in.agents.(executors)
	if !able {
		return 0, domain.Errorf(domain.Conflict, "this master cannot run commands on its hosts")
	}
	if err := checkExec(request); err != nil {
		return 0, err
	}
	stale, err := in.store.Refresh(ctx)
	if err != nil {
		return 0, err
	}
	if stale != "" {
		terminal.Notify(client, "warning: going by the last known state: "+stale)
	}
	find := in.service
	if inInstance(request.Mode) {
		find = in.hosted
	}
	app, service, err := find(ctx, serviceID)
	if err != nil {
		return 0, err
	}
	if service.Runtime() == "" {
		return 0, domain.Errorf(domain.Invalid, "%s has no image and no command, and only groups other services: name one of those", app.Tree.Path(serviceID))
	}
	allowed := func() error { return in.checkUnguarded(ctx, "open a terminal or run a command in", app) }
	if err := allowed(); err != nil {
		return 0, err
	}
	order := domain.TaskOrder{Task: domain.Task{Args: request.Args, User: request.User, Terminal: request.Terminal}}
	var hosts []*dao.Host
	if inInstance(request.Mode) {
		hosts, err = in.orderInInstance(&order, app, service, request)
	} else {
		hosts, err = in.orderInNewPlace(ctx, &order, app, service, request, client)
	}
	if err != nil {
		return 0, err
	}
	var failures []string
	for _, host := range hosts[:min(len(hosts), maxExecHosts)] {
		if order.Spec != nil {
			if err := in.fitToHost(order.Spec, app, in.poolOf(service), host.ID); err != nil {
				return 0, err
			}
		}
		agent, err := agents.Exec(ctx, host.ID, host.Report.Address)
		if err == nil {
			code, err := in.relay(ctx, client, agent, order, host, allowed)
			if err == nil && order.Spec != nil && order.Spec.Shell.SaveAs != "" {
				err = in.settleSaved(ctx, host, order.Spec.Shell.SaveAs, request, code, client)
			}
			return code, err
		}
		failures = append(failures, fmt.Sprintf("cannot reach host %s at %s: %v", host.Report.Name, host.Report.Address, err))
	}
	return 0, domain.Errorf(domain.Unavailable, "%s; check that its agent runs and that masters can reach its port", strings.Join(failures, "; "))
}

// fitToHost completes a shell's spec.
func (in Instances) fitToHost(spec *domain.InstanceSpec, app *dao.App, pool *domain.Pool, hostID string) (err error) {
	addData(spec, app, pool, hostID)
	if spec.Shell.Ticket, err = in.imageTicket(hostID, spec.ImagePin.ID); err != nil {
		return err
	}
	return in.addPass(spec, hostID)
}

// relay ends the command early if its host is removed, or if a pool's permissions change so that it is no longer allowed.
func (in Instances) relay(ctx context.Context, client, agent terminal.Conn, order domain.TaskOrder, host *dao.Host, allowed func() error) (int, error) {
	defer agent.Close()
	ctx, end := in.whileMember(context.WithoutCancel(ctx), host.ID)
	defer end(nil)
	go func() {
		end(in.awaitWithdrawal(ctx, allowed))
		agent.Close()
	}()
	return terminal.Relay(client, agent, order, func(cause error) error {
		cause = cmp.Or(context.Cause(ctx), cause)
		if domain.KindOf(cause) == domain.Forbidden {
			return cause
		}
		return domain.Errorf(domain.Uncertain,
			"lost the connection to host %s (%v), which ends the command: it may have done its work in part", host.Report.Name, cause)
	})
}

func inInstance(mode api.ExecMode) bool { return mode == api.ExecAttach || mode == api.ExecAction }

func checkExec(request api.Exec) error {
	named := request.Mode == api.ExecAction || request.Mode == api.ExecRun
	switch {
	case !named && request.Mode != api.ExecAttach && request.Mode != api.ExecShell:
		return domain.Errorf(domain.Invalid, "the Mode must be attach, action, shell or run, not %q", request.Mode)
	case !named && request.Name != "":
		return domain.Errorf(domain.Invalid, "%s takes no Name: put the program first in Args", request.Mode)
	case request.Index != nil && !inInstance(request.Mode):
		return domain.Errorf(domain.Invalid, "%s does not run in an instance, so it takes no Index", request.Mode)
	case slices.ContainsFunc(request.Args, func(arg string) bool { return strings.Contains(arg, "\x00") }):
		return domain.Errorf(domain.Invalid, "an argument cannot hold a NUL character")
	case request.SaveAs != "" && request.Mode != api.ExecShell:
		return domain.Errorf(domain.Invalid, "only a shell can be saved, so %s takes no SaveAs", request.Mode)
	case request.SaveAs != "":
		return domain.ValidateName("name of a saved shell", request.SaveAs)
	default:
		return nil
	}
}

func (in Instances) orderInInstance(order *domain.TaskOrder, app *dao.App, service *domain.Service, request api.Exec) ([]*dao.Host, error) {
	instances := takeSurvey(in.store).instances(app, service)
	if request.Index != nil {
		instances = slices.DeleteFunc(instances, func(i instance) bool { return i.Index != *request.Index })
	}
	path := app.Tree.Path(service.ID)
	switch {
	case len(instances) == 0 && request.Index != nil:
		return nil, noInstance(app, service, *request.Index)
	case len(instances) == 0 && app.Controls[service.ID].Idle(service):
		return nil, noInstance(app, service, 0)
	case len(instances) == 0:
		return nil, domain.Errorf(domain.NotFound, "%s runs no instances: start it, or use `serviced service shell`", path)
	}
	found := slices.MinFunc(instances, func(a, b instance) int { return cmp.Compare(unfitness(a), unfitness(b)) })
	if found.assignment == nil || found.assignment.Order == domain.OrderHold {
		return nil, domain.Errorf(domain.Conflict, "%s/%d does not run yet: %s", path, found.Index, cmp.Or(found.Message, "its turn has not come"))
	}
	order.Key, order.Runtime = found.assignment.Key(), found.assignment.Runtime
	if request.Mode == api.ExecAction {
		script, err := app.Tree.Action(service.ID, request.Name, found.Index)
		if err != nil {
			return nil, err
		}
		if order.Task.Script = script; strings.TrimSpace(script) == "" {
			return nil, domain.Errorf(domain.Invalid, "the action %q of %s is empty", request.Name, path)
		}
	}
	return []*dao.Host{found.host}, nil
}

// unfitness ranks the instances that a command could run in.
func unfitness(i instance) int {
	switch {
	case i.assignment == nil || i.assignment.Order == domain.OrderHold:
		return 3
	case i.assignment.Order != domain.OrderRun || i.State == domain.InstanceUnknown:
		return 2
	case i.State != domain.InstanceStarted:
		return 1
	default:
		return 0
	}
}

func (in Instances) orderInNewPlace(ctx context.Context, order *domain.TaskOrder, app *dao.App, service *domain.Service, request api.Exec, client terminal.Conn) ([]*dao.Host, error) {
	path := app.Tree.Path(service.ID)
	if service.DisableShell {
		return nil, domain.Errorf(domain.Conflict, "%s sets DisableShell, which forbids `service shell` and `service run`", path)
	}
	shell, inContainer := &domain.Shell{SaveAs: request.SaveAs}, service.Runtime() == domain.RuntimeDocker
	if shell.SaveAs != "" && !inContainer {
		return nil, domain.Errorf(domain.Invalid, "%s runs as a process, so --saveas has no container to keep", path)
	}
	if request.Mode == api.ExecRun {
		command, err := app.Tree.Command(service.ID, request.Name)
		if err != nil {
			return nil, err
		}
		if order.Task.Script = command.Command; strings.TrimSpace(command.Command) == "" {
			return nil, domain.Errorf(domain.Invalid, "the command %q of %s is empty", request.Name, path)
		}
		if command.CommitOnSuccess && inContainer {
			shell.SaveAs = "run-" + pki.RandomID(8)
		} else if command.CommitOnSuccess {
			terminal.Notify(client, "warning: CommitOnSuccess does nothing for a process, which has no image")
		}
	}
	var err error
	order.Runtime = service.Runtime()
	if order.Spec, err = app.Tree.Spec(service.ID, 0); err != nil {
		return nil, err
	}
	order.Spec.Shell = shell
	home, err := shellHome(order.Spec, app, in.poolOf(service))
	if err != nil {
		return nil, err
	}
	var hosts []*dao.Host
	if home != "" {
		hosts, err = homeHost(service, path, in.store.Host(home))
	} else {
		hosts, err = shellHosts(app.ID, service, path, in.store.Hosts())
	}
	if err != nil {
		return nil, err
	}
	return hosts, in.addSecretValues(ctx, order.Spec)
}

func (s state) poolOf(service *domain.Service) *domain.Pool {
	if pool := s.store.Pool(service.PoolID); pool != nil {
		return &pool.Pool
	}
	return &domain.Pool{ID: service.PoolID}
}

// homeHost checks the host that has a service's volumes. A cordon does not count, since no other host would do.
func homeHost(service *domain.Service, path string, host *dao.Host) ([]*dao.Host, error) {
	switch {
	case host == nil:
		return nil, domain.Errorf(domain.Conflict, "the volumes of %s are on a host that was removed; see `serviced volume list`", path)
	case !reachable(host):
		return nil, domain.Errorf(domain.Conflict, "the volumes of %s are on host %s, which is down or leaving", path, host.Report.Name)
	case !slices.Contains(host.Report.Runtimes, service.Runtime()):
		return nil, domain.Errorf(domain.Conflict, "the volumes of %s are on host %s, which is without the %s runtime", path, host.Report.Name, service.Runtime())
	}
	return []*dao.Host{host}, nil
}

func reachable(host *dao.Host) bool { return host.Alive && !host.Removing && host.Report.Leaving == "" }

// shellHosts lists the hosts that may run a service. Those that do already come first, as they have its image and its secrets,
// and then those that run its application, as only they have its routes.
func shellHosts(appID string, service *domain.Service, path string, all []*dao.Host) ([]*dao.Host, error) {
	var running, related, others []*dao.Host
	refusals := map[string]int{}
	for _, host := range all {
		if host.PoolID != service.PoolID {
			continue
		}
		switch refusal := refusesShell(host, service); {
		case refusal != "":
			refusals[refusal]++
		case slices.ContainsFunc(assignments(host), func(a domain.Assignment) bool { return a.Service == service.ID && a.Order == domain.OrderRun }):
			running = append(running, host)
		case slices.ContainsFunc(assignments(host), func(a domain.Assignment) bool { return a.App == appID && a.Order == domain.OrderRun }):
			related = append(related, host)
		default:
			others = append(others, host)
		}
	}
	for _, hosts := range [][]*dao.Host{running, related, others} {
		shuffle(hosts)
	}
	if hosts := slices.Concat(running, related, others); len(hosts) > 0 {
		return hosts, nil
	}
	var counts []string
	for _, refusal := range slices.Sorted(maps.Keys(refusals)) {
		counts = append(counts, fmt.Sprintf("%d %s", refusals[refusal], refusal))
	}
	return nil, domain.Errorf(domain.Conflict, "no host of pool %s can run %s: %s", service.PoolID, path, cmp.Or(strings.Join(counts, ", "), "the pool has none"))
}

func shuffle(hosts []*dao.Host) {
	rand.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
}

func refusesShell(host *dao.Host, service *domain.Service) string {
	switch {
	case !reachable(host):
		return "down or leaving"
	case host.Cordoned || host.Draining:
		return "cordoned"
	default:
		return mismatch(host, service)
	}
}

// RunLogs is Logs for one run of an instance, named by its Index, HostID and Serial.
func (in Instances) RunLogs(ctx context.Context, serviceID string, run api.Instance, options domain.LogOptions) (io.ReadCloser, error) {
	if err := in.refresh(ctx); err != nil {
		return nil, err
	}
	key := (&domain.Assignment{Service: serviceID, Index: run.Index, Serial: run.Serial}).Key()
	host := in.store.Host(run.HostID)
	if host == nil || !CallerOf(ctx).Reaches(host.PoolID) ||
		!slices.ContainsFunc(assignments(host), func(a domain.Assignment) bool { return a.Key() == key }) {
		return nil, domain.Errorf(domain.NotFound, "host %s has no run %d of instance %d", run.HostID, run.Serial, run.Index)
	}
	stream, err := in.logsOn(ctx, host, key, options)
	if domain.KindOf(err) == domain.Unavailable {
		return nil, fmt.Errorf("cannot reach host %s at %s: %w", host.Report.Name, host.Report.Address, err)
	}
	return stream, err
}
