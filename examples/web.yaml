# serviced apply examples/web.yaml --wait
# Change the greeting and apply it again to see a rolling update.
Name: web
Services:
  - Name: web
    Context:
      greeting: Hello
    Services:
      - Name: store
        ImageID: busybox:1.36
        Args: [httpd, -f, -p, "9000", -h, /tmp]
        Instances: 1
        RAMCommitment: 16M
        StopSeconds: 2
        HealthChecks:
          listening: {TCP: 9000, Interval: 2}
        Update: {Order: stop-first}

      - Name: site
        ImageID: busybox:1.36
        Args: [httpd, -f, -p, "8080", -h, /www]
        Instances: 3
        RAMCommitment: 16M
        StopSeconds: 2
        DependsOn: store
        ConfigFiles:
          /www/index.html:
            Content: |
              {{getContext . "greeting"}} from instance {{.InstanceID}}
        HealthChecks:
          page: {HTTP: ":8080/index.html", Interval: 2}
        Update: {Order: start-first, BatchSize: 1, DeadlineSeconds: 120}
