// Package gas speaks the conventions of GPU Aware Scheduling: it reads its resources, labels and annotations,
// chooses cards with package cards, and spells the choice as Intel's device plugin expects it. It does no I/O.
package gas

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"serviced/domain"
	"serviced/scheduler/cards"
)

// Prefix starts the names of the resources, and of the labels that describe a node's cards.
const Prefix = "gpu.intel.com/"

const (
	memory = "memory.max"
	tiles  = "tiles"

	allowKey      = "gas-allow"
	denyKey       = "gas-deny"
	sameCardKey   = "gas-same-gpu"
	singleNUMAKey = "gas-allocate-single-numa"
	linkedKey     = "gas-allocate-xelink"
)

// Resources are amounts by name, without the Prefix. One that is too large to count is negative.
type Resources map[string]int64

// Pod is what matters here of a pod.
type Pod struct {
	Namespace, Name, UID string
	// Node is empty until it is bound.
	Node        string
	Annotations map[string]string
	// Containers are the ordinary ones, in order.
	Containers []Container
	// Finished means that it has succeeded, has failed, or is being deleted.
	Finished bool
	// Marked means that it has the label that asks a descheduler to evict it.
	Marked bool
}

// Key is its namespace and name.
func (p Pod) Key() string { return p.Namespace + "/" + p.Name }

// Container is what one container requests of all its cards together.
type Container struct {
	Name     string
	Requests Resources
}

func (c Container) cardCount() int64 { return max(c.Requests["i915"], c.Requests["xe"]) }

// isMonitoring tells the resources that give a view of all of a node's cards, and so take nothing of any.
func isMonitoring(name string) bool { return name == "i915_monitoring" || name == "xe_monitoring" }

func (c Container) monitors() bool {
	return c.Requests["i915_monitoring"] > 0 || c.Requests["xe_monitoring"] > 0
}

// split is each card's part of some resources, rounded down.
func (r Resources) split(among int64) cards.Amount {
	each := cards.Amount{Named: map[string]int64{}}
	for name, total := range r {
		switch {
		case total < among || isMonitoring(name):
		case name == memory:
			each.Memory = domain.Bytes(total / among)
		default:
			// Millicores are among these too: unlike a service's whole card, 1000 of them take no memory along.
			each.Named[name] = total / among
		}
	}
	return each
}

// Demand is what a pod asks of any node.
type Demand struct {
	pod      Pod
	requests []cards.Request // one for each container
	linked   bool
}

// WantsCards reports whether any container asks for a card.
func (d Demand) WantsCards() bool {
	return slices.ContainsFunc(d.requests, func(r cards.Request) bool { return r.Count > 0 })
}

// ReadDemand reads what a pod asks of cards. An error means that no node could ever take the pod.
func ReadDemand(pod Pod) (Demand, error) {
	d := Demand{pod: pod}
	_, d.linked = pod.Annotations[linkedKey]
	_, singleNUMA := pod.Annotations[singleNUMAKey]
	allow, deny := list(pod.Annotations[allowKey], ","), list(pod.Annotations[denyKey], ",")
	if _, set := pod.Annotations[allowKey]; set && len(allow) == 0 {
		return Demand{}, fmt.Errorf("the annotation %s names no card", allowKey)
	}
	for _, c := range pod.Containers {
		if err := c.check(d.linked); err != nil {
			return Demand{}, fmt.Errorf("container %s %w", c.Name, err)
		}
		r := cards.Request{Count: int(c.cardCount()), Allow: allow, Deny: deny, SingleNUMA: singleNUMA}
		if r.Count > 0 {
			r.Each = c.Requests.split(c.cardCount())
		}
		d.requests = append(d.requests, r)
	}
	if names, set := pod.Annotations[sameCardKey]; set {
		if err := d.shareCard(list(names, ",")); err != nil {
			return Demand{}, fmt.Errorf("the annotation %s %w", sameCardKey, err)
		}
	}
	return d, nil
}

func (c Container) check(linked bool) error {
	for _, name := range slices.Sorted(maps.Keys(c.Requests)) {
		if c.Requests[name] < 0 {
			return fmt.Errorf("asks for an amount of %s%s that is negative or too large", Prefix, name)
		}
	}
	switch count := c.cardCount(); {
	case c.Requests["i915"] > 0 && c.Requests["xe"] > 0:
		return fmt.Errorf("asks for both %[1]si915 and %[1]sxe", Prefix)
	case count > cards.Max:
		return fmt.Errorf("asks for %d cards, and at most %d of a node's count", count, cards.Max)
	case linked && count > 0 && (count%2 != 0 || c.Requests[tiles] != count || c.monitors()):
		return fmt.Errorf("must ask for an even number of cards, as many tiles, and no monitoring, because of the annotation %s", linkedKey)
	}
	return nil
}

func (d Demand) shareCard(names []string) error {
	if d.linked {
		return fmt.Errorf("cannot be used with %s", linkedKey)
	}
	if slices.Sort(names); len(slices.Compact(slices.Clone(names))) < 2 {
		return errors.New("must name at least two containers")
	}
	for _, name := range names {
		i := slices.IndexFunc(d.pod.Containers, func(c Container) bool { return c.Name == name })
		if i < 0 {
			return fmt.Errorf("names %q, which is none of the pod's containers", name)
		}
		if c := d.pod.Containers[i]; c.cardCount() != 1 || c.Requests[tiles] > 0 || c.monitors() {
			return fmt.Errorf("names container %s, which must then ask for one card, no tiles and no monitoring", name)
		}
		d.requests[i].SameCard = sameCardKey
	}
	return nil
}

// list takes a text apart, and drops spaces and empty items.
func list(text, separator string) (items []string) {
	for item := range strings.SplitSeq(text, separator) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
