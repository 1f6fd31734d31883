apiVersion: 1
providers:
  - name: stockhold
    type: file
    options:
      path: /etc/grafana/dashboards
