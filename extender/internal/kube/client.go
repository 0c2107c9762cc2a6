// Package kube talks to the Kubernetes API server. It knows only the core group, since the typed clients of all
// the others would take several times as long to compile.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"serviced/extender/internal/gas"
	"serviced/extender/internal/ledger"
)

const (
	evictLabel = "gpu.aware.scheduling/deschedule-pod"
	evictValue = "gpu"

	writeTimeout = 10 * time.Second
)

// Client is a client of one cluster.
type Client struct{ api *rest.RESTClient }

// Connect uses a kubeconfig file or, if the path is empty, the service account of the pod that it runs in.
func Connect(kubeconfig string) (*Client, error) {
	config, err := readConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := v1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config.APIPath, config.GroupVersion = "/api", &v1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType, config.UserAgent = runtime.ContentTypeProtobuf, "serviced-extender"
	config.QPS = -1 // the scheduler sets the pace
	api, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("make a client of %s: %w", config.Host, err)
	}
	return &Client{api: api}, nil
}

func readConfig(path string) (*rest.Config, error) {
	if path == "" {
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, fmt.Errorf("outside a pod, --kubeconfig is needed: %w", err)
		}
		return config, nil
	}
	config, err := clientcmd.BuildConfigFromFlags("", path)
	if err != nil {
		return nil, fmt.Errorf("read --kubeconfig %s: %w", path, err)
	}
	return config, nil
}

// Bind is one write: the API server checks the UID, and copies a binding's annotations to the pod as it sets the node.
func (c *Client) Bind(ctx context.Context, pod gas.Pod) error {
	binding := &v1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: types.UID(pod.UID), Annotations: pod.Annotations},
		Target:     v1.ObjectReference{Kind: "Node", Name: pod.Node},
	}
	// A silent second try could be refused because the first had worked.
	err := c.api.Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("binding").
		MaxRetries(0).Timeout(writeTimeout).Body(binding).Do(ctx).Error()
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.Status().Code < http.StatusInternalServerError {
		return fmt.Errorf("%w: %w", ledger.ErrRefused, err)
	}
	return err
}

// mark sets or removes the label that asks a descheduler to evict a pod.
func (c *Client) mark(ctx context.Context, pod gas.Pod, marked bool) error {
	labels := map[string]any{evictLabel: nil}
	if marked {
		labels[evictLabel] = evictValue
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": pod.UID, "labels": labels}})
	if err != nil {
		return err
	}
	return c.api.Patch(types.MergePatchType).Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		Timeout(writeTimeout).Body(patch).Do(ctx).Error()
}
