// Package verbs answers kube-scheduler's calls to an extender.
package verbs

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	wire "k8s.io/kube-scheduler/extender/v1"

	"serviced/extender/internal/gas"
	"serviced/extender/internal/kube"
	"serviced/extender/internal/ledger"
)

type verbs struct {
	ledger *ledger.Ledger
	binder ledger.Binder
	log    *slog.Logger
}

// offered names the nodes of a call, which come as names or, to an extender that is not nodeCacheCapable, whole.
func offered(args wire.ExtenderArgs) (names []string, err error) {
	switch {
	case args.Pod == nil:
		return nil, errors.New("the request has no Pod")
	case args.NodeNames != nil:
		return *args.NodeNames, nil
	case args.Nodes == nil:
		return nil, errors.New("the request has neither NodeNames nor Nodes")
	}
	for i := range args.Nodes.Items {
		names = append(names, args.Nodes.Items[i].Name)
	}
	return names, nil
}

// Filter and bind put their errors in a reply with status 200, since the scheduler reads no other.
func (v verbs) filter(_ context.Context, args wire.ExtenderArgs) (wire.ExtenderFilterResult, error) {
	result := wire.ExtenderFilterResult{FailedNodes: wire.FailedNodesMap{}, FailedAndUnresolvableNodes: wire.FailedNodesMap{}}
	names, err := offered(args)
	if err != nil {
		result.Error = err.Error()
		return result, nil //nolint:nilerr // see above
	}
	kept := []string{}
	switch d, err := gas.ReadDemand(kube.Pod(args.Pod)); {
	case err != nil:
		for _, name := range names {
			result.FailedAndUnresolvableNodes[name] = err.Error()
		}
	case d.WantsCards():
		kept = v.fitting(string(args.Pod.UID), d, names, result.FailedNodes)
	default:
		kept = names
	}
	if args.NodeNames != nil {
		result.NodeNames = &kept
	} else {
		result.Nodes = &v1.NodeList{Items: slices.DeleteFunc(args.Nodes.Items, func(n v1.Node) bool {
			return result.FailedNodes[n.Name] != "" || result.FailedAndUnresolvableNodes[n.Name] != ""
		})}
	}
	return result, nil
}

// fitting is the nodes where a pod would get the preferred card or, if there are none, all where it fits.
func (v verbs) fitting(uid string, d gas.Demand, names []string, failed wire.FailedNodesMap) []string {
	preferred, others := []string{}, []string{}
	for _, name := range names {
		switch placement, err := v.ledger.Fit(uid, d, name); {
		case err != nil:
			failed[name] = err.Error()
		case placement.Preferred:
			preferred = append(preferred, name)
		default:
			others = append(others, name)
		}
	}
	if len(preferred) == 0 {
		return others
	}
	for _, name := range others {
		failed[name] = "another node has room on its preferred card"
	}
	return preferred
}

func (v verbs) prioritize(_ context.Context, args wire.ExtenderArgs) (wire.HostPriorityList, error) {
	names, err := offered(args)
	if err != nil {
		return nil, err
	}
	d, err := gas.ReadDemand(kube.Pod(args.Pod))
	if err != nil {
		return nil, err
	}
	scores := make(wire.HostPriorityList, len(names))
	for i, name := range names {
		if scores[i].Host = name; !d.WantsCards() {
			continue
		}
		if placement, err := v.ledger.Fit(string(args.Pod.UID), d, name); err == nil {
			scores[i].Score = max(1, int64(math.Round(placement.Snugness*float64(wire.MaxExtenderPriority))))
		}
	}
	return scores, nil
}

func (v verbs) bind(ctx context.Context, args wire.ExtenderBindingArgs) (result wire.ExtenderBindingResult, _ error) {
	if args.PodNamespace == "" || args.PodName == "" || args.PodUID == "" || args.Node == "" {
		result.Error = "the request needs PodNamespace, PodName, PodUID and Node"
		return result, nil
	}
	key := gas.Pod{Namespace: args.PodNamespace, Name: args.PodName}.Key()
	// A write that is cut short has an unknown outcome, so it goes on if the scheduler hangs up.
	if err := v.ledger.Bind(context.WithoutCancel(ctx), v.binder, key, string(args.PodUID), args.Node); err != nil {
		v.log.Info("did not bind", "pod", key, "node", args.Node, "reason", err)
		result.Error = "bind to " + args.Node + ": " + err.Error()
	} else {
		v.log.Info("bound", "pod", key, "node", args.Node)
	}
	return result, nil
}
