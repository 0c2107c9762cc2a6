package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"
)

const (
	beatEvery = 5 * time.Millisecond
	beatPort  = 9002
)

// beat writes to a volume without rest, and tells whoever connects the longest gap since the last such call, in seconds.
func beat(ctx context.Context, volume string) error {
	file, err := os.Create(filepath.Join(volume, "heartbeat"))
	if err != nil {
		return err
	}
	defer file.Close()
	callers, failed := make(chan net.Conn), make(chan error)
	answered := make(chan struct{})
	go func() { failed <- serveTCP(beatPort, func(conn net.Conn) { callers <- conn; <-answered }) }()
	var longest time.Duration
	for last := time.Now(); ; {
		var caller net.Conn
		select {
		case <-time.After(beatEvery):
		case caller = <-callers:
		case err := <-failed:
			return err
		case <-ctx.Done():
			return nil
		}
		if _, err := file.WriteAt(fmt.Append(nil, last.UnixNano()), 0); err != nil {
			return err
		}
		now := time.Now()
		if longest, last = max(longest, now.Sub(last)), now; caller != nil {
			fmt.Fprintln(caller, longest.Seconds())
			longest = 0
			answered <- struct{}{}
		}
	}
}

func (h *host) longestGap(ctx context.Context, ip string) (seconds float64, err error) {
	conn, err := h.network.DialContext(ctx, "tcp", net.JoinHostPort(ip, fmt.Sprint(beatPort)))
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	deadlineErr := conn.SetDeadline(time.Now().Add(time.Minute))
	_, err = fmt.Fscanln(conn, &seconds)
	return seconds, errors.Join(deadlineErr, err)
}
