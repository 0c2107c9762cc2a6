# The application that `make run` applies. Every service runs the program in
# this directory, in an image that holds nothing else: not even a shell, so the
# health checks use HTTP.
#
# Without Docker the instances are processes, which share one localhost. So each
# has a port of its own, and must stop before its replacement starts. Containers
# need neither: drop the Order, and each replacement is healthy first.
Name: shop
Version: "1.0"
Description: A small example with a web tier, workers and a singleton
Services:
  # The top service is the application. This one only groups the others, and
  # holds the values that they share.
  - Name: shop
    Context:
      title: The Corner Shop
      firstPort: 8100
    Services:
      - Name: web
        Description: Serves the shop's page, from as many hosts as it can
        ImageID: localhost/serviced-shop:example
        Command: shop web {{plus (getContext . "firstPort") .InstanceID}}
        Instances: {Min: 1, Default: 3, Max: 10}
        HostPolicy: PREFER_SEPARATE
        RAMCommitment: 32M
        CPUCommitment: 0.1
        Environment:
          - SHOP_TITLE={{getContext . "title"}}
        DependsOn: [billing]
        HealthChecks:
          answers: {HTTP: ':{{plus (getContext . "firstPort") .InstanceID}}/health'}
        Update: {Order: stop-first}

      - Name: worker
        Description: Packs its share of the orders
        ImageID: localhost/serviced-shop:example
        Command: shop worker {{plus (getContext . "firstPort") .InstanceID | plus 10}}
        Instances: {Min: 0, Default: 2, Max: 10}
        RAMCommitment: 32M
        CPUCommitment: 0.25
        HealthChecks:
          answers: {HTTP: ':{{plus (getContext . "firstPort") .InstanceID | plus 10}}/health'}
        Update: {Order: stop-first}

      - Name: billing
        Description: Must never run twice, even when its host is cut off
        ImageID: localhost/serviced-shop:example
        Command: shop billing {{plus (getContext . "firstPort") 20}}
        Instances: {Min: 1, Max: 1}
        OnDisconnect: fence
        RAMCommitment: 32M
        CPUCommitment: 0.1
        HealthChecks:
          answers: {HTTP: ':{{plus (getContext . "firstPort") 20}}/health'}
