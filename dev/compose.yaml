# Real servers for `make grafana`: Grafana at http://localhost:3000 and ClickHouse at http://localhost:8123.
# Neither asks for a password, so both are published on loopback only.
name: rollhouse

services:
  clickhouse:
    image: clickhouse/clickhouse-server:${CLICKHOUSE_VERSION:-latest}
    environment:
      CLICKHOUSE_SKIP_USER_SETUP: "1"
      CLICKHOUSE_SHARD_PORT: "9000"
    ports:
      - 127.0.0.1:8123:8123
      - 127.0.0.1:3000:3000
    volumes:
      - ./clickhouse/config.xml:/etc/clickhouse-server/config.d/rollhouse.xml:ro
      - ./clickhouse/users.xml:/etc/clickhouse-server/users.d/rollhouse.xml:ro
      - clickhouse:/var/lib/clickhouse
    healthcheck:
      test: [CMD, clickhouse-client, --query, SELECT 1]
      interval: 2s
      retries: 60

  # Builds a static backend, puts the plugin together, and loads sample web vitals.
  setup:
    image: rust:1-alpine
    working_dir: /source
    environment:
      CARGO_TARGET_DIR: /build/target
      CARGO_HOME: /build/cargo
      CLICKHOUSE_URL: http://clickhouse:8123
      CLICKHOUSE_DATABASE: rum
    volumes:
      - ..:/source:ro
      - build:/build
      - plugin:/plugin
    depends_on:
      clickhouse:
        condition: service_healthy
    command:
      - sh
      - -ec
      - |
        apk add --no-cache build-base
        cargo build --locked --release
        cp -R dist/. /plugin
        cp /build/target/release/gpx_rollhouse /plugin/gpx_rollhouse_linux_$$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
        /build/target/release/rollhouse vitals init
        /build/target/release/rollhouse vitals seed

  grafana:
    image: grafana/grafana:${GRAFANA_VERSION:-latest}
    # One network, so that ClickHouse has the same address for the plugin as for the tests.
    network_mode: service:clickhouse
    environment:
      GF_PLUGINS_ALLOW_LOADING_UNSIGNED_PLUGINS: rollhouse-clickhouse-datasource
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Admin
      CLICKHOUSE_HOST: 127.0.0.1
      CLICKHOUSE_PORT: "8123"
      CLICKHOUSE_USER: default
      CLICKHOUSE_DATABASE: rum
    volumes:
      - plugin:/var/lib/grafana/plugins/rollhouse-clickhouse-datasource:ro
      - ../provisioning:/etc/grafana/provisioning:ro
    depends_on:
      setup:
        condition: service_completed_successfully

volumes:
  build:
  clickhouse:
  plugin:
