# A whole cluster on one Linux machine: three ZooKeepers, Elasticsearch, two masters and an agent.
#
#   docker compose up --wait
#   docker compose exec -T master1 serviced apply - --wait < examples/web.yaml
#   docker compose exec master1 serviced ui
#
# docs/install.md lists the variables. Addresses are fixed, since the agent is on the
# machine's own network, where Compose's names mean nothing.
name: serviced

x-logging: &logging
  driver: json-file
  options: {max-size: 10m, max-file: "3"}

x-health: &health
  interval: 2s
  timeout: 10s
  retries: 5
  start_period: 3m

x-zookeeper: &zookeeper
  image: ${ZOOKEEPER_IMAGE:-zookeeper:3.8}
  restart: unless-stopped
  logging: *logging
  healthcheck:
    <<: *health
    # Only a member of a quorum has a mode.
    test: [CMD-SHELL, "echo srvr | nc -w 5 127.0.0.1 2181 | grep Mode"]

# The settings of packaging/zookeeper/zoo.cfg, which explains them.
x-zookeeper-settings: &zookeeper-settings
  ZOO_SERVERS: >-
    server.1=${SERVICED_NET:-172.29.79}.21:2888:3888;2181
    server.2=${SERVICED_NET:-172.29.79}.22:2888:3888;2181
    server.3=${SERVICED_NET:-172.29.79}.23:2888:3888;2181
  ZOO_TICK_TIME: 500
  ZOO_INIT_LIMIT: 60
  ZOO_SYNC_LIMIT: 8
  ZOO_MAX_CLIENT_CNXNS: 0
  ZOO_AUTOPURGE_SNAPRETAINCOUNT: 3
  ZOO_AUTOPURGE_PURGEINTERVAL: 1
  ZOO_ADMINSERVER_ENABLED: "false"
  ZOO_4LW_COMMANDS_WHITELIST: srvr,ruok,mntr
  ZOO_CFG_EXTRA: minSessionTimeout=1000 maxSessionTimeout=60000 clientPortListenBacklog=4096 nio.numWorkerThreads=0
  JVMFLAGS: -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:+ExitOnOutOfMemoryError

x-serviced: &serviced
  image: ${SERVICED_IMAGE:-serviced:local}
  pull_policy: never
  logging: *logging

x-master: &master
  <<: *serviced
  restart: unless-stopped
  environment:
    SERVICED_ELASTIC: http://elasticsearch:9200
    SERVICED_ELASTIC_USER: elastic
    SERVICED_ELASTIC_PASSWORD_FILE: /password/elastic
  healthcheck:
    <<: *health
    test: [CMD, serviced, probe]

services:
  zookeeper1:
    <<: *zookeeper
    environment: {<<: *zookeeper-settings, ZOO_MY_ID: 1}
    networks: {cluster: {ipv4_address: "${SERVICED_NET:-172.29.79}.21"}}
    volumes: ["zookeeper1:/data", "zookeeper1-log:/datalog"]

  zookeeper2:
    <<: *zookeeper
    environment: {<<: *zookeeper-settings, ZOO_MY_ID: 2}
    networks: {cluster: {ipv4_address: "${SERVICED_NET:-172.29.79}.22"}}
    volumes: ["zookeeper2:/data", "zookeeper2-log:/datalog"]

  zookeeper3:
    <<: *zookeeper
    environment: {<<: *zookeeper-settings, ZOO_MY_ID: 3}
    networks: {cluster: {ipv4_address: "${SERVICED_NET:-172.29.79}.23"}}
    volumes: ["zookeeper3:/data", "zookeeper3-log:/datalog"]

  # Makes up Elasticsearch's password, once. Its image wants a file that only its own user can read.
  password:
    <<: *serviced
    build:
      context: .
      args: [GO_IMAGE, BASE_IMAGE]
    network_mode: none
    volumes: ["password:/password"]
    entrypoint: [sh, -ec]
    command:
      - |
        cd /password
        if [ -s elastic ]; then exit 0; fi
        umask 077
        head -c 24 /dev/urandom | od -An -v -tx1 | tr -d ' \n' >new
        chown 1000:0 new
        mv new elastic

  elasticsearch:
    image: ${ELASTICSEARCH_IMAGE:-elasticsearch:8.19.14}
    restart: unless-stopped
    logging: *logging
    depends_on:
      password: {condition: service_completed_successfully}
    environment:
      discovery.type: single-node
      xpack.security.enabled: "true"
      ELASTIC_PASSWORD_FILE: /password/elastic
      ES_JAVA_OPTS: -Xms512m -Xmx512m
    networks: {cluster: {ipv4_address: "${SERVICED_NET:-172.29.79}.31"}}
    volumes: ["elasticsearch:/usr/share/elasticsearch/data", "password:/password:ro"]
    healthcheck:
      <<: *health
      test:
        - CMD-SHELL
        - echo "user=elastic:$$(cat /password/elastic)" | curl -fsS --config - 'http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow&timeout=5s'

  # The masters do not wait for Elasticsearch: they keep its records on disk until it answers.
  master1:
    <<: *master
    command: >-
      server --no-agent --name master1 --advertise ${SERVICED_NET:-172.29.79}.11
      --zk ${SERVICED_NET:-172.29.79}.21,${SERVICED_NET:-172.29.79}.22,${SERVICED_NET:-172.29.79}.23
    depends_on:
      password: {condition: service_completed_successfully}
      zookeeper1: {condition: service_healthy}
      zookeeper2: {condition: service_healthy}
      zookeeper3: {condition: service_healthy}
    networks: {cluster: {ipv4_address: "${SERVICED_NET:-172.29.79}.11"}}
    ports: ["${SERVICED_PUBLISH:-127.0.0.1}:4979:4979"]
    volumes: ["master1:/var/lib/serviced", "password:/password:ro"]

  # Leaves the other two a short-lived token each. Once they have joined, they ignore it.
  invite:
    <<: *serviced
    depends_on:
      master1: {condition: service_healthy}
    networks: {cluster: {ipv4_address: "${SERVICED_NET:-172.29.79}.41"}}
    volumes: ["master1:/var/lib/serviced:ro", "master2:/master2", "agent:/agent"]
    entrypoint: [sh, -ec]
    command:
      - |
        until [ -s /var/lib/serviced/admin.conf ]; do sleep 1; done
        umask 077
        master=$$(serviced host token default --master --ttl 10m)
        agent=$$(serviced host token default --ttl 10m)
        echo "SERVICED_JOIN=$$master" >/master2/join.conf
        echo "SERVICED_JOIN=$$agent" >/agent/join.conf

  master2:
    <<: *master
    command: server --no-agent --name master2 --advertise ${SERVICED_NET:-172.29.79}.12 --config-file /var/lib/serviced/join.conf
    depends_on:
      invite: {condition: service_completed_successfully}
    networks: {cluster: {ipv4_address: "${SERVICED_NET:-172.29.79}.12"}}
    ports: ["${SERVICED_PUBLISH:-127.0.0.1}:4980:4979"]
    volumes: ["master2:/var/lib/serviced", "password:/password:ro"]

  # It runs instances on this machine's engine. So it shares the engine's network,
  # and mounts its volume at the path where the engine keeps that.
  agent:
    <<: *serviced
    restart: unless-stopped
    command:
      - agent
      - --name=agent
      - --listen=${SERVICED_NET:-172.29.79}.1:4981
      - --data-dir=${DOCKER_ROOT:-/var/lib/docker}/volumes/${COMPOSE_PROJECT_NAME}_agent/_data
      - --config-file=${DOCKER_ROOT:-/var/lib/docker}/volumes/${COMPOSE_PROJECT_NAME}_agent/_data/join.conf
      - --hand-over # so that `down` leaves no instance behind
    stop_grace_period: 3m
    depends_on:
      invite: {condition: service_completed_successfully}
    network_mode: host
    volumes:
      - agent:${DOCKER_ROOT:-/var/lib/docker}/volumes/${COMPOSE_PROJECT_NAME}_agent/_data
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
    healthcheck:
      <<: *health
      test: [CMD, serviced, probe, "${SERVICED_NET:-172.29.79}.1:4981"]

networks:
  cluster:
    ipam:
      config: [{subnet: "${SERVICED_NET:-172.29.79}.0/24", gateway: "${SERVICED_NET:-172.29.79}.1"}]

volumes:
  zookeeper1:
  zookeeper1-log:
  zookeeper2:
  zookeeper2-log:
  zookeeper3:
  zookeeper3-log:
  elasticsearch:
  password:
  master1:
  master2:
  agent:
