package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/go-zookeeper/zk"

	"serviced/internal/simhost"
)

// audit counts the placements in ZooKeeper with a client of its own, which shares no code with the product.
// Each host's node must be closed to it until it shows that host's password.
func audit(servers []string, hosts []*simhost.Host, total int) error {
	conn, _, err := zk.Connect(servers, 30*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return err
	}
	defer conn.Close()
	type slot struct {
		Service string
		Index   int
	}
	slots, count := map[slot]bool{}, 0
	for _, host := range hosts {
		path := "/serviced/work/" + host.HostID
		if _, _, err := conn.Get(path); !errors.Is(err, zk.ErrNoAuth) {
			return errors.Join(fmt.Errorf("%s is not closed to other hosts", path), err)
		}
		if err := conn.AddAuth("digest", []byte("host-"+host.HostID+":"+host.Password)); err != nil {
			return err
		}
		data, _, err := conn.Get(path)
		if err != nil {
			return fmt.Errorf("read %s as its host: %w", path, err)
		}
		var work struct{ Assignments []slot }
		if err := json.Unmarshal(data, &work); err != nil {
			return fmt.Errorf("read %s: %w", path, err)
		}
		for _, assigned := range work.Assignments {
			slots[assigned] = true
			count++
		}
	}
	if count != total || len(slots) != count {
		return fmt.Errorf("ZooKeeper holds %d placements of %d different instances, not %d", count, len(slots), total)
	}
	return nil
}
