// Package ledger keeps which pod holds which cards: what the API server has shown, and the binds that it has yet to show.
package ledger

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"serviced/extender/internal/gas"
	"serviced/internal/await"
)

// Ledger is safe for concurrent use. It keeps no sums, which could drift: each fit counts the node's pods afresh.
type Ledger struct {
	changed await.Signal

	mu    sync.Mutex
	nodes map[string]gas.Node
	pods  map[string]*record          // by key
	holds map[string]map[*record]hold // by node
}

// record is one pod, from its creation to its deletion.
type record struct {
	pod gas.Pod
	// nodes are where it has holds. There are several only after a bind whose outcome is unknown.
	nodes []string
}

// hold is a pod's cards on a node.
type hold struct {
	pod gas.Pod // with the annotations that name the cards
	// claim is nil once the API server has shown the pod as bound.
	claim *claim
}

// New makes an empty ledger.
func New() *Ledger {
	return &Ledger{changed: await.NewSignal(), nodes: map[string]gas.Node{}, pods: map[string]*record{}, holds: map[string]map[*record]hold{}}
}

// SetNode notes a node as the API server has it.
func (l *Ledger) SetNode(name string, node gas.Node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.holds[name]) > 0 && !maps.Equal(l.nodes[name].Labels, node.Labels) {
		l.changed.Wake()
	}
	l.nodes[name] = node
}

// DeleteNode forgets a node. Its pods keep their cards, in case it comes back.
func (l *Ledger) DeleteNode(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.nodes, name)
}

// SetPod notes a pod as the API server has it.
func (l *Ledger) SetPod(pod gas.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.pods[pod.Key()]
	if r == nil || r.pod.UID != pod.UID {
		l.release(r)
		r = &record{}
		l.pods[pod.Key()] = r
	}
	r.pod = pod
	if pod.Node != "" || pod.Finished { // otherwise this may be news from before a bind
		l.release(r)
	}
	if pod.HoldsCards() {
		l.put(r, hold{pod: pod})
		l.changed.Wake()
	}
}

// DeletePod forgets the pod with a key.
func (l *Ledger) DeletePod(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.release(l.pods[key])
	delete(l.pods, key)
}

func (l *Ledger) put(r *record, h hold) {
	node := h.pod.Node
	if l.holds[node] == nil {
		l.holds[node] = map[*record]hold{}
	}
	l.holds[node][r] = h
	r.nodes = append(r.nodes, node)
}

func (l *Ledger) release(r *record) {
	for r != nil && len(r.nodes) > 0 {
		l.drop(r, r.nodes[0])
	}
}

func (l *Ledger) drop(r *record, node string) {
	if delete(l.holds[node], r); len(l.holds[node]) == 0 {
		delete(l.holds, node)
	}
	r.nodes = slices.DeleteFunc(r.nodes, func(name string) bool { return name == node })
}

var errUnknownNode = errors.New("the extender has not seen this node")

// Fit says which cards the pod with a UID would get on a node, or why none. It reserves nothing.
func (l *Ledger) Fit(uid string, d gas.Demand, nodeName string) (gas.Placement, error) {
	l.mu.Lock()
	node, known := l.nodes[nodeName]
	others := l.holders(nodeName, uid)
	l.mu.Unlock()
	if !known {
		return gas.Placement{}, errUnknownNode
	}
	return gas.Fit(d, node, others)
}

func (l *Ledger) holders(node, butUID string) (pods []gas.Pod) {
	for _, h := range l.holds[node] {
		if h.pod.UID != butUID {
			pods = append(pods, h.pod)
		}
	}
	return pods
}

// Changed has a value whenever Mismarked may have another answer.
func (l *Ledger) Changed() <-chan struct{} { return l.changed }

// Mismarked is the bound pods that are marked for eviction and should not be, or the reverse.
func (l *Ledger) Mismarked() (wrong []gas.Pod) {
	l.mu.Lock()
	bound, nodes := map[string][]gas.Pod{}, maps.Clone(l.nodes)
	for name, holds := range l.holds {
		for _, h := range holds {
			if h.claim == nil {
				bound[name] = append(bound[name], h.pod)
			}
		}
	}
	l.mu.Unlock()
	for name, pods := range bound {
		if node, known := nodes[name]; known {
			wrong = append(wrong, node.Mismarked(pods)...)
		}
	}
	return wrong
}
