//go:build !linux

package main

import "syscall"

// daemonAttributes keeps Ctrl-C from the daemon, which is told once and in good order.
func daemonAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
