package testbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
)

// A Namespace is a network namespace. It has no name, so the kernel removes it
// and its links once nothing uses it. A nil one is the machine's own network.
type Namespace struct {
	file *os.File
}

// NewNamespace makes a namespace that has nothing but loopback.
func NewNamespace() (*Namespace, error) {
	if os.Geteuid() != 0 {
		return nil, fmt.Errorf("network namespaces, which need root, are %w", ErrUnavailable)
	}
	file, err := unshareNetwork()
	if err != nil {
		return nil, err
	}
	ns := &Namespace{file}
	if err := ns.IP("link set lo up"); err != nil {
		return nil, errors.Join(err, ns.Close())
	}
	return ns, nil
}

// NamespaceOf is the network of a process, such as a container's first.
func NamespaceOf(pid int) (*Namespace, error) {
	file, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return nil, err
	}
	return &Namespace{file}, nil
}

// Path names the namespace to programs such as ip and nsenter.
func (ns *Namespace) Path() string {
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), ns.file.Fd())
}

// IP runs commands of iproute2, such as "link set lo up", in the namespace.
func (ns *Namespace) IP(commands ...string) error {
	ip, err := Program("ip", "iproute2")
	if err != nil {
		return err
	}
	cmd := exec.Command(ip, "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	return Run(ns, cmd)
}

// DialContext connects from inside the namespace. The host must be an IP address.
func (ns *Namespace) DialContext(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = ns.Do(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Listen listens inside the namespace, so that a test can serve what runs there.
func (ns *Namespace) Listen(network, address string) (listener net.Listener, err error) {
	err = ns.Do(func() (err error) {
		listener, err = net.Listen(network, address)
		return err
	})
	return listener, err
}

// Close lets go of the namespace.
func (ns *Namespace) Close() error { return ns.file.Close() }
