# Pyroscope and Grafana for a first look, reachable from this host alone:
#
#   docker compose -f deploy/compose.yaml up -d
#   sudo build/smolder daemon --url http://127.0.0.1:4040
#
# Then open http://127.0.0.1:3000/d/smolder-profiles. For Explore, sign in as admin, password admin.
# Pyroscope does not check who calls, and Grafana shows its dashboards to anyone, so put a proxy
# that checks in front of them before you publish their ports.
name: smolder

services:
  pyroscope:
    image: grafana/pyroscope:${PYROSCOPE_VERSION:-2.2.1}
    ports:
      - 127.0.0.1:4040:4040
    volumes:
      - pyroscope:/data

  grafana:
    image: grafana/grafana:${GRAFANA_VERSION:-13.2.3}
    depends_on:
      - pyroscope
    ports:
      - 127.0.0.1:3000:3000
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/smolder.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/smolder.yaml:ro
      - ./grafana/dashboards:/etc/grafana/smolder:ro
      - grafana:/var/lib/grafana

volumes:
  pyroscope:
  grafana:
