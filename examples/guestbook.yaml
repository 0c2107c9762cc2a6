# serviced apply examples/guestbook.yaml --wait
# It needs a host with the label data=true, and the secret db-password. docs/tutorial.md goes through it.
Name: guestbook
Services:
  - Name: guestbook
    Context:
      title: Our guestbook
    SnapshotPolicy: {Schedule: "@daily", Keep: 7}
    Services:
      - Name: db
        ImageID: redis:7
        Command: redis-server --dir /data --appendonly yes --requirepass "$PASSWORD"
        Instances: 1
        RAMCommitment: 64M
        Constraints: data=true
        Secrets: [{Name: db-password, Variable: PASSWORD}]
        Volumes: [{ResourcePath: db, ContainerPath: /data}]
        HealthChecks:
          listening: {TCP: 6379, Interval: 1}

      - Name: web
        ImageID: busybox:1.36
        Args: [httpd, -f, -p, "8080", -h, /www]
        Instances: 3
        HostPolicy: PREFER_SEPARATE
        RAMCommitment: 16M
        DependsOn: db
        Secrets: db-password
        Endpoints:
          - Name: http
            Purpose: export
            Application: web
            PortNumber: 8080
            PortList: [{PortAddr: ":8000", Protocol: http, Enabled: true}]
        HealthChecks:
          page: {HTTP: ":8080/", Interval: 1}
        ConfigFiles:
          /www/cgi-bin/index.cgi:
            Permissions: 0755
            Content: |
              #!/bin/sh
              # The name db leads to the database, on whichever host that runs.
              db() { printf 'AUTH "%s"\n%s\nQUIT\n' "$(cat /run/secrets/db-password)" "$1" | nc db 6379; }
              if [ "$REQUEST_METHOD" = POST ]; then
                db "RPUSH book \"$(head -c "$CONTENT_LENGTH" | tr -cd 'A-Za-z0-9 .,!?')\"" >/dev/null
              fi
              printf 'Content-Type: text/plain\r\n\r\n{{getContext . "title"}}\n'
              db 'LRANGE book 0 -1' | tr -d '\r' | grep -v '^[+*$]'
