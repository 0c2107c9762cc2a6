# The application that `make run` deploys. Every service runs the program in
# this directory, in an image that holds nothing else.
Name: shop
Version: "1.0"
Description: A small example with a web tier, workers and a singleton
Services:
  # The top service is the application. This one only groups the others, and
  # holds the values that they share.
  - Name: shop
    Context:
      title: The Corner Shop
    Services:
      - Name: web
        Description: Serves the shop's page, from as many hosts as it can
        ImageID: localhost/serviced-shop:example
        Command: shop web
        Instances: {Min: 1, Default: 3}
        HostPolicy: PREFER_SEPARATE
        RAMCommitment: 32M
        CPUCommitment: 0.1
        Environment:
          - SHOP_TITLE={{getContext . "title"}}

      - Name: worker
        Description: Packs its share of the orders
        ImageID: localhost/serviced-shop:example
        Command: shop worker {{.InstanceID}}
        Instances: {Min: 0, Default: 2}
        RAMCommitment: 32M
        CPUCommitment: 0.25

      - Name: billing
        Description: Must never run twice, even when its host is cut off
        ImageID: localhost/serviced-shop:example
        Command: shop billing
        Instances: {Min: 1, Max: 1}
        OnDisconnect: fence
        RAMCommitment: 32M
        CPUCommitment: 0.1
