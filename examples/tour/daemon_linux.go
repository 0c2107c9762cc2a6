package main

import "syscall"

// daemonAttributes keeps Ctrl-C from the daemon, which is told once and in good
// order. If the tour is killed outright, the kernel tells it instead.
func daemonAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
