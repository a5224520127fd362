# Laid over dev/compose.yaml: Grafana gets the plugin from its unpacked zip, and nothing is built.
# Paths are relative to dev/.
services:
  grafana:
    volumes:
      - ../.build/plugins/rollhouse-clickhouse-datasource:/var/lib/grafana/plugins/rollhouse-clickhouse-datasource:ro
    depends_on: !override
      clickhouse:
        condition: service_healthy
