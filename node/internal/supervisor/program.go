package supervisor

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/moby/sys/user"
	"golang.org/x/sys/unix"

	"serviced/domain"
	"serviced/node/internal/instance"
)

const (
	shell       = "/bin/sh"
	loginShell  = "/bin/bash"
	defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// program is a plan made ready to run. It does not change.
type program struct {
	path string
	argv []string
	// script means that a shell stays in front of the programs that matter, and passes no signal on.
	script     bool
	stopSignal syscall.Signal

	env        []string
	workDir    string
	startDir   string              // differs from workDir only for a process with a WorkingDir
	credential *syscall.Credential // nil to stay who we are
	onHost     bool
	yields     bool
	mounts     []instance.Mounted
	out        *output
}

// prepare writes the config files and works out what to execute, and as whom.
func prepare(plan *instance.Plan, out *output) (*program, error) {
	p := &program{workDir: plan.WorkDir, startDir: cmp.Or(plan.StartDir, plan.WorkDir), onHost: plan.Runtime == domain.RuntimeProcess, out: out}
	p.mounts, p.yields = plan.Mounts, plan.Yield
	if err := p.setUpMounts(); err != nil {
		return nil, err
	}
	// The files come next: one of them may be the program, or /etc/passwd.
	if err := p.writeFiles(plan.Files); err != nil {
		return nil, err
	}
	account, err := lookUpUser(cmp.Or(plan.User, "0"))
	if err != nil {
		return nil, fmt.Errorf("cannot run as %s: %w", plan.User, err)
	}
	if plan.User != "" {
		if err := p.switchTo(account); err != nil {
			return nil, fmt.Errorf("cannot run as %s: %w", plan.User, err)
		}
	}
	p.joinDeviceGroups(plan.Devices)
	if err := p.writeSecrets(plan.Secrets); err != nil {
		return nil, err
	}
	secrets, err := secretVariables(plan.Secrets)
	if err != nil {
		return nil, err
	}
	p.env = lastWins(slices.Concat([]string{"PATH=" + defaultPath}, os.Environ(), []string{"HOME=" + account.Home}, plan.Env, secrets))
	if !p.onHost {
		// The profile lies in the container's layer, for every user to read.
		public := slices.DeleteFunc(slices.Clone(p.env), func(entry string) bool { return slices.Contains(secrets, entry) })
		if err := p.writeProfile(public, plan.Files); err != nil {
			return nil, err
		}
	}
	if info, err := os.Stat(p.startDir); plan.StartDir != "" && (err != nil || !info.IsDir()) {
		return nil, fmt.Errorf("the WorkingDir %s is not a directory on this host", p.startDir)
	}
	if p.stopSignal, err = parseSignal(plan.StopSignal); err != nil {
		return nil, err
	}
	if err := p.resolve(plan); err != nil {
		return nil, err
	}
	return p, nil
}

// writeProfile does nothing in an image with no login shell to read it, or if the service brings its own.
func (p *program) writeProfile(env []string, files []domain.ConfigFile) error {
	script := profile(env)
	own := slices.ContainsFunc(files, func(f domain.ConfigFile) bool { return f.Filename == script.Filename })
	mount, _ := mountAbove(p.mounts, script.Filename)
	if _, err := os.Stat("/etc/profile"); err == nil && !own && (mount == nil || !mount.ReadOnly) {
		return p.writeFiles([]domain.ConfigFile{script})
	}
	return nil
}

// lookUpUser resolves user or user:group. A number needs no entry.
func lookUpUser(spec string) (*user.ExecUser, error) {
	// Even an image with no /etc/passwd has a root.
	name, group, hasGroup := strings.Cut(spec, ":")
	if name == "root" {
		name = "0"
	}
	if group == "root" {
		group = "0"
	}
	if hasGroup {
		name += ":" + group
	}
	return user.GetExecUserPath(name, &user.ExecUser{Home: "/"}, "/etc/passwd", "/etc/group")
}

func (p *program) switchTo(account *user.ExecUser) error {
	p.credential = credentialOf(account)
	p.out.giveTo(account.Uid)
	if p.onHost {
		return os.Chown(p.workDir, account.Uid, account.Gid)
	}
	return nil
}

func credentialOf(account *user.ExecUser) *syscall.Credential {
	credential := &syscall.Credential{Uid: uint32(account.Uid), Gid: uint32(account.Gid)}
	for _, gid := range account.Sgids {
		credential.Groups = append(credential.Groups, uint32(gid))
	}
	return credential
}

func (p *program) resolve(plan *instance.Plan) (err error) {
	switch {
	case plan.Command == "":
		p.argv = plan.Argv
	case isExecutable(shell):
		var text string
		text, p.script = shellText(plan.Command, func(name string) bool {
			_, err := findProgram(name, p.startDir, p.env)
			return err == nil
		})
		p.argv = []string{shell, "-c", text}
		if plan.Login && isExecutable(loginShell) {
			p.argv = []string{loginShell, "-l", "-c", text}
		}
	default:
		if p.argv, err = splitWords(plan.Command); err != nil {
			return err
		}
	}
	if len(p.argv) == 0 {
		return fmt.Errorf("there is nothing to run: give the service a Command")
	}
	p.path, err = findProgram(p.argv[0], p.startDir, p.env)
	return err
}

func parseSignal(name string) (syscall.Signal, error) {
	// As the C library counts; systemd's images stop on SIGRTMIN+3.
	const firstRealTime, lastRealTime = 34, 64
	if number, err := strconv.Atoi(name); err == nil && number > 0 && number <= lastRealTime {
		return syscall.Signal(number), nil
	}
	short := strings.TrimPrefix(strings.ToUpper(cmp.Or(name, "TERM")), "SIG")
	if signal := unix.SignalNum("SIG" + short); signal != 0 {
		return signal, nil
	}
	for prefix, base := range map[string]int{"RTMIN": firstRealTime, "RTMAX": lastRealTime} {
		digits, ok := strings.CutPrefix(short, prefix)
		if offset, err := strconv.Atoi(cmp.Or(digits, "0")); ok && err == nil && base+offset >= firstRealTime && base+offset <= lastRealTime {
			return syscall.Signal(base + offset), nil
		}
	}
	return 0, fmt.Errorf("the image's stop signal %q is unknown", name)
}

// spawn starts a child as the command's user, in a process group of its own. The loop reaps it.
func (p *program) spawn(path string, argv []string, stdout *os.File) (int, error) {
	pid, err := syscall.ForkExec(path, argv, p.attributes(stdout, p.out.stderr))
	if err != nil {
		return 0, fmt.Errorf("execute %s: %w", path, err)
	}
	if p.yields {
		yieldGroup(pid)
	}
	return pid, nil
}

func (p *program) attributes(stdout, stderr *os.File) *syscall.ProcAttr {
	attr := &syscall.ProcAttr{
		Env:   p.env,
		Files: []uintptr{os.Stdin.Fd(), stdout.Fd(), stderr.Fd()},
		Sys:   &syscall.SysProcAttr{Setpgid: true, Credential: p.credential},
	}
	// We may already stand in the directory, which another user may be unable to reach by its path.
	if cwd, err := syscall.Getwd(); p.startDir != p.workDir || !p.onHost && (err != nil || cwd != p.workDir) {
		attr.Dir = p.startDir
	}
	return attr
}
