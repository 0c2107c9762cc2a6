package facade

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/await"
	"serviced/internal/rpc"
	"serviced/internal/terminal"
)

const (
	shellSearchPatience = 15 * time.Second
	hostsAskedAtOnce    = 64
	minContainerPrefix  = 4
)

// savedShell is one, and where it is.
type savedShell struct {
	domain.SavedShell
	host   *dao.Host
	engine rpc.Engine
}

// Commit makes a saved shell the image of all of its application's services that ran the one it was made from.
// The result has the ID of the operation that then takes a snapshot.
func (in Instances) Commit(ctx context.Context, request api.Commit) (api.Result, error) {
	if request.Container == "" {
		return api.Result{}, domain.Errorf(domain.Invalid, "say which Container to commit: the name that was given to --saveas, or its ID")
	}
	if err := in.sync(ctx); err != nil {
		return api.Result{}, err
	}
	shell, err := in.findShell(ctx, within(ctx, in.dockerHosts(), hostPool), request.Container)
	if err != nil {
		return api.Result{}, err
	}
	return in.commit(ctx, shell, "commit of "+shell.Name)
}

// findShell takes the newest of an application's shells that have one name.
func (in Instances) findShell(ctx context.Context, hosts []*dao.Host, wanted string) (savedShell, error) {
	all, silent := in.savedShells(ctx, hosts)
	found := slices.DeleteFunc(slices.Clone(all), func(s savedShell) bool { return s.Name != wanted })
	named := len(found) > 0
	if !named && len(wanted) >= minContainerPrefix {
		found = slices.DeleteFunc(all, func(s savedShell) bool { return !strings.HasPrefix(s.ContainerID, wanted) })
	}
	if len(found) == 0 {
		advice := "only a container that `serviced service shell --saveas NAME` has kept can be committed"
		if len(silent) > 0 {
			advice = "these hosts did not answer: " + strings.Join(silent, ", ")
		}
		return savedShell{}, domain.Errorf(domain.NotFound, "no live host has a saved shell %q; %s", wanted, advice)
	}
	slices.SortFunc(found, func(a, b savedShell) int { return b.CreatedAt.Compare(a.CreatedAt) })
	if len(found) > 1 && (!named || slices.ContainsFunc(found, func(s savedShell) bool { return s.ServiceID != found[0].ServiceID })) {
		var choices []string
		for _, s := range found {
			choices = append(choices, fmt.Sprintf("%s (%s on %s)", domain.ShortImageID(s.ContainerID), s.Path, s.host.Report.Name))
		}
		return savedShell{}, domain.Errorf(domain.Conflict, "%d saved shells match %q; give one of their IDs: %s", len(found), wanted, strings.Join(choices, ", "))
	}
	return found[0], nil
}

func (in Instances) savedShells(ctx context.Context, hosts []*dao.Host) (all []savedShell, silent []string) {
	ctx, cancel := context.WithTimeout(ctx, shellSearchPatience)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	turns := make(chan struct{}, hostsAskedAtOnce)
	for _, host := range hosts {
		turns <- struct{}{}
		asking.Go(func() {
			defer func() { <-turns }()
			var shells []domain.SavedShell
			engine, err := engineOn(in.agents, host)
			if err == nil {
				shells, err = engine.SavedShells(ctx)
			}
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				silent = append(silent, host.Report.Name)
			}
			for _, shell := range shells {
				// A host's word counts only for its own pool, or it could pass off its container as any service's.
				if app := in.store.AppOf(shell.ServiceID); app == nil || app.Tree.Service(shell.ServiceID).PoolID == host.PoolID {
					all = append(all, savedShell{shell, host, engine})
				}
			}
		})
	}
	asking.Wait()
	slices.Sort(silent)
	return all, silent
}

// madeFrom reports whether a shell is of the image that a service runs, or would run.
func (s savedShell) madeFrom(app *dao.App, service *domain.Service) bool {
	id := app.ImageOf(service).ID
	return service.ImageID != "" && (id == s.Base || id == "" && service.ImageID == s.Image)
}

// committable returns the shell's application, or why the shell cannot become its image.
func (s state) committable(ctx context.Context, shell savedShell) (*dao.App, error) {
	app, service, err := s.service(ctx, shell.ServiceID)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s is a shell of %s: %w", shell.Name, shell.Path, err)
	case shell.Running:
		return nil, domain.Errorf(domain.Conflict, "the shell %s still runs, on host %s; leave it first", shell.Name, shell.host.Report.Name)
	case !shell.madeFrom(app, service):
		return nil, domain.Errorf(domain.Conflict, "the shell %s is stale: it was made from an image that %s no longer runs; make the change again in a new shell",
			shell.Name, app.Tree.Path(service.ID))
	}
	if err := checkOwned(ctx, app.Holdings()); err != nil {
		return nil, err
	}
	return app, s.checkUnguarded(ctx, "commit a shell to", app)
}

func (in Instances) commit(ctx context.Context, shell savedShell, cause string) (api.Result, error) {
	// Checked once before too, so that a refusal leaves no image behind.
	app, err := in.committable(ctx, shell)
	if err != nil {
		return api.Result{}, err
	}
	if err := refuseDuring(in.store.Agenda(app.ID), app.Tree.Path(app.ID), putsBack); err != nil {
		return api.Result{}, err
	}
	imageID, err := shell.engine.CommitShell(ctx, shell.ContainerID)
	if err != nil {
		return api.Result{}, domain.Errorf(domain.Conflict, "cannot commit %s on host %s: %v", shell.Name, shell.host.Report.Name, err)
	}
	// The snapshot and other hosts find the image by the Stock. They say so if that never shows it.
	listing, cancel := context.WithTimeout(ctx, syncPatience)
	defer cancel()
	for !in.stocked(shell.host.ID, imageID) {
		if !await.Pause(listing, awaitPause) {
			break
		}
	}
	result, err := in.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		app, err := in.committable(ctx, shell)
		if err != nil {
			return err
		}
		if err := in.checkRevisable(tx, app); err != nil {
			return err
		}
		h, err := in.holdings(ctx, app.ID)
		if err != nil {
			return err
		}
		if err := in.enqueue(tx, result, h, domain.Operation{Kind: domain.OperationSnapshot, Origin: domain.OriginRequest, Description: cause}); err != nil {
			return err
		}
		services, running := app.CopyServices(), false
		for i := range services {
			if s := &services[i]; shell.madeFrom(app, s) {
				s.ImagePin, s.UpdatedAt = domain.ImagePin{ID: imageID, Base: cmp.Or(s.ImagePin.Base, shell.Base)}, now()
				running = running || app.Controls[s.ID].Wants(s)
			}
		}
		if running {
			result.Warnings = append(result.Warnings, "running instances keep their old image until `serviced service restart`")
		}
		tx.Cause = cause
		return tx.SetServices(app, services)
	})
	if err == nil {
		_ = shell.engine.DropShell(ctx, shell.ContainerID) // or else its host sweeps it away
	}
	return result, err
}

// settleSaved tells of a shell's container that was kept, and commits or drops that of a command with CommitOnSuccess.
func (in Instances) settleSaved(ctx context.Context, host *dao.Host, saveAs string, request api.Exec, code int, client terminal.Conn) error {
	if request.Mode == api.ExecShell {
		terminal.Notify(client, fmt.Sprintf("the container is kept on host %s; make it the application's image with `serviced snapshot commit %s`", host.Report.Name, saveAs))
		return nil
	}
	shell, err := in.findShell(ctx, []*dao.Host{host}, saveAs)
	if code != 0 {
		if err == nil {
			_ = shell.engine.DropShell(ctx, shell.ContainerID) // or else its host sweeps it away
		}
		terminal.Notify(client, "the command failed, so its container is not committed")
		return nil
	}
	var result api.Result
	if err == nil {
		terminal.Notify(client, "committing the container")
		result, err = in.commit(ctx, shell, "commit of the command "+request.Name)
	}
	if err != nil {
		return domain.Errorf(domain.Uncertain, "the command succeeded, but its container, kept as %s, may not have been committed: %v", saveAs, err)
	}
	for _, warning := range result.Warnings {
		terminal.Notify(client, "warning: "+warning)
	}
	op, err := Operations{state: in.state}.Await(ctx, result.IDs[0], nil)
	if err != nil {
		op.Error = err.Error()
	}
	if op.Error != "" {
		return domain.Errorf(domain.Conflict, "the command succeeded and its container was committed, but the snapshot of that failed: %s", op.Error)
	}
	terminal.Notify(client, "committed, and saved in snapshot "+op.Snapshot)
	return nil
}
