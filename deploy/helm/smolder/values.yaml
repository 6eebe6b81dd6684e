# The Pyroscope server, as in http://pyroscope.pyroscope.svc:4040. Without it, each node only keeps
# its history.
url: ""

credentials:
  # For basic authentication, with passwordKey.
  username: ""
  # The value of X-Scope-OrgID.
  tenant: ""
  # A Secret that exists in the release's namespace. The keys that are named below are mounted as
  # files, and a changed password or token needs no restart.
  secret: ""
  passwordKey: ""
  # A bearer token.
  tokenKey: ""
  # Authorities to trust, in place of the image's.
  caKey: ""
  # A client certificate, and its key if that is apart from it.
  certKey: ""
  privateKeyKey: ""

# More of smolder.conf, which overrides the chart's. A change restarts the pods.
#   settings: |
#     [sampling]
#     off-cpu = yes
settings: ""

# Each daemon watches its own node's pods, for their owners, labels and annotations. Without that,
# it has no rights in the cluster, names pods from the node's files, and cannot see a pod opt out.
watchPods: true

# CAP_SYS_ADMIN, which opens timers where kernel.perf_event_paranoid is 3 or more, as on Debian and
# Ubuntu, and probes before Linux 6.10.
sysAdmin: true

image:
  repository: smolder
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
# As in [{name: registry}].
imagePullSecrets: []

resources:
  requests:
    cpu: 20m
    memory: 96Mi
  # A second line behind the daemon's own limit, which grows with the node's CPUs.
  limits:
    memory: 512Mi

nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
priorityClassName: ""

# For the Prometheus Operator, in place of the prometheus.io annotations.
podMonitor:
  enabled: false
  # What your Prometheus selects PodMonitors by, as in {release: kube-prometheus-stack}.
  labels: {}
  # Prometheus's own, if empty.
  interval: ""
