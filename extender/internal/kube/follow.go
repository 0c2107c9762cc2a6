package kube

import (
	"context"
	"log/slog"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"serviced/extender/internal/gas"
	"serviced/extender/internal/ledger"
	"serviced/internal/await"
)

// Follow feeds a ledger with the cluster's nodes and pods for as long as ctx lasts.
// It returns true once the ledger has all that there were at the start, or false if ctx ends first.
func (c *Client) Follow(ctx context.Context, l *ledger.Ledger, log *slog.Logger) bool {
	nodes := follow(ctx, c, "nodes", &v1.Node{}, l.DeleteNode, func(n *v1.Node) {
		l.SetNode(n.Name, gas.Node{Labels: n.Labels, Allocatable: resources(n.Status.Allocatable)})
	})
	pods := follow(ctx, c, "pods", &v1.Pod{}, l.DeletePod, func(p *v1.Pod) { l.SetPod(Pod(p)) })
	for ctx.Err() == nil {
		// An informer retries a refused connection without a word.
		spell, cancel := context.WithTimeout(ctx, 10*time.Second)
		synced := cache.WaitForCacheSync(spell.Done(), nodes, pods)
		if cancel(); synced {
			return true
		}
		if ctx.Err() == nil {
			log.Warn("not ready: still waiting for the API server's nodes and pods", "server", c.api.Get().URL().Host)
		}
	}
	return false
}

func follow[T runtime.Object](ctx context.Context, c *Client, resource string, kind T, remove func(key string), set func(T)) cache.InformerSynced {
	source := cache.NewFilteredListWatchFromClient(c.api, resource, metav1.NamespaceAll, func(options *metav1.ListOptions) {
		if options.ResourceVersion == "0" { // any version would do, even one from before the last binds
			options.ResourceVersion = ""
		}
	})
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: source,
		ObjectType:    kind,
		Transform:     slim,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { set(object.(T)) },
			UpdateFunc: func(_, object any) { set(object.(T)) },
			DeleteFunc: func(object any) {
				if key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(object); err == nil {
					remove(key)
				}
			},
		},
	})
	go informer.RunWithContext(ctx)
	return informer.HasSynced
}

// slim drops the bulk of an object, since the informer keeps every one.
func slim(object any) (any, error) {
	switch o := object.(type) {
	case *v1.Node:
		o.ManagedFields, o.Annotations, o.Status = nil, nil, v1.NodeStatus{Allocatable: o.Status.Allocatable}
	case *v1.Pod:
		for i, c := range o.Spec.Containers {
			o.Spec.Containers[i] = v1.Container{Name: c.Name, Resources: v1.ResourceRequirements{Requests: c.Resources.Requests}}
		}
		o.Spec = v1.PodSpec{NodeName: o.Spec.NodeName, Containers: o.Spec.Containers}
		o.ManagedFields, o.Status = nil, v1.PodStatus{Phase: o.Status.Phase}
	}
	return object, nil
}

// KeepMarks labels the pods on cards and tiles that are to be vacated, and no others, until ctx ends.
func (c *Client) KeepMarks(ctx context.Context, l *ledger.Ledger, log *slog.Logger) {
	const pace, retryAfter = 250 * time.Millisecond, 10 * time.Second
	for await.Pause(ctx, pace) {
		var retry <-chan time.Time
		for _, pod := range l.Mismarked() {
			if err := c.mark(ctx, pod, !pod.Marked); err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
				log.Warn("cannot change a pod's label for the descheduler", "pod", pod.Key(), "error", err)
				retry = time.After(retryAfter)
			}
		}
		select {
		case <-l.Changed():
		case <-retry:
		case <-ctx.Done():
		}
	}
}
