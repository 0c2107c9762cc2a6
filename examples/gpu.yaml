# serviced apply examples/gpu.yaml --dry-run
# serviced apply examples/gpu.yaml --wait && serviced gpu list
# It needs two cards with 16G or more. Each instance prints the cards that it was given.
Name: gpu
Services:
  - Name: gpu
    Services:
      # One card that nothing else is placed on.
      - Name: trainer
        ImageID: busybox:1.36
        Args: &report [sh, -c, 'echo "cards: $SERVICED_GPU_IDS"; exec sleep 86400']
        Instances: 1
        RAMCommitment: 16M
        StopSeconds: 1
        GPU: {Count: 1}

      # A quarter of a card's time and 4G of its memory each.
      - Name: inference
        ImageID: busybox:1.36
        Args: *report
        Instances: 2
        RAMCommitment: 16M
        StopSeconds: 1
        GPU: {Share: 0.25, Memory: 4G}

      # Two services whose instances are always on one card.
      - Name: decoder
        ImageID: busybox:1.36
        Args: *report
        Instances: 1
        RAMCommitment: 16M
        StopSeconds: 1
        Colocate: video
        GPU: {Share: 0.1, Memory: 1G, SameCard: true}

      - Name: detector
        ImageID: busybox:1.36
        Args: *report
        Instances: 1
        RAMCommitment: 16M
        StopSeconds: 1
        Colocate: video
        GPU: {Share: 0.4, Memory: 6G, SameCard: true}
