package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"serviced/cli/internal/script"
	"serviced/domain/api"
	"serviced/domain/template"
)

// check finds all that would stop a step, as far as that can be known before any has run.
// Once a command may have changed the services through the API, what they lack now is only a doubt.
func (r *scriptRun) check() error {
	services, err := r.services()
	if err != nil {
		return err
	}
	snapshots, err := r.cluster.Snapshots(r.ctx)
	if err != nil {
		return err
	}
	pools, err := r.cluster.Pools(r.ctx)
	if err != nil {
		return err
	}
	var faults template.Faults
	changer := 0 // the line of the first such command
	for _, step := range r.steps {
		targets, err := findPaths(services, step.Paths)
		switch {
		case err != nil:
		case step.Verb == script.Run || step.Verb == script.Exec:
			err = r.checkCommand(step, targets[0])
		case step.Tag != "":
			if i := slices.IndexFunc(snapshots, func(s api.Snapshot) bool { return s.AppID == r.app.ID && slices.Contains(s.Tags, step.Tag) }); i >= 0 {
				err = fmt.Errorf("snapshot %s has this tag already; free it with: serviced snapshot untag %s %s", snapshots[i].ID, shellWord(r.app.Path), shellWord(step.Tag))
			}
		}
		switch {
		case err != nil && changer > 0 && step.Verb != script.Snapshot:
			r.warn(template.Fault{File: r.file, Line: step.Line, Message: fmt.Sprintf("fails unless line %d or a later command changes this: %v", changer, err)}.String())
		case err != nil:
			faults = append(faults, template.Fault{File: r.file, Line: step.Line, Message: err.Error()})
		case len(step.Args) > 0 && slices.ContainsFunc(pools, func(p api.Pool) bool { return p.ID == targets[0].PoolID && p.Permissions.Admin }):
			changer = cmp.Or(changer, step.Line)
		}
	}
	if len(faults) > 0 {
		return faults
	}
	return nil
}

func (r *scriptRun) checkCommand(step script.Step, target api.ServiceStatus) error {
	service, err := r.cluster.Service(r.ctx, target.ID)
	if err != nil {
		return err
	}
	switch _, known := service.Commands[step.Args[0]]; {
	case service.Runtime() == "":
		return fmt.Errorf("%s only groups other services, so nothing can run in it", target.Path)
	case service.DisableShell:
		return fmt.Errorf("%s sets DisableShell, which forbids %s", target.Path, step.Verb)
	case step.Commit && service.ImageID == "":
		return fmt.Errorf("%s runs as a process, so there is no container to COMMIT", target.Path)
	case step.Verb == script.Run && !known:
		return fmt.Errorf("%s has no command %q; its Commands are %q", target.Path, step.Args[0], slices.Sorted(maps.Keys(service.Commands)))
	default:
		return nil
	}
}

// services are those of the script's application as they are now, the top one first.
func (r *scriptRun) services() ([]api.ServiceStatus, error) {
	return fresh(r.session, func() ([]api.ServiceStatus, error) { return r.cluster.ServiceStatus(r.ctx, r.app.ID) })
}

func findPaths(services []api.ServiceStatus, paths []string) (found []api.ServiceStatus, err error) {
	for _, path := range paths {
		service, err := findPath(services, path)
		if err != nil {
			return nil, err
		}
		found = append(found, service)
	}
	return found, nil
}

// findPath takes only a whole path from the top service. Case counts only where two paths differ in nothing else.
func findPath(services []api.ServiceStatus, path string) (api.ServiceStatus, error) {
	var alike []api.ServiceStatus
	var all, endings []string
	wanted := strings.Trim(path, "/")
	for _, service := range services {
		own := strings.TrimPrefix(service.Path, service.DeploymentID+"/")
		switch all = append(all, own); {
		case own == wanted:
			return service, nil
		case strings.EqualFold(own, wanted):
			alike = append(alike, service)
		case strings.EqualFold(service.Name, wanted[strings.LastIndex(wanted, "/")+1:]):
			endings = append(endings, own)
		}
	}
	if len(endings) > 0 {
		all = endings
	}
	switch guess := nearest(wanted, all); {
	case len(alike) == 1:
		return alike[0], nil
	case len(alike) > 1:
		return api.ServiceStatus{}, fmt.Errorf("%q is the path of %d services that differ only in case; spell it as one of them does", path, len(alike))
	case guess != "" || len(endings) > 0:
		return api.ServiceStatus{}, fmt.Errorf("no service has the path %q; did you mean %q?", path, cmp.Or(guess, all[0]))
	default:
		return api.ServiceStatus{}, fmt.Errorf("no service has the path %q; a path names every service from %q down", path, all[0])
	}
}
