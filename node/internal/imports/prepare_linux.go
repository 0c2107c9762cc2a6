package imports

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// outcomeVariable takes the rule's error, or nothing, across the exec.
const outcomeVariable = "SERVICED_NAMES_OUTCOME"

// Prepare must come first in a supervisor, which it may start over. In a container that has NET_ADMIN, the first
// process adds the rule for names, and then any process gives up that right for itself and all that it starts.
// A privileged container keeps it. Outside a container nothing is touched.
func Prepare() (*Redirect, error) {
	outcome, startedOver := os.LookupEnv(outcomeVariable)
	if err := os.Unsetenv(outcomeVariable); err != nil {
		return nil, err
	}
	// What an engine starts has no parent that it can see.
	if os.Getppid() != 0 || !permitted(unix.CAP_NET_ADMIN) {
		switch {
		case !startedOver:
			return &Redirect{errors.New("the container was not given NET_ADMIN")}, nil
		case outcome != "":
			return &Redirect{errors.New(outcome)}, nil
		}
		return &Redirect{}, nil
	}
	if startedOver {
		return nil, fmt.Errorf("cannot give up NET_ADMIN while %s is set", outcomeVariable)
	}
	redirect := &Redirect{}
	if os.Getpid() == 1 {
		redirect.err = addRule()
	}
	if permitted(unix.CAP_SYS_ADMIN) {
		return redirect, nil
	}
	err := dropNetAdmin(syscall.AllThreadsSyscall)
	if errors.Is(err, syscall.ENOTSUP) {
		err = startOver(redirect)
	}
	if err != nil {
		return nil, fmt.Errorf("give up NET_ADMIN: %w", err)
	}
	return redirect, nil
}

// permitted reports whether root may have a capability here.
func permitted(capability uintptr) bool {
	held, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, capability, 0, 0, 0)
	return err == nil && held == 1
}

// dropNetAdmin acts on the threads that call reaches. Each has capabilities of its own.
func dropNetAdmin(call func(trap, a1, a2, a3 uintptr) (uintptr, uintptr, syscall.Errno)) error {
	header, sets := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, new([2]unix.CapUserData)
	var pinned runtime.Pinner // call takes their addresses as numbers
	pinned.Pin(header)
	pinned.Pin(sets)
	defer pinned.Unpin()
	if err := unix.Capget(header, &sets[0]); err != nil {
		return err
	}
	const netAdmin = 1 << unix.CAP_NET_ADMIN
	sets[0].Effective &^= netAdmin
	sets[0].Permitted &^= netAdmin
	sets[0].Inheritable &^= netAdmin
	if _, _, errno := call(unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, unix.CAP_NET_ADMIN, 0); errno != 0 {
		return errno
	}
	if _, _, errno := call(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(sets)), 0); errno != 0 { //nolint:gosec // pinned above
		return errno
	}
	return nil
}

// startOver is for builds with cgo, where no call reaches all threads. An exec leaves only the one that made it.
func startOver(redirect *Redirect) error {
	line, err := os.ReadFile("/proc/self/cmdline") // unlike os.Args, this has any loader that runs us
	if err != nil {
		return err
	}
	argv := strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
	outcome := outcomeVariable + "="
	if redirect.err != nil {
		outcome += redirect.err.Error()
	}
	runtime.LockOSThread()
	if err := dropNetAdmin(syscall.RawSyscall); err != nil {
		return err
	}
	return syscall.Exec(argv[0], argv, append(os.Environ(), outcome))
}
