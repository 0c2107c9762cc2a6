package dao

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"
	bolt "go.etcd.io/bbolt"

	"serviced/coordinator"
)

const (
	copyBucket = "nodes"
	// aboutKey holds a copyLabel. Every other key is a node's path.
	aboutKey = "about"
	// A value is a checksum of its key and the rest, the node's version, and its data, compressed.
	sumBytes, versionBytes = 4, 4
	// mappedBytes is mere address space. Each time bbolt outgrows its mapping, it copies all that is being saved.
	mappedBytes = 256 << 20
	// growthBytes is how much the file grows at a time.
	growthBytes = 1 << 20
)

var errDamagedCopy = errors.New("it is damaged")

// copyLabel describes a master's copy of the state.
type copyLabel struct {
	ClusterID string
	Position
	TakenAt time.Time
}

// copyFile holds the coordinator's lasting nodes as they were at one moment.
type copyFile struct {
	path string
	db   *bolt.DB // nil until it is used
}

// use opens the file if need be, and turns the panics with which bbolt meets a damaged one into an error.
func (f *copyFile) use(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamagedCopy, cause)
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", f.path, err)
		}
	}()
	if f.db == nil {
		options := &bolt.Options{Timeout: time.Second, FreelistType: bolt.FreelistMapType, InitialMmapSize: mappedBytes}
		if f.db, err = bolt.Open(f.path, 0o600, options); err != nil {
			return err
		}
		f.db.AllocSize = growthBytes
	}
	err = do()
	shedPages(f.db)
	return err
}

func (f *copyFile) close() {
	if f.db != nil {
		_ = f.db.Close() // every change is on disk already
		f.db = nil
	}
}

// each gives the nodes whose paths have a prefix.
func (f *copyFile) each(prefix string, visit func(path string, node coordinator.Node)) error {
	if _, err := os.Stat(f.path); f.db == nil && errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return f.use(func() error {
		return f.db.View(func(tx *bolt.Tx) error {
			bucket := tx.Bucket([]byte(copyBucket))
			if bucket == nil {
				return nil
			}
			cursor := bucket.Cursor()
			for key, value := cursor.Seek([]byte(prefix)); key != nil && bytes.HasPrefix(key, []byte(prefix)); key, value = cursor.Next() {
				node, ok := unpackCopied(key, value)
				if !ok {
					return fmt.Errorf("%w at %s", errDamagedCopy, key)
				}
				visit(string(key), node)
			}
			return nil
		})
	})
}

// load gives what it says of itself, which is nil if there is no copy, and the nodes whose paths have a prefix.
func (f *copyFile) load(prefix string) (about *copyLabel, nodes map[string]coordinator.Node, err error) {
	nodes = map[string]coordinator.Node{}
	keep := func(path string, node coordinator.Node) { nodes[path] = node }
	if err := errors.Join(f.each(aboutKey, keep), f.each(prefix, keep)); err != nil || len(nodes) == 0 {
		return nil, nil, err
	}
	about, err = decode[copyLabel](nodes[aboutKey].Data)
	delete(nodes, aboutKey)
	return about, nodes, err
}

// save makes changes in one durable step. A nil node is deleted.
func (f *copyFile) save(about copyLabel, changes map[string]*coordinator.Node) error {
	return f.use(func() error {
		return f.db.Update(func(tx *bolt.Tx) error {
			bucket, err := tx.CreateBucketIfNotExists([]byte(copyBucket))
			if err != nil {
				return err
			}
			writer := copyWriter{bucket: bucket}
			for _, path := range slices.Sorted(maps.Keys(changes)) { // bbolt inserts fastest in order
				if err := writer.put([]byte(path), changes[path]); err != nil {
					return err
				}
			}
			return writer.put([]byte(aboutKey), &coordinator.Node{Data: encode(about)})
		})
	})
}

type copyWriter struct {
	bucket  *bolt.Bucket
	scratch []byte
}

func (w *copyWriter) put(key []byte, node *coordinator.Node) error {
	if node == nil {
		return w.bucket.Delete(key)
	}
	w.scratch = s2.Encode(w.scratch[:cap(w.scratch)], node.Data)
	value := make([]byte, sumBytes, sumBytes+versionBytes+len(w.scratch))
	value = append(binary.BigEndian.AppendUint32(value, uint32(node.Version)), w.scratch...)
	binary.BigEndian.PutUint32(value, copiedSum(key, value))
	if bytes.Equal(w.bucket.Get(key), value) {
		return nil
	}
	return w.bucket.Put(key, value)
}

func unpackCopied(key, value []byte) (node coordinator.Node, ok bool) {
	if len(value) < sumBytes+versionBytes || binary.BigEndian.Uint32(value) != copiedSum(key, value) {
		return node, false
	}
	data, err := s2.Decode(nil, value[sumBytes+versionBytes:])
	return coordinator.Node{Version: int32(binary.BigEndian.Uint32(value[sumBytes:])), Data: data}, err == nil
}

func copiedSum(key, value []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value[sumBytes:])
}

// below gives the rest of a path that lies under a dir.
func below(dir, path string) (rest string, ok bool) { return strings.CutPrefix(path, dir+"/") }
