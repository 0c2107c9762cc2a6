package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/terminal"
	"serviced/node/internal/imports"
	"serviced/node/internal/instance"
)

const (
	// hangUpGrace is how long a command whose operator has gone has between SIGHUP and SIGKILL.
	hangUpGrace = 2 * time.Second
	// killPatience bounds the wait for processes that cannot be killed.
	killPatience = 5 * time.Second
)

// errand is one operator's command. It runs under a process of ours because an engine can
// neither end what it has executed in a container, nor notice that the agent has died.
type errand struct {
	instance.Errand
	agent terminal.Conn
	flow  *terminal.Flow
	tasks *tasks
	names *imports.Redirect
	// imports is nil beside an instance, whose own supervisor serves them.
	imports *imports.Proxy
	// reaping keeps a child's number from being reused between finding and signalling it.
	reaping sync.Mutex
}

// serveErrand runs the errand that arrives on standard input.
func serveErrand(names *imports.Redirect) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	in, inErr := hide(os.Stdin)
	out, outErr := hide(os.Stdout)
	if err := errors.Join(inErr, outErr, adoptOrphans()); err != nil {
		return err
	}
	e := &errand{agent: terminal.NewPipe(in, out, terminal.MaxOrder, stop), tasks: newTasks(), names: names}
	first, err := e.agent.Receive()
	if err == nil {
		err = json.Unmarshal(first.Payload, &e.Errand) // a newer agent may say more than we know
	}
	if err != nil || e.Plan == nil {
		return errors.Join(errors.New("this is for agents, which say on standard input what to run"), err)
	}
	e.flow = terminal.NewFlow(e.agent)
	go func() {
		<-e.flow.Broken()
		stop()
	}()
	e.reap()

	code, err := e.run(ctx)
	if e.Scratch != "" {
		_ = e.Scratch.Remove() // the agent tries again, and reports a failure
	}
	last := terminal.Encode(terminal.Exit, code)
	switch {
	case domain.KindOf(e.flow.Err()) == domain.Invalid:
		last = terminal.Failed(e.flow.Err())
	case ctx.Err() != nil:
		return nil
	case err != nil:
		last = terminal.Failed(err)
	}
	if e.agent.Send(last) == nil {
		// An engine drops the output that it has not passed on soon after an exit.
		<-ctx.Done()
	}
	return nil
}

// hide moves a standard stream to where no child inherits it, and puts /dev/null in its place.
func hide(stream *os.File) (*os.File, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	fd, err := unix.FcntlInt(stream.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), stream.Name()), unix.Dup2(int(null.Fd()), int(stream.Fd()))
}

// reap collects every dead child from now on.
func (e *errand) reap() {
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	go func() {
		for range exits {
			e.reaping.Lock()
			for {
				var status syscall.WaitStatus
				pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
				if pid > 0 {
					e.tasks.reaped(pid, status)
				} else if !errors.Is(err, syscall.EINTR) {
					break
				}
			}
			e.reaping.Unlock()
		}
	}()
}

func (e *errand) run(ctx context.Context) (int, error) {
	group := 0
	defer func() {
		// In an instance's container, what a command leaves on purpose ends with the instance.
		if e.Fresh || e.Plan.Runtime == domain.RuntimeProcess || ctx.Err() != nil {
			e.endAll(group)
		}
		if e.imports != nil {
			e.imports.Close()
		}
	}()
	if e.Fresh {
		if err := e.furnish(ctx); err != nil {
			return 0, err
		}
	} else if e.Quiet != "" {
		if err := e.keepQuiet(ctx, e.Quiet); err != nil {
			return 0, err
		}
	}
	p, err := errandProgram(e.Plan, e.Task)
	if err != nil {
		return 0, err
	}
	if p.path, err = findProgram(p.argv[0], p.startDir, p.env); err != nil {
		if _, err := os.Stat(p.argv[0]); err == nil && strings.Contains(p.argv[0], "/") {
			return e.refuse(126, "%q is not executable", p.argv[0]), nil
		}
		return e.refuse(127, "the program %q is not found", p.argv[0]), nil
	}
	streams, err := openStreams(e.Task.Terminal, p.credential)
	if err != nil {
		return 0, fmt.Errorf("open the command's streams: %w", err)
	}
	attr := p.attributes(os.Stdout, os.Stderr)
	streams.connect(attr)
	group, exit, err := e.tasks.start(func() (int, error) { return syscall.ForkExec(p.path, p.argv, attr) })
	streams.closeTheirs()
	if err != nil {
		return e.refuse(126, "cannot execute %s: %v", p.path, err), nil
	}
	_ = e.agent.Send(terminal.Frame{Kind: terminal.Started}) // an agent that has gone ends ctx
	go streams.feed(e.flow)
	drain := streams.copyOutput(e.flow)
	select {
	case status := <-exit:
		drain()
		return exitCode(status), nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// refuse answers as a shell does for a program that it cannot run.
func (e *errand) refuse(code int, format string, args ...any) int {
	terminal.Notify(e.agent, "serviced: "+fmt.Sprintf(format, args...))
	return code
}

// furnish does what comes before an instance's command: it writes the files, serves the imports, and waits for the prereqs.
func (e *errand) furnish(ctx context.Context) error {
	plan := *e.Plan
	plan.Command, plan.Argv = "", os.Args[:1] // the service's own command need not work
	if err := e.keepQuiet(ctx, e.Dir()); err != nil {
		return err
	}
	e.tasks.gate.RLock()
	p, err := prepare(&plan, &output{})
	e.tasks.gate.RUnlock()
	if err != nil {
		return err
	}
	e.imports = startImports(&plan, imports.Config{Dir: e.Dir(), Names: e.names, Note: e.notes(ctx), Changed: func() {}, Shell: true})
	s := &supervisor{program: p, tasks: e.tasks, quoter: instance.NewQuoter(plan.Secrets)}
	said := map[string]bool{}
	for i := 0; i < len(plan.Prereqs) && ctx.Err() == nil; {
		prereq := plan.Prereqs[i]
		waiting := fmt.Sprintf("waiting for the prereq %q", prereq.Name)
		slow := time.AfterFunc(hangUpGrace, func() { terminal.Notify(e.agent, waiting) })
		o := s.perform(ctx, task{argv: script(prereq.Script)})
		if slow.Stop(); o.ok() {
			i++
			continue
		}
		if !said[waiting+o.what] {
			said[waiting+o.what] = true
			terminal.Notify(e.agent, waiting+": "+o.String())
		}
		i = 0
		await.Pause(ctx, prereqRetry)
	}
	return ctx.Err()
}

// notes returns a way to tell the operator something, unless the way there is backed up.
func (e *errand) notes(ctx context.Context) func(string) {
	out := &output{notes: make(chan string, 16)}
	go func() {
		for {
			select {
			case text := <-out.notes:
				terminal.Notify(e.agent, "serviced: "+text)
			case <-ctx.Done():
				return
			}
		}
	}()
	return out.note
}

// endAll hangs up on the command's process group and on every orphan, and kills whatever stays.
func (e *errand) endAll(group int) {
	groupLeft := group > 0
	signalAll := func(signal syscall.Signal) (left bool) {
		e.reaping.Lock()
		defer e.reaping.Unlock()
		groupLeft = groupLeft && syscall.Kill(-group, signal) == nil // once empty, its number may be anyone's
		for _, pid := range children() {
			if found, err := syscall.Getpgid(pid); err != nil || found != group {
				_ = syscall.Kill(pid, signal)
			}
			left = true
		}
		return left || groupLeft
	}
	signalAll(syscall.SIGHUP)
	for began := time.Now(); time.Since(began) < hangUpGrace && signalAll(0); {
		time.Sleep(sweepInterval)
	}
	for began := time.Now(); time.Since(began) < killPatience && signalAll(syscall.SIGKILL); {
		time.Sleep(sweepInterval)
	}
}
