# docker compose -f docker/compose.yaml up --build --scale worker=3
# Only `serve` asks for a password, so ports are published on loopback only.
name: streamnb

services:
  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # The topics are the model, so they must outlive the container.
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data
    ports:
      - 127.0.0.1:9092:9092
    healthcheck:
      test: /opt/kafka/bin/kafka-broker-api-versions.sh --bootstrap-server kafka:19092
      interval: 10s
      start_period: 60s
    restart: unless-stopped

  worker:
    build: &build
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      STREAMNB_BOOTSTRAP: kafka:19092
      STREAMNB_NAME: ${STREAMNB_NAME:-mail}
      STREAMNB_MODEL: ${STREAMNB_MODEL:-spam}
      STREAMNB_CLIENT: confluent
    deploy:
      replicas: 2
    depends_on:
      kafka:
        condition: service_healthy
    read_only: true
    cap_drop: [ALL]
    # Time for the last commit and snapshot.
    stop_grace_period: 60s
    restart: unless-stopped

  serve:
    build: *build
    environment:
      STREAMNB_BOOTSTRAP: kafka:19092
      STREAMNB_NAME: ${STREAMNB_NAME:-mail}
      STREAMNB_MODEL: ${STREAMNB_MODEL:-spam}
      STREAMNB_CLIENT: confluent
      STREAMNB_HTTP: 0.0.0.0:8470
      STREAMNB_TOKEN: ${STREAMNB_TOKEN:-}
      # Where the image's health check asks.
      STREAMNB_METRICS_PORT: 8470
    # Without a token from the shell, a random one is made once and kept in the volume.
    entrypoint:
      - sh
      - -ec
      - |
        file=/var/lib/streamnb/token
        if [ -z "$$STREAMNB_TOKEN" ]; then
          umask 077
          [ -s $$file ] || python -c 'import secrets; print(secrets.token_hex())' > $$file
          STREAMNB_TOKEN=$$(cat $$file)
        fi
        exec streamnb serve
    volumes:
      - serve:/var/lib/streamnb
    ports:
      - 127.0.0.1:8470:8470
    depends_on:
      worker:
        condition: service_healthy
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
    ports:
      - 127.0.0.1:9090:9090
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/streamnb.json
    volumes:
      - ./grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
    ports:
      - 127.0.0.1:3000:3000
    depends_on: [prometheus]
    restart: unless-stopped

volumes:
  kafka:
  serve:
