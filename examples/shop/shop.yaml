# The application that `make run` applies. Every service runs the program in
# this directory, in an image that holds nothing else: not even a shell, so the
# health checks use HTTP.
#
# The program takes its ports from SERVICED_PORT_* and SERVICED_IMPORT_*, so it
# also runs without Docker, where instances share one localhost.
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
        Instances: {Min: 1, Default: 3, Max: 10}
        HostPolicy: PREFER_SEPARATE
        RAMCommitment: 32M
        CPUCommitment: 0.1
        Environment:
          - SHOP_TITLE={{getContext . "title"}}
        DependsOn: [billing, worker]
        Endpoints:
          - Name: http
            Purpose: export
            Application: web
            PortNumber: 8000
            VHosts: [localhost]
          # These two appear on localhost, wherever their services run.
          - {Name: worker, Purpose: import, Application: worker, PortNumber: 8001}
          - {Name: billing, Purpose: import, Application: billing, PortNumber: 8002}
        HealthChecks:
          answers: {HTTP: ":8000/health"}

      - Name: worker
        Description: Packs its share of the orders
        ImageID: localhost/serviced-shop:example
        Command: shop worker
        Instances: {Min: 0, Default: 2, Max: 10}
        RAMCommitment: 32M
        CPUCommitment: 0.25
        Endpoints:
          - {Name: http, Purpose: export, Application: worker, PortNumber: 8000}
        HealthChecks:
          answers: {HTTP: ":8000/health"}

      - Name: billing
        Description: Must never run twice, even when its host is cut off
        ImageID: localhost/serviced-shop:example
        Command: shop billing
        Instances: {Min: 1, Max: 1}
        OnDisconnect: fence
        RAMCommitment: 32M
        CPUCommitment: 0.1
        Endpoints:
          - {Name: http, Purpose: export, Application: billing, PortNumber: 8000}
        HealthChecks:
          answers: {HTTP: ":8000/health"}
