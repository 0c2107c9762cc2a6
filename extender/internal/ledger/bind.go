package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"serviced/extender/internal/gas"
	"serviced/internal/await"
)

const (
	// lag is how long a bind waits for news of a pod that the scheduler heard of first.
	lag = 2 * time.Second
	// doubt is how long cards stay held for a bind that may have taken effect. An API server gives up on a request after a minute.
	doubt = 75 * time.Second
)

// ErrRefused marks a Binder's error if the pod is sure not to have been bound.
var ErrRefused = errors.New("the API server refused")

var errUnknownPod = errors.New("the extender has not seen a pod of this name and UID")

// Binder binds pods.
type Binder interface {
	// Bind gives the pod with the UID its Node and adds its Annotations, both or neither.
	Bind(ctx context.Context, pod gas.Pod) error
}

// claim counts the binds of one pod to one node that have succeeded or still may.
type claim struct{ binds int }

// Bind chooses cards for the pod with a key and a UID, holds them, and has it bound. Binds run side by side.
func (l *Ledger) Bind(ctx context.Context, binder Binder, key, uid, node string) error {
	r, h, err := l.reserve(key, uid, node)
	for deadline := time.Now().Add(lag); errors.Is(err, errUnknownPod) && time.Now().Before(deadline) && await.Pause(ctx, lag/100); {
		r, h, err = l.reserve(key, uid, node)
	}
	if err != nil {
		return err
	}
	switch err = binder.Bind(ctx, h.pod); {
	case err == nil || h.claim == nil:
	case errors.Is(err, ErrRefused):
		l.giveBack(r, h)
	default:
		time.AfterFunc(doubt, func() { l.giveBack(r, h) })
	}
	return err
}

// reserve takes only pods that the ledger has seen, since only of those is it sure to see the end.
// The hold of a pod that wants no cards has no claim, and is not kept.
func (l *Ledger) reserve(key, uid, nodeName string) (*record, hold, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.pods[key]
	switch {
	case r == nil || r.pod.UID != uid:
		return nil, hold{}, errUnknownPod
	case r.pod.Node != "":
		return nil, hold{}, fmt.Errorf("the pod is already bound to %s", r.pod.Node)
	case r.pod.Finished:
		return nil, hold{}, errors.New("the pod has finished, or is being deleted")
	}
	if h, again := l.holds[nodeName][r]; again { // either bind may be the one that counts, so both name the same cards
		h.claim.binds++
		return r, h, nil
	}
	h := hold{pod: r.pod}
	h.pod.Node, h.pod.Annotations = nodeName, nil
	d, err := gas.ReadDemand(r.pod)
	if err != nil || !d.WantsCards() {
		return r, h, err
	}
	node, known := l.nodes[nodeName]
	if !known {
		return nil, hold{}, errUnknownNode
	}
	placement, err := gas.Fit(d, node, l.holders(nodeName, uid))
	if err != nil {
		return nil, hold{}, err
	}
	h.pod.Annotations, h.claim = placement.Annotations(time.Now()), &claim{binds: 1}
	l.put(r, h)
	return r, h, nil
}

// giveBack ends one bind's claim, unless the API server has shown the pod's fate meanwhile.
func (l *Ledger) giveBack(r *record, h hold) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if h.claim.binds--; h.claim.binds == 0 && l.holds[h.pod.Node][r].claim == h.claim {
		l.drop(r, h.pod.Node)
	}
}
