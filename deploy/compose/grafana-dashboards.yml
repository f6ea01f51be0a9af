apiVersion: 1
providers:
  - name: pqdns
    type: file
    options:
      path: /etc/grafana/dashboards
