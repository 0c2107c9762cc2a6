package embedded

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"serviced/coordinator"
)

const (
	fileName = "coordinator.db"
	// format is the version of the file's layout.
	format   = 1
	lockWait = 200 * time.Millisecond

	metaBucket  = "meta"
	formatKey   = "format"
	serialKey   = "serial"
	nodesBucket = "nodes" // persistent nodes by path
)

// store is the tree's file.
type store struct{ db *bolt.DB }

// content is what a file holds, with the root added.
type content struct {
	nodes  map[string]*node
	serial int64
}

func openStore(dir string) (*store, content, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, content{}, err
	}
	s := &store{}
	var c content
	err := survive(func() (err error) {
		if s.db, err = openFile(filepath.Join(dir, fileName)); err == nil {
			c, err = s.load()
		}
		return err
	})
	if err == nil {
		err = errors.Join(syncDir(dir), syncDir(filepath.Dir(dir)))
	}
	if err != nil && s.db != nil {
		err = errors.Join(err, s.close())
	}
	return s, c, err
}

func openFile(file string) (*bolt.DB, error) {
	db, err := bolt.Open(file, 0o600, &bolt.Options{Timeout: lockWait, FreelistType: bolt.FreelistMapType})
	if _, fromSystem := errors.AsType[syscall.Errno](err); err == nil || fromSystem {
		return db, err
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, errors.New("it is in use: stop the other serviced, or choose another data directory")
	}
	return nil, damaged(err)
}

// survive turns the panics and memory faults with which bbolt meets a damaged file into an error.
func survive(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(cause)
		}
	}()
	return read()
}

func damaged(cause any) error {
	return fmt.Errorf("%s is damaged (%v): restore it from a backup", fileName, cause)
}

// syncDir makes a directory's new entries durable. One that we may not read is not one that we made.
func syncDir(dir string) error {
	f, err := os.Open(filepath.Clean(dir))
	if errors.Is(err, os.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func (s *store) close() error { return s.db.Close() }

func (s *store) load() (content, error) {
	c := content{nodes: map[string]*node{"/": {}}}
	blank := false
	err := s.db.View(func(tx *bolt.Tx) error {
		first, _ := tx.Cursor().First()
		if blank = first == nil; blank {
			return nil
		}
		return c.read(tx)
	})
	if err == nil && blank {
		err = s.db.Update(initialize)
	}
	return c, err
}

func initialize(tx *bolt.Tx) error {
	meta, err := tx.CreateBucket([]byte(metaBucket))
	if err != nil {
		return err
	}
	_, err = tx.CreateBucket([]byte(nodesBucket))
	return errors.Join(err, putNumber(meta, formatKey, format), putNumber(meta, serialKey, 0))
}

func (c *content) read(tx *bolt.Tx) error {
	found, err := number(tx, formatKey)
	if err != nil {
		return err
	}
	if found > format {
		return fmt.Errorf("%s has format %d, and this serviced reads up to format %d: run a newer serviced", fileName, found, format)
	}
	if c.serial, err = number(tx, serialKey); err != nil {
		return err
	}
	nodes := tx.Bucket([]byte(nodesBucket))
	if nodes == nil {
		return damaged("it has no nodes")
	}
	// Keys come in order, so a parent precedes its children.
	return nodes.ForEach(func(key, record []byte) error {
		at := string(key)
		n, ok := decode(at, record)
		parent := c.nodes[path.Dir(at)]
		if !ok || parent == nil {
			return damaged(fmt.Sprintf("at the node %q", at))
		}
		parent.children++
		c.nodes[at] = n
		return nil
	})
}

func number(tx *bolt.Tx, key string) (int64, error) {
	if meta := tx.Bucket([]byte(metaBucket)); meta != nil {
		if n, err := strconv.ParseInt(string(meta.Get([]byte(key))), 10, 64); err == nil {
			return n, nil
		}
	}
	return 0, damaged("it has no " + key + " number")
}

func putNumber(meta *bolt.Bucket, key string, n int64) error {
	return meta.Put([]byte(key), strconv.AppendInt(nil, n, 10))
}

// save makes a draft durable. Even an ephemeral node's creation saves the serial, so that Created never repeats.
func (s *store) save(d *draft, serial int64) error {
	if len(d.changes) == 0 {
		return nil
	}
	paths := make([]string, len(d.changes))
	for i, c := range d.changes {
		paths[i] = c.path
	}
	slices.Sort(paths) // bbolt inserts fastest in order
	err := s.db.Update(func(tx *bolt.Tx) error {
		nodes := tx.Bucket([]byte(nodesBucket))
		for _, at := range slices.Compact(paths) {
			if err := putNode(nodes, at, d.nodes[at]); err != nil {
				return err
			}
		}
		return putNumber(tx.Bucket([]byte(metaBucket)), serialKey, serial)
	})
	if err == nil {
		return nil
	}
	outcome := coordinator.ErrUncertain
	if s.isBefore(serial) {
		outcome = coordinator.ErrUnavailable
	}
	return fmt.Errorf("%w: cannot write %s: %w", outcome, s.db.Path(), err)
}

func putNode(nodes *bolt.Bucket, at string, n *node) error {
	if n == nil || n.owner != nil {
		return nodes.Delete([]byte(at))
	}
	return nodes.Put([]byte(at), encode(at, n))
}

// isBefore reports whether the file surely lacks the commit with this serial, as it does when the disk was full.
func (s *store) isBefore(serial int64) bool {
	var saved int64
	err := s.db.View(func(tx *bolt.Tx) (err error) {
		saved, err = number(tx, serialKey)
		return err
	})
	return err == nil && saved < serial
}
