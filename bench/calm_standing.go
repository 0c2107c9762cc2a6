package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"serviced/internal/pki"
)

// standing is what ZooKeeper holds that an alarm would change for good.
type standing struct {
	// sessions are those that own a node: each agent's and the master's.
	sessions map[int64]bool
	// work has the version of each host's.
	work map[string]int32
}

func (s standing) since(before standing) (sessionsEnded, workChanges int) {
	for id := range before.sessions {
		if !s.sessions[id] {
			sessionsEnded++
		}
	}
	for host, was := range before.work {
		if version, kept := s.work[host]; kept {
			workChanges += int(version - was)
		} else {
			workChanges++
		}
	}
	return sessionsEnded, workChanges
}

// readStanding asks ZooKeeper itself, with the password that the lab's master has.
func (l *lab) readStanding(ctx context.Context) (standing, error) {
	s := standing{sessions: map[int64]bool{}, work: map[string]int32{}}
	var master struct{ Cluster struct{ Key pki.Key } }
	data, err := os.ReadFile(l.scratch.Path(l.near.name, "master.json"))
	if err == nil {
		err = json.Unmarshal(data, &master)
	}
	if err != nil {
		return s, fmt.Errorf("read the cluster key: %w", err)
	}
	conn, _, err := zk.Connect(l.ensemble.Addrs(), 30*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)),
		zk.WithDialer(func(network, address string, _ time.Duration) (net.Conn, error) {
			return l.network.DialContext(ctx, network, address)
		}))
	if err != nil {
		return s, err
	}
	defer conn.Close()
	if err := conn.AddAuth("digest", []byte("master:"+master.Cluster.Key.Password("master"))); err != nil {
		return s, fmt.Errorf("log in to ZooKeeper: %w", err)
	}
	return s, s.gather(conn, "/serviced")
}

func (s standing) gather(conn *zk.Conn, node string) error {
	children, stat, err := conn.Children(node)
	if errors.Is(err, zk.ErrNoNode) { // it has just gone
		return nil
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", node, err)
	}
	if stat.EphemeralOwner != 0 {
		s.sessions[stat.EphemeralOwner] = true
	}
	if host, isWork := strings.CutPrefix(node, "/serviced/work/"); isWork {
		s.work[host] = stat.Version
	}
	for _, child := range children {
		if err := s.gather(conn, node+"/"+child); err != nil {
			return err
		}
	}
	return nil
}
