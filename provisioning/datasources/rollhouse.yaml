# Grafana fills these in from its environment.
apiVersion: 1
datasources:
  - name: Rollhouse
    uid: rollhouse
    type: rollhouse-clickhouse-datasource
    access: proxy
    isDefault: true
    editable: true
    jsonData:
      host: ${CLICKHOUSE_HOST}
      port: ${CLICKHOUSE_PORT}
      protocol: http
      username: ${CLICKHOUSE_USER}
      defaultDatabase: ${CLICKHOUSE_DATABASE}
    secureJsonData:
      password: ${CLICKHOUSE_PASSWORD}
