apiVersion: 1
providers:
  - name: reputed
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
