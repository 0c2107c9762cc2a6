package embedded

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"

	"serviced/coordinator"
	"serviced/coordinator/internal/rules"
)

// node is never changed once it is in a draft or the tree: a change replaces it.
type node struct {
	coordinator.Node
	grants   []grant  // none on the root, which is open to all
	owner    *session // nil unless it is ephemeral
	children int
}

// digest stands for an identity, so that no password is kept.
type digest [sha256.Size]byte

type grant struct {
	to     digest
	rights coordinator.Rights
}

func digestOf(id coordinator.Identity) digest {
	return sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(id.Name), id.Name, id.Password))
}

// access says why who may not use a right on n, which may be nil.
func (n *node) access(who digest, right coordinator.Rights) error {
	if n == nil {
		return coordinator.ErrNoNode
	}
	if len(n.grants) == 0 || slices.ContainsFunc(n.grants, func(g grant) bool { return g.to == who && g.rights&right != 0 }) {
		return nil
	}
	return coordinator.ErrDenied
}

func (n *node) at(version int32) error {
	switch {
	case n == nil:
		return coordinator.ErrNoNode
	case version != coordinator.AnyVersion && version != n.Version:
		return coordinator.ErrBadVersion
	}
	return nil
}

// draft is changes laid over a tree, or over another draft, which they leave untouched.
type draft struct {
	under   func(path string) *node
	nodes   map[string]*node // nil for one that is deleted
	changes []change
}

type change struct {
	kind coordinator.OpKind
	path string
}

func newDraft(under func(path string) *node) *draft {
	return &draft{under: under, nodes: map[string]*node{}}
}

func (d *draft) lookup(at string) *node {
	if n, ok := d.nodes[at]; ok {
		return n
	}
	return d.under(at)
}

// absorb takes in a draft that was laid over d.
func (d *draft) absorb(over *draft) {
	maps.Copy(d.nodes, over.nodes)
	d.changes = append(d.changes, over.changes...)
}

// commit adds the operations. After a refusal the draft is of no use.
// Each operation looks for faults in the order that ZooKeeper does, so both blame the same one.
func (d *draft) commit(s *session, serial int64, ops []coordinator.Op) error {
	for i, op := range ops {
		var err error
		switch op.Kind {
		case coordinator.OpCheck:
			err = d.check(s, op, coordinator.Read)
		case coordinator.OpCreate:
			err = d.create(s, op, serial)
		case coordinator.OpSet:
			err = d.set(s, op)
		case coordinator.OpDelete:
			err = d.delete(s, op)
		}
		if err != nil {
			return &coordinator.OpError{Index: i, Path: op.Path, Err: err}
		}
	}
	return nil
}

func (d *draft) check(s *session, op coordinator.Op, right coordinator.Rights) error {
	n := d.lookup(op.Path)
	if err := n.access(s.who, right); err != nil {
		return err
	}
	return n.at(op.Version)
}

func (d *draft) create(s *session, op coordinator.Op, serial int64) error {
	parent := d.lookup(path.Dir(op.Path))
	if err := parent.access(s.who, coordinator.Manage); err != nil {
		return err
	}
	switch {
	case d.lookup(op.Path) != nil:
		return coordinator.ErrExists
	case parent.owner != nil:
		return rules.ErrEphemeralParent
	}
	n := &node{Node: coordinator.Node{Data: op.Data, Created: serial}}
	for _, g := range op.Grants {
		n.grants = append(n.grants, grant{to: digestOf(g.To), rights: g.Rights})
	}
	if op.Ephemeral {
		n.owner = s
	}
	d.put(coordinator.OpCreate, op.Path, n)
	d.countChild(op.Path, +1)
	return nil
}

func (d *draft) set(s *session, op coordinator.Op) error {
	if err := d.check(s, op, coordinator.Write); err != nil {
		return err
	}
	n := *d.lookup(op.Path)
	n.Data = op.Data
	n.Version++
	d.put(coordinator.OpSet, op.Path, &n)
	return nil
}

func (d *draft) delete(s *session, op coordinator.Op) error {
	if err := d.lookup(path.Dir(op.Path)).access(s.who, coordinator.Manage); err != nil {
		return err
	}
	n := d.lookup(op.Path)
	if err := n.at(op.Version); err != nil {
		return err
	}
	if n.children > 0 {
		return coordinator.ErrNotEmpty
	}
	d.remove(op.Path)
	return nil
}

func (d *draft) remove(at string) {
	d.put(coordinator.OpDelete, at, nil)
	d.countChild(at, -1)
}

func (d *draft) put(kind coordinator.OpKind, at string, n *node) {
	d.nodes[at] = n
	d.changes = append(d.changes, change{kind: kind, path: at})
}

func (d *draft) countChild(at string, by int) {
	dir := path.Dir(at)
	parent := *d.lookup(dir)
	parent.children += by
	d.nodes[dir] = &parent
}
