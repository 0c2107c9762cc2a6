package dao

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"serviced/coordinator"
)

// Move copies a cluster that no master is using to another coordinator. It leaves the source as it is.
// It may be repeated, and then replaces the earlier copy, unless the cluster has been at work on that.
func Move(ctx context.Context, from, to coordinator.Backend, cluster Cluster, now time.Time) error {
	source, err := connectMaster(ctx, from, cluster)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := connectMaster(ctx, to, cluster)
	if err != nil {
		return err
	}
	defer target.Close()
	record, _, err := readCluster(ctx, source)
	if err != nil {
		return err
	}
	// Versions start again in the copy, so it needs a new epoch.
	record.Epoch = max(now.UnixMilli(), record.Epoch+1)
	m := mover{cluster: cluster, source: source, target: target, epoch: record.Epoch}
	if used, err := m.targetUsed(ctx); err != nil || used {
		return err
	}
	if err := m.clearTarget(ctx); err != nil {
		return err
	}
	if err := m.copyTree(ctx, rootDir); err != nil {
		return err
	}
	// The copy counts only once it has this record.
	return m.put(ctx, clusterPath, encode(record))
}

type mover struct {
	cluster        Cluster
	source, target coordinator.Session
	epoch          int64
}

// targetUsed reports whether a user or a leader has written to the target, which is then ahead of the source.
func (m mover) targetUsed(ctx context.Context) (bool, error) {
	if _, _, err := readCluster(ctx, m.target); errors.Is(err, errEmpty) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	position, err := readCounters(ctx, m.target)
	return position != Position{}, err
}

// clearTarget removes an earlier copy, which may hold what has since been deleted. The record that makes it count goes first.
func (m mover) clearTarget(ctx context.Context) error {
	err := removeTree(ctx, m.target, clusterPath)
	if err == nil {
		err = removeBelow(ctx, m.target, rootDir)
	}
	if errors.Is(err, coordinator.ErrDenied) {
		return ErrOtherCluster
	}
	return err
}

func removeTree(ctx context.Context, session coordinator.Session, path string) error {
	if err := removeBelow(ctx, session, path); err != nil {
		return err
	}
	if err := session.Commit(ctx, coordinator.Delete(path, coordinator.AnyVersion)); !errors.Is(err, coordinator.ErrNoNode) {
		return err
	}
	return nil
}

func removeBelow(ctx context.Context, session coordinator.Session, path string) error {
	names, err := session.Children(ctx, path, nil)
	if errors.Is(err, coordinator.ErrNoNode) {
		return nil
	}
	for i := 0; err == nil && i < len(names); i++ {
		err = removeTree(ctx, session, path+"/"+names[i])
	}
	return err
}

func (m mover) copyTree(ctx context.Context, path string) error {
	if path == clusterPath {
		return nil
	}
	node, err := m.source.Get(ctx, path, nil)
	if err == nil && strings.HasPrefix(path, workDir+"/") {
		node.Data, err = restamp(node.Data, m.epoch)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	if err := m.put(ctx, path, node.Data); err != nil {
		return err
	}
	names, err := m.source.Children(ctx, path, nil)
	for i := 0; err == nil && i < len(names); i++ {
		err = m.copyTree(ctx, path+"/"+names[i])
	}
	return err
}

// restamp keeps a host from taking its copied work for an older one.
func restamp(data []byte, epoch int64) ([]byte, error) {
	work, err := decode[workRecord](data)
	if err != nil {
		return nil, err
	}
	work.Epoch = epoch
	return encode(work), nil
}

func (m mover) put(ctx context.Context, path string, data []byte) error {
	err := m.target.Commit(ctx, m.cluster.create(path, data))
	if path == rootDir && errors.Is(err, coordinator.ErrExists) {
		return nil
	}
	return err
}
