# serviced apply examples/gang.yaml --dry-run
# serviced apply examples/gang.yaml --wait && serviced service why worker
# It needs three hosts, as `serviced dev --hosts 3` has. With two, no member of the gang starts.
Name: gang
Services:
  - Name: training
    # All seven instances start together, in one rack if the hosts have that label.
    Gang: {PreferTopology: rack, TimeoutSeconds: 120}
    Services:
      - Name: chief
        ImageID: busybox:1.36
        Args: &idle [sleep, "86400"]
        Instances: 1
        RAMCommitment: 16M
        StopSeconds: 1

      # Each worker has a host of its own.
      - Name: worker
        ImageID: busybox:1.36
        Args: *idle
        Instances: 3
        RAMCommitment: 32M
        StopSeconds: 1
        Apart: workers
        Colocate: shard

      # Loader N is on the host of worker N.
      - Name: loader
        ImageID: busybox:1.36
        Args: *idle
        Instances: 3
        RAMCommitment: 16M
        StopSeconds: 1
        Colocate: shard
