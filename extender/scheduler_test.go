package main

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	wire "k8s.io/kube-scheduler/extender/v1"

	"serviced/internal/testbed"
)

const (
	pods     = "/api/v1/namespaces/default/pods"
	cardsKey = "gas-container-cards"
	noRoom   = "it needs 1 card with 5G of memory and 1 i915, but no card has the room (the nearest, card0, has 3G of 8G free)"
)

func TestWithARealScheduler(t *testing.T) {
	c := startCluster(t)
	c.addNode("one", "one")
	extender := c.startExtender()

	t.Log("It is not ready until it has read the cluster.")
	c.until(func() bool { return strings.Contains(c.log("extender"), "forbidden") })
	require.ErrorIs(t, c.ask(c.asScheduler, "filter", nil, nil), syscall.ECONNREFUSED)
	c.grantRights()
	c.awaitReady(extender)
	c.onlyTheSchedulerGetsIn()

	t.Log("Of three pods, two get a card each.")
	names := []string{"a", "b", "c"}
	for _, name := range names {
		c.addPod(name, "one", "5Gi", "")
	}
	var onCard map[string]string
	var third string
	c.until(func() bool {
		onCard, third = map[string]string{}, ""
		for _, name := range names {
			if pod := c.pod(name); pod.Spec.NodeName == "one" {
				onCard[pod.Annotations[cardsKey]] = name
			} else if waits(pod) {
				third = name
			}
		}
		return third != "" && onCard["card0"] != "" && onCard["card1"] != ""
	})
	require.NotEmpty(t, c.pod(onCard["card0"]).Annotations["gas-ts"])

	t.Log("After a crash its very first answer knows of them.")
	extender.Kill()
	extender = c.startExtender()
	var bound wire.ExtenderBindingResult
	require.NoError(t, extender.Await(func() error { return c.ask(c.asScheduler, "bind", bindArgs(c.pod(third), "one"), &bound) }))
	require.Equal(t, "bind to one: "+noRoom, bound.Error)
	c.addPod("d", "one", "5Gi", "")
	c.until(func() bool { return waits(c.pod("d")) })
	c.do(http.MethodDelete, pods+"/d", "", nil)

	t.Log("The third gets the card of one that is deleted.")
	c.do(http.MethodDelete, pods+"/"+onCard["card1"], "", nil)
	c.until(func() bool { return c.fits("5Gi", "one") || c.pod(third).Spec.NodeName != "" })
	c.do(http.MethodDelete, pods+"/"+onCard["card1"]+"?gracePeriodSeconds=0", "", nil) // as a kubelet would
	require.Equal(t, "card1", c.awaitBound(third).Annotations[cardsKey])

	t.Log("A pod that succeeds frees its card, and a bind that the API server refuses takes none.")
	require.False(t, c.fits("5Gi", "one"))
	c.do(http.MethodPatch, pods+"/"+third+"/status", `{"status":{"phase":"Succeeded"}}`, nil)
	c.until(func() bool { return c.fits("5Gi", "one") })
	c.addPod("gated", "one", "5Gi", "schedulingGates: [{name: example.com/gate}],")
	require.NoError(t, c.ask(c.asScheduler, "bind", bindArgs(c.pod("gated"), "one"), &bound))
	require.Contains(t, bound.Error, "the API server refused")
	require.True(t, c.fits("5Gi", "one"))

	c.podsOnACardToBeVacatedAreLabelled(onCard["card0"])
	c.scoresPackPodsOntoOneCard()
	require.NoError(t, extender.Stop(syscall.SIGTERM))
}

func (c *cluster) onlyTheSchedulerGetsIn() {
	for who, cert := range map[string]tls.Certificate{
		"nobody":    {},
		"a kubelet": c.certify(c.ca, "kubelet", "system:node:one"),
		"a forger":  c.certify(newCA(c.t), "forger", "system:kube-scheduler"),
	} {
		assert.Error(c.t, c.ask(c.client(cert), "filter", nil, nil), who)
	}
}

func (c *cluster) podsOnACardToBeVacatedAreLabelled(name string) {
	for _, step := range []struct{ value, want string }{{`"true"`, "gpu"}, {"null", ""}} {
		c.do(http.MethodPatch, "/api/v1/nodes/one", `{"metadata":{"labels":{"telemetry.aware.scheduling.heat/gas-deschedule-pods-card0":`+step.value+`}}}`, nil)
		c.until(func() bool { return c.pod(name).Labels["gpu.aware.scheduling/deschedule-pod"] == step.want })
	}
}

// Left to itself, the scheduler would spread them over the nodes.
func (c *cluster) scoresPackPodsOntoOneCard() {
	for _, node := range []string{"x", "y", "z"} {
		c.addNode(node, "three")
		c.until(func() bool { return c.fits("2Gi", node) })
	}
	places := map[string]bool{}
	for i := range 4 {
		name := fmt.Sprint("small", i)
		c.addPod(name, "three", "2Gi", "")
		pod := c.awaitBound(name)
		places[pod.Spec.NodeName+" "+pod.Annotations[cardsKey]] = true
	}
	assert.Len(c.t, places, 1)
}

// addNode adds one with two cards of 8 GiB.
func (c *cluster) addNode(name, group string) {
	c.do(http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`
metadata: {name: %q, labels: {group: %s, gpu.intel.com/gpu-numbers: "0.1"}}
status: {capacity: {cpu: 8, memory: 64Gi, pods: 100, gpu.intel.com/i915: 20, gpu.intel.com/memory.max: 16Gi}}`, name, group), nil)
}

func podYAML(name, group, memory, more string) string {
	return fmt.Sprintf(`
metadata: {name: %s}
spec: {%s nodeSelector: {group: %s}, containers: [{name: main, image: none, resources: {limits: {cpu: 1, gpu.intel.com/i915: 1, gpu.intel.com/memory.max: %s}}}]}`,
		name, more, group, memory)
}

func (c *cluster) addPod(name, group, memory, more string) {
	c.do(http.MethodPost, pods, podYAML(name, group, memory, more), nil)
}

func (c *cluster) pod(name string) (pod *v1.Pod) {
	c.do(http.MethodGet, pods+"/"+name, "", &pod)
	return pod
}

// fits asks the extender about a pod that does not exist.
func (c *cluster) fits(memory, node string) bool {
	args := wire.ExtenderArgs{NodeNames: &[]string{node}}
	c.do(http.MethodPost, pods+"?dryRun=All", podYAML("probe", "any", memory, ""), &args.Pod)
	var result wire.ExtenderFilterResult
	require.NoError(c.t, c.ask(c.asScheduler, "filter", args, &result))
	return len(*result.NodeNames) == 1
}

func bindArgs(pod *v1.Pod, node string) wire.ExtenderBindingArgs {
	return wire.ExtenderBindingArgs{PodName: pod.Name, PodNamespace: pod.Namespace, PodUID: pod.UID, Node: node}
}

func waits(pod *v1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Reason == v1.PodReasonUnschedulable && strings.Contains(condition.Message, noRoom) {
			return true
		}
	}
	return false
}

func (c *cluster) awaitBound(name string) (pod *v1.Pod) {
	c.t.Helper()
	c.until(func() bool { pod = c.pod(name); return pod.Spec.NodeName != "" })
	return pod
}

func (c *cluster) awaitReady(extender *testbed.Process) {
	require.NoError(c.t, extender.Await(func() error { return c.ask(c.asScheduler, "filter", nil, nil) }))
}

// until polls on the test's own goroutine, where a condition may fail the test.
func (c *cluster) until(holds func() bool) {
	c.t.Helper()
	deadline := time.After(90 * time.Second)
	for tick := time.Tick(50 * time.Millisecond); !holds(); <-tick {
		select {
		case <-deadline:
			var all v1.PodList
			c.do(http.MethodGet, pods, "", &all)
			for _, pod := range all.Items {
				c.t.Log(pod.Name, pod.Spec.NodeName, pod.Annotations, pod.Status.Conditions)
			}
			c.t.Fatal("the condition never held")
		default:
		}
	}
}
