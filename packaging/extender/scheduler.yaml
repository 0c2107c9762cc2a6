# For kube-scheduler's --config. See docs/extender.md.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf
extenders:
  - urlPrefix: https://127.0.0.1:9001/scheduler
    filterVerb: filter
    prioritizeVerb: prioritize
    bindVerb: bind
    # At 5, fuller cards count for more than the scheduler's own liking for empty nodes.
    weight: 5
    nodeCacheCapable: true
    # While the extender is away, pods that want cards wait. Ignoring it would bind them without any.
    ignorable: false
    managedResources:
      - name: gpu.intel.com/i915
      - name: gpu.intel.com/xe
    enableHTTPS: true
    tlsConfig:
      caFile: /etc/kubernetes/extender/ca.crt
      certFile: /etc/kubernetes/extender/scheduler.crt
      keyFile: /etc/kubernetes/extender/scheduler.key
