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

// largeCommit is the size from which commits tend to come in a row, and share a buffer.
const largeCommit = coordinator.MaxCommitBytes / 2

func (s *session) Commit(ctx context.Context, ops ...coordinator.Op) error {
	l, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	if len(ops) == 0 {
		ops = []coordinator.Op{coordinator.Check("/", coordinator.AnyVersion)}
	}
	// A server answers an oversized request by dropping the connection, with every call in flight.
	size, err := rules.Commit(ops)
	if err != nil {
		return err
	}
	if !l.hasRoom(size) {
		if _, err := await(ctx, func() (any, error) { return nil, l.makeRoom() }); err != nil {
			return s.notDone(ctx, l, err)
		}
	}
	room := s.takeRoom(size)
	requests := toRequests(ops, room)
	results, err := await(ctx, func() ([]zk.MultiResponse, error) { return l.client.Multi(requests...) })
	if err == nil {
		if size > largeCommit {
			s.spare.Put(&room) // only an answer shows that the library is done with it
		}
		return nil
	}
	// Operations before the refused one report no error, and those after it a meaningless one.
	refused := slices.IndexFunc(results, func(r zk.MultiResponse) bool { return r.Error != nil })
	disowned := errors.Is(err, zk.ErrSessionExpired) || errors.Is(err, zk.ErrSessionMoved)
	switch {
	case errors.Is(err, zk.ErrNoServer), refused >= 0 && disowned:
		return s.notDone(ctx, l, err)
	case refused >= 0 && refused < len(ops):
		if err = toRefusal(results[refused].Error); err == nil {
			err = fmt.Errorf("refused by ZooKeeper: %w", results[refused].Error)
		}
		return &coordinator.OpError{Index: refused, Path: ops[refused].Path, Err: err}
	case !errors.Is(err, ctx.Err()):
		_ = s.distrust(l, err) // the doubt matters more than the session's end
	}
	return fmt.Errorf("%w: %w", coordinator.ErrUncertain, err)
}

// takeRoom gives an empty buffer for a commit's data.
func (s *session) takeRoom(size int) []byte {
	if size <= largeCommit {
		return make([]byte, 0, size)
	}
	if room, ok := s.spare.Get().(*[]byte); ok {
		return *room
	}
	return make([]byte, 0, coordinator.MaxCommitBytes)
}

// toRequests copies the data, since the library may still be sending it after the caller has given up.
func toRequests(ops []coordinator.Op, copies []byte) []any {
	requests := make([]any, len(ops))
	var (
		grants []coordinator.Grant
		acl    []zk.ACL
	)
	for i, op := range ops {
		copies = append(copies[len(copies):], op.Data...)
		switch op.Kind {
		case coordinator.OpCheck:
			requests[i] = &zk.CheckVersionRequest{Path: op.Path, Version: op.Version}
		case coordinator.OpSet:
			requests[i] = &zk.SetDataRequest{Path: op.Path, Data: copies, Version: op.Version}
		case coordinator.OpDelete:
			requests[i] = &zk.DeleteRequest{Path: op.Path, Version: op.Version}
		case coordinator.OpCreate:
			if !slices.Equal(op.Grants, grants) {
				grants, acl = op.Grants, toACL(op.Grants)
			}
			create := &zk.CreateRequest{Path: op.Path, Data: copies, Acl: acl}
			if op.Ephemeral {
				create.Flags = zk.FlagEphemeral
			}
			requests[i] = create
		}
	}
	return requests
}

// toRefusal translates a server's answer about a node, and is nil for any other error.
func toRefusal(err error) error {
	switch {
	case errors.Is(err, zk.ErrNoNode):
		return coordinator.ErrNoNode
	case errors.Is(err, zk.ErrNodeExists):
		return coordinator.ErrExists
	case errors.Is(err, zk.ErrBadVersion):
		return coordinator.ErrBadVersion
	case errors.Is(err, zk.ErrNotEmpty):
		return coordinator.ErrNotEmpty
	case errors.Is(err, zk.ErrNoAuth):
		return coordinator.ErrDenied
	case errors.Is(err, zk.ErrNoChildrenForEphemerals):
		return rules.ErrEphemeralParent
	case errors.Is(err, zk.ErrInvalidACL), errors.Is(err, zk.ErrBadArguments), errors.Is(err, zk.ErrInvalidPath):
		return fmt.Errorf("%w: %w", coordinator.ErrInvalid, err)
	}
	return nil
}
