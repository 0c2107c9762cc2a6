# serviced apply examples/compose.yaml --wait
# It then answers on port 8000 of every host, and reaches the store as store:9000.
# Apply it again with GREETING=Hi in the environment to see a rolling update.
name: hello
services:
  store:
    image: busybox:1.36
    command: httpd -f -p 9000 -h /tmp
    stop_grace_period: 2s
    x-serviced:
      HealthChecks:
        listening: {TCP: 9000, Interval: 2}

  site:
    image: busybox:1.36
    command: httpd -f -p 8080 -h /www
    stop_grace_period: 2s
    ports:
      - {target: 8080, published: "8000", app_protocol: http}
    depends_on:
      store:
        condition: service_healthy
    configs:
      - source: page
        target: /www/index.html
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/"]
      interval: 2s
    deploy:
      replicas: 3
      resources:
        reservations:
          memory: 16M
      update_config:
        parallelism: 1
        order: start-first

configs:
  page:
    content: |
      ${GREETING:-Hello} from serviced
