package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"serviced/coordinator"
	"serviced/coordinator/internal/rules"
)

func (s *session) Get(ctx context.Context, path string, watcher coordinator.Watcher) (coordinator.Node, error) {
	_, ifPresent := watcher.(coordinator.IfPresent)
	return read(ctx, s, watchKey{path: path}, watcher, !ifPresent, func(client *zk.Conn, watch bool) (coordinator.Node, bool, error) {
		if !watch {
			node, err := toNode(client.Get(path))
			return node, false, err
		}
		data, stat, _, err := client.GetW(path)
		if ifPresent || !errors.Is(err, zk.ErrNoNode) {
			node, err := toNode(data, stat, err)
			return node, err == nil, err
		}
		// Only this call can watch a missing node.
		exists, _, _, err := client.ExistsW(path)
		switch {
		case err != nil:
			return coordinator.Node{}, false, err
		case !exists:
			return coordinator.Node{}, true, zk.ErrNoNode
		}
		node, err := toNode(client.Get(path))
		return node, true, err
	})
}

func toNode(data []byte, stat *zk.Stat, err error) (coordinator.Node, error) {
	if err != nil {
		return coordinator.Node{}, err
	}
	if len(data) == 0 {
		data = nil
	}
	return coordinator.Node{Data: data, Version: stat.Version, Created: stat.Czxid}, nil
}

func (s *session) Children(ctx context.Context, path string, watcher coordinator.Watcher) ([]string, error) {
	names, err := read(ctx, s, watchKey{path: path, list: true}, watcher, false, func(client *zk.Conn, watch bool) ([]string, bool, error) {
		if !watch {
			names, _, err := client.Children(path)
			return names, false, err
		}
		names, _, _, err := client.ChildrenW(path)
		return names, err == nil, err
	})
	if path == "/" {
		names = slices.DeleteFunc(names, func(name string) bool { return name == rules.Reserved })
	}
	return names, err
}

// fetch reads from the server, asking it to watch if told to, and reports whether it now does.
type fetch[T any] func(client *zk.Conn, watch bool) (value T, watching bool, err error)

// read fetches a key. The watcher stays if the read succeeds or, with watchMissing, finds no node.
func read[T any](ctx context.Context, s *session, key watchKey, watcher coordinator.Watcher, watchMissing bool, f fetch[T]) (T, error) {
	var none T
	l, err := s.acquire(ctx)
	if err == nil {
		err = rules.Path(key.path)
	}
	if err != nil {
		return none, err
	}
	var (
		w   *watch
		ask bool
	)
	if watcher != nil {
		w, ask = l.watches.join(key, watcher)
	}
	value, err := await(ctx, func() (T, error) {
		value, watching, err := f(l.client, ask)
		if ask {
			l.watches.asked(w, watching)
		}
		return value, err
	})
	if err == nil {
		return value, nil
	}
	if stays := watchMissing && errors.Is(err, zk.ErrNoNode); w != nil && !stays {
		l.watches.leave(w, watcher)
	}
	if refusal := toRefusal(err); refusal != nil {
		return none, fmt.Errorf("%s: %w", key.path, refusal)
	}
	return none, s.notDone(ctx, l, err)
}

// await makes a call that takes no context give way to one. The call itself ends when its link does, at the latest.
func await[T any](ctx context.Context, call func() (T, error)) (T, error) {
	if ctx.Done() == nil {
		return call()
	}
	var (
		value, none T
		err         error
	)
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		value, err = call()
	}()
	select {
	case <-finished:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// notDone is the failure of a call that got no answer and changed nothing.
func (s *session) notDone(ctx context.Context, l *link, cause error) error {
	if errors.Is(cause, ctx.Err()) {
		return rules.Abandoned(ctx)
	}
	if ended := s.distrust(l, cause); ended != nil {
		return ended
	}
	return s.noLink()
}
