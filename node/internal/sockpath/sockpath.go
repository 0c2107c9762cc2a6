// Package sockpath reaches unix sockets whose paths are longer than the kernel takes.
package sockpath

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// Max is the length that every system allows.
const Max = 100

// With calls use with a path to a socket that is short enough, and which may lead nowhere afterwards.
func With[T any](path string, use func(ctx context.Context, network, address string) (T, error)) (none T, err error) {
	if len(path) > Max {
		short, release, err := shorten(filepath.Dir(path))
		if err != nil {
			return none, err
		}
		defer release()
		path = filepath.Join(short, filepath.Base(path))
	}
	return use(context.Background(), "unix", path)
}

// Listen replaces any socket that an earlier process left at path. It leaves its own for the removal of the directory,
// since by the time that it is closed the path may name another's.
func Listen(path string) (net.Listener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := With(path, func(_ context.Context, network, address string) (*net.UnixListener, error) {
		return net.ListenUnix(network, &net.UnixAddr{Net: network, Name: address})
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	return listener, nil
}

// Dial connects to the socket at path.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	return With(path, func(_ context.Context, network, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	})
}

// shorten gives a directory a short name, until release is called.
func shorten(path string) (short string, release func(), err error) {
	dir, err := os.Open(path)
	if err != nil {
		return "", nil, err
	}
	short = fmt.Sprintf("/proc/self/fd/%d", dir.Fd())
	if _, err := os.Stat(short); err == nil {
		return short, func() { _ = dir.Close() }, nil
	}
	_ = dir.Close()
	return link(path)
}

// link is for systems with no /proc. Their TMPDIR may itself be too long.
func link(path string) (short string, release func(), err error) {
	temp, err := os.MkdirTemp("/tmp", "serviced-")
	if err == nil {
		short, release = filepath.Join(temp, "d"), func() { _ = os.RemoveAll(temp) }
		if err = os.Symlink(path, short); err == nil {
			return short, release, nil
		}
		release()
	}
	return "", nil, fmt.Errorf("%s is too long a path for a socket, so choose a shorter --data-dir: %w", path, err)
}
