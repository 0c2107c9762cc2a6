package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"serviced/domain"
	"serviced/node/internal/driver"
	"serviced/node/internal/instance"
)

// Start implements driver.Driver.
func (d *Driver) Start(ctx context.Context, launch driver.Launch) (driver.Unit, error) {
	if err := d.Fetch(ctx, launch.Spec, nil); err != nil {
		return driver.Unit{}, err
	}
	running, err := alive(launch.Dir)
	if err == nil && !running {
		err = spawn(launch)
	}
	if err != nil {
		return driver.Unit{}, fmt.Errorf("start the supervisor: %w", err)
	}
	d.started.Wake()
	return driver.Unit{Running: true}, nil
}

func spawn(launch driver.Launch) error {
	dir := launch.Dir
	if err := os.MkdirAll(dir.Work(), 0o700); err != nil {
		return err
	}
	plan := planFor(launch, os.Geteuid() == 0)
	if plan.User != "" {
		if err := letThrough(dir, plan); err != nil {
			return err
		}
	}
	if err := dir.WritePlan(plan); err != nil {
		return err
	}
	crashes, err := os.OpenFile(crashFile(dir), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer crashes.Close()
	pipe, err := holdPipe(dir)
	if err != nil {
		return err
	}
	defer pipe.Close()

	argv := launch.Supervisor.Command(launch.Supervisor.Dir, "supervise", string(dir))
	cmd := &exec.Cmd{
		Path: argv[0], Args: argv, Env: inherited(), Dir: dir.Work(), Stderr: crashes,
		ExtraFiles:  []*os.File{pipe}, // instance.AliveFD
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("%w; check that the data directory is not mounted noexec", err)
	} else if err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // only to leave no zombie: the pipe tells of its end
	return nil
}

// inherited is the harmless part of the agent's environment. The rest may hold tokens.
func inherited() []string {
	env := []string{}
	for _, name := range []string{"PATH", "LANG", "LC_ALL", "TZ"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func planFor(launch driver.Launch, root bool) *instance.Plan {
	spec, work := launch.Spec, launch.Dir.Work()
	plan := launch.Plan(domain.RuntimeProcess)
	plan.WorkDir, plan.StartDir = work, spec.WorkingDir
	plan.Env = slices.Concat([]string{"HOME=" + work}, launch.Env, []string{"SERVICED_INSTANCE_DIR=" + work})
	plan.Yield = launch.BestEffort
	plan.Checks = redirectChecks(spec, launch.Ports)
	if spec.LoadWorker {
		launch.RunLoadWorker(plan, launch.Supervisor.Dir, "") // another user could not reach the copy
	}
	anyExport := func(has func(domain.Export) bool) bool { return slices.ContainsFunc(spec.Exports, has) }
	anyImport := func(has func(domain.Import) bool) bool { return slices.ContainsFunc(spec.Imports, has) }
	owners := false
	for i, m := range plan.Mounts {
		owners = owners || m.Owner != "" && !root
		plan.Mounts[i].Owner = ownerOf(m.Mount, spec, root)
	}
	if !root {
		plan.User = ""
		for i := range plan.Files {
			owners = owners || plan.Files[i].Owner != ""
			plan.Files[i].Owner = ""
		}
		for i := range plan.Secrets {
			owners = owners || plan.Secrets[i].Owner != ""
			plan.Secrets[i].Owner = ""
		}
	}
	var ignored []string
	for key, set := range map[string]bool{
		"MemoryLimit":                        spec.MemoryLimit > 0,
		"CPUShares":                          spec.CPUShares > 0,
		"OomKillDisable":                     spec.OomKillDisable,
		"OomScoreAdj":                        spec.OomScoreAdj != 0,
		"Hostname":                           spec.Hostname != "",
		"Privileged":                         spec.Privileged,
		"AddressConfig":                      anyExport(func(e domain.Export) bool { return e.AddressConfig.Port != 0 }),
		"HostPort":                           anyExport(func(e domain.Export) bool { return e.HostPort.Port != 0 }),
		"VirtualAddress":                     anyImport(func(imp domain.Import) bool { return imp.VirtualAddress != "" }),
		"a volume's ReadOnly":                slices.ContainsFunc(spec.Mounts, func(m domain.Mount) bool { return m.ReadOnly }),
		"import_all":                         anyImport(func(imp domain.Import) bool { return imp.All }),
		"RAMThreshold (it needs Linux)":      spec.MemoryThreshold > 0 && runtime.GOOS != "linux",
		"RunAs (the agent is not root)":      spec.RunAs != "" && !root,
		"file Owner (the agent is not root)": owners,
	} {
		if set {
			ignored = append(ignored, key)
		}
	}
	if slices.Sort(ignored); len(ignored) > 0 {
		plan.Notice = "as a process it runs without " + strings.Join(ignored, ", ")
	}
	return plan
}

// letThrough lets another user reach the working directory by its path.
// The data directory and those above it are the operator's to open.
func letThrough(dir instance.Dir, plan *instance.Plan) error {
	path := string(dir)
	for range 3 { // the instance's, the runtime's, and that of all runtimes
		if err := os.Chmod(path, 0o711); err != nil {
			return err
		}
		path = filepath.Dir(path)
	}
	noteClosed(plan, "SERVICED_INSTANCE_DIR", "use relative paths, or ", path)
	for _, m := range plan.Mounts {
		if m.Source != "" {
			noteClosed(plan, "the volume "+m.Name, "", filepath.Dir(m.Source))
		}
	}
	return nil
}

// noteClosed names the first directory from path upwards that the plan's user may be unable to search.
func noteClosed(plan *instance.Plan, goal, advice, path string) {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && info.Mode()&0o001 == 0 && plan.User != "root" {
			notice := fmt.Sprintf("%s may be unable to reach %s: %schmod o+x %s", plan.User, goal, advice, path)
			plan.Notice = strings.TrimPrefix(plan.Notice+"; "+notice, "; ")
			return
		}
	}
}
