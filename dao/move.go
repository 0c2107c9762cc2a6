package dao

import (
	"context"
	"errors"
	"fmt"
	"time"

	"serviced/coordinator"
)

// Move copies a cluster that no master is using to another coordinator. It may be repeated, and leaves the source as it is.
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
	m := mover{cluster: cluster, source: source, target: target}
	if err := m.copyTree(ctx, rootDir); err != nil {
		return err
	}
	// The copy counts only once it has this record. Versions start again, so it needs a new epoch.
	record.Epoch = max(now.UnixMilli(), record.Epoch+1)
	return m.put(ctx, clusterPath, encode(record))
}

type mover struct {
	cluster        Cluster
	source, target coordinator.Session
}

func (m mover) copyTree(ctx context.Context, path string) error {
	if path == clusterPath {
		return nil
	}
	node, err := m.source.Get(ctx, path, nil)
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

func (m mover) put(ctx context.Context, path string, data []byte) error {
	err := m.target.Commit(ctx, m.cluster.create(path, data))
	if errors.Is(err, coordinator.ErrExists) {
		err = m.target.Commit(ctx, coordinator.Set(path, data, coordinator.AnyVersion))
	}
	if errors.Is(err, coordinator.ErrDenied) {
		return ErrOtherCluster
	}
	return err
}
