apiVersion: 1

providers:
  - name: rollhouse
    folder: Rollhouse
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
