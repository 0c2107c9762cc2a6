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
	"time"

	"github.com/go-zookeeper/zk"

	"serviced/internal/pki"
)

// standing is what ZooKeeper holds that an alarm would change for good.
type standing struct {
	// sessions has a name for each agent's and the master's, which no later session has.
	sessions map[string]bool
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
	s := standing{sessions: map[string]bool{}, work: map[string]int32{}}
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
	return s, errors.Join(
		// Only a host may read the node of its session, but the name will do.
		eachChild(conn, "/serviced/alive", func(_ string, _ *zk.Stat, sessions []string) {
			for _, name := range sessions {
				s.sessions[name] = true
			}
		}),
		eachChild(conn, "/serviced/live-masters", func(_ string, stat *zk.Stat, _ []string) { s.sessions[fmt.Sprint(stat.EphemeralOwner)] = true }),
		eachChild(conn, "/serviced/work", func(host string, stat *zk.Stat, _ []string) { s.work[host] = stat.Version }))
}

func eachChild(conn *zk.Conn, dir string, visit func(name string, stat *zk.Stat, children []string)) error {
	names, _, err := conn.Children(dir)
	if err != nil {
		return fmt.Errorf("list %s: %w", dir, err)
	}
	for _, name := range names {
		switch children, stat, err := conn.Children(dir + "/" + name); {
		case err == nil:
			visit(name, stat, children)
		case !errors.Is(err, zk.ErrNoNode): // it may just have gone
			return fmt.Errorf("read %s/%s: %w", dir, name, err)
		}
	}
	return nil
}
