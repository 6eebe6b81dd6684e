# For Grafana's provisioning/dashboards/. Loads the files of dashboards/ from `path`.
apiVersion: 1

providers:
  - name: smolder
    folder: smolder
    type: file
    options:
      path: /etc/grafana/smolder
