package kube

import (
	"math"
	"strings"

	v1 "k8s.io/api/core/v1"

	"serviced/extender/internal/gas"
)

// Pod keeps what matters of a pod.
func Pod(p *v1.Pod) gas.Pod {
	pod := gas.Pod{
		Namespace: p.Namespace, Name: p.Name, UID: string(p.UID), Node: p.Spec.NodeName,
		Finished: p.DeletionTimestamp != nil || p.Status.Phase == v1.PodSucceeded || p.Status.Phase == v1.PodFailed,
		Marked:   p.Labels[evictLabel] == evictValue,
	}
	for key, value := range p.Annotations {
		if strings.HasPrefix(key, "gas-") {
			if pod.Annotations == nil {
				pod.Annotations = map[string]string{}
			}
			pod.Annotations[key] = value
		}
	}
	for i := range p.Spec.Containers {
		c := &p.Spec.Containers[i]
		pod.Containers = append(pod.Containers, gas.Container{Name: c.Name, Requests: resources(c.Resources.Requests)})
	}
	return pod
}

func resources(all v1.ResourceList) (kept gas.Resources) {
	for full, quantity := range all {
		name, found := strings.CutPrefix(string(full), gas.Prefix)
		if !found {
			continue
		}
		if kept == nil {
			kept = gas.Resources{}
		}
		kept[name] = -1
		if quantity.Sign() >= 0 && quantity.CmpInt64(math.MaxInt64) < 0 {
			kept[name] = quantity.Value()
		}
	}
	return kept
}
