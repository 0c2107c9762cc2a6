package imports

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"

	"serviced/internal/route"
)

// Names stand for addresses in 240.240.0.0/16, which is reserved and so in no real network.
const (
	rangeByte = 240
	// Addresses that end in 0 or 255 are left out, since some programs refuse them.
	perSubnet = 254
	rangeSize = 256 * perSubnet
)

// book gives each name an address for good, since a program may remember one for as long as it runs.
type book struct {
	mu        sync.Mutex
	addresses map[string]netip.Addr
	names     map[netip.Addr]string
}

func newBook() *book {
	return &book{addresses: map[string]netip.Addr{}, names: map[netip.Addr]string{}}
}

// address begins at a hash of the name, so that the next supervisor is likely to choose the same.
func (b *book) address(name string) (netip.Addr, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if addr, known := b.addresses[name]; known {
		return addr, nil
	}
	if len(b.names) == rangeSize {
		return netip.Addr{}, fmt.Errorf("no address is left for %s; restart the instance", name)
	}
	for n := crc32.ChecksumIEEE([]byte(name)) % rangeSize; ; n = (n + 1) % rangeSize {
		addr := netip.AddrFrom4([4]byte{rangeByte, rangeByte, byte(n / perSubnet), byte(n%perSubnet + 1)})
		if b.names[addr] == "" {
			b.addresses[name], b.names[addr] = addr, name
			return addr, nil
		}
	}
}

func (b *book) name(addr netip.Addr) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.names[addr]
}

// names keeps a container's host names in its hosts file.
type names struct {
	path string
	// unusable is why nothing is redirected, if that is so.
	unusable error
	book     *book
	ownIP    func() netip.Addr

	// These say what was last published, and how that left the file.
	wiring *route.Wiring
	file   os.FileInfo
	err    error
}

func newNames(path string, unusable error) *names {
	return &names{path: path, unusable: unusable, book: newBook(), ownIP: sync.OnceValue(ownIP)}
}

// publish does nothing unless the wiring or the file has changed, or it failed before. It calls listen before any name can be resolved.
func (n *names) publish(wiring *route.Wiring, listen func() error) error {
	info, err := os.Stat(n.path)
	if err == nil && wiring == n.wiring && unchanged(n.file, info) && n.err == nil {
		return nil
	}
	var entries []hostEntry
	for _, name := range wiring.Own {
		entries = append(entries, hostEntry{name, n.ownIP()})
	}
	others, err := n.others(wiring, listen)
	entries = append(entries, others...)
	if writeErr := updateHosts(n.path, entries); len(entries) > 0 {
		err = cmp.Or(err, writeErr)
	}
	// The stat is from before the write, so the file is read once more, and no change by another is missed.
	n.wiring, n.file, n.err = wiring, info, err
	return err
}

// others has no entry that would lead nowhere, or out of the container.
func (n *names) others(wiring *route.Wiring, listen func() error) (entries []hostEntry, err error) {
	if len(wiring.Names) == 0 {
		return nil, nil
	}
	if n.unusable != nil {
		return nil, n.unusable
	}
	if err := listen(); err != nil {
		return nil, fmt.Errorf("listen on %s: %w", redirectTarget, err)
	}
	for _, name := range wiring.Names {
		if !validName(name.Name) || slices.Contains(wiring.Own, name.Name) {
			continue
		}
		if addr, full := n.book.address(name.Name); full == nil {
			entries = append(entries, hostEntry{name.Name, addr})
		} else {
			err = full
		}
	}
	return entries, err
}

// destination is where a client that was redirected meant to go.
func (n *names) destination(client *net.TCPConn) (destination, error) {
	asked, err := originalDestination(client)
	if err != nil {
		return destination{}, fmt.Errorf("cannot tell where a connection to %s was meant to go: %w", redirectTarget, err)
	}
	name := n.book.name(asked.Addr())
	if name == "" {
		return destination{}, errors.New("cannot connect to " + asked.String() + ": no host name stands for that address")
	}
	return destination{name: name, port: asked.Port()}, nil
}

// ownIP is the container's address, or loopback if it has none.
func ownIP() netip.Addr {
	addrs, _ := net.InterfaceAddrs()
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil && prefix.Addr().Is4() && !prefix.Addr().IsLoopback() {
			return prefix.Addr()
		}
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}
