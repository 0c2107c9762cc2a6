package imports

import (
	"fmt"
	"net"
	"sync"
	"syscall"

	"serviced/internal/route"
	"serviced/node/internal/mesh"
)

const (
	// spareFiles are kept for the supervisor, which must still read its lease and run its checks.
	spareFiles = 128
	// filesPerLink are two sockets, and a pipe each way while splicing.
	filesPerLink = 6
)

// link is a client's connection. It has no server until one has been reached.
type link struct {
	client, server net.Conn
	peer           string
}

// links are the connections that are up.
type links struct {
	limit int

	mu    sync.Mutex
	all   map[*link]struct{}
	peers map[string]route.Peer
}

func newLinks() *links {
	files := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)
	return &links{limit: max(int(min(files.Cur, 1<<30))-spareFiles, spareFiles) / filesPerLink, all: map[*link]struct{}{}}
}

func (s *links) add(client net.Conn) (*link, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.all) >= s.limit {
		return nil, fmt.Errorf("the instance has %d connections, which is all that its limit on open files allows", s.limit)
	}
	l := &link{client: client}
	s.all[l] = struct{}{}
	return l, nil
}

// connected closes the link if its peer was dropped during the dial.
func (s *links) connected(l *link, server net.Conn, peer string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.server, l.peer = server, peer
	s.check(l)
}

func (s *links) remove(l *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.all, l)
}

// keepOnly closes the connections to any other peer, now and later.
func (s *links) keepOnly(peers map[string]route.Peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers = peers
	for l := range s.all {
		s.check(l)
	}
}

func (s *links) closeAll() { s.keepOnly(nil) }

func (s *links) check(l *link) {
	if _, listed := s.peers[l.peer]; listed || l.server == nil {
		return
	}
	mesh.Cut(l.client)
	mesh.Cut(l.server)
	l.server = nil
}
