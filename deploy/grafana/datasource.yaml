# For Grafana's provisioning/datasources/.
apiVersion: 1

datasources:
  - name: Pyroscope
    uid: pyroscope
    type: grafana-pyroscope-datasource
    access: proxy
    url: http://pyroscope:4040
    jsonData:
      # Keep this at or above smolder's interval: a shorter step leaves gaps in the graphs.
      minStep: 15s
