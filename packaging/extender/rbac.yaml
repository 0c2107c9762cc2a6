# All that serviced-extender needs of the API server. See docs/extender.md.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: serviced-extender
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: serviced-extender
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
  # Only to label pods for a descheduler. Leave it out if no node gets a label that asks for that.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: serviced-extender
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: serviced-extender
subjects:
  - kind: ServiceAccount
    name: serviced-extender
    namespace: kube-system
