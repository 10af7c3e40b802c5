# docs/kubernetes.md explains these.

image:
  # Required: where you pushed the result of `./quickstart image`.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Keys of the config file, such as `rate: 49`. docs/configuration.md lists them.
settings: {}

# The node's folder for the history. It outlasts the pod, and `helm uninstall` too.
stateDir: /var/lib/cachemon

metrics:
  # "[::]" where pods have IPv6 addresses.
  address: 0.0.0.0
  port: 9464
  # The name of a Secret, whose key `token` scrapers must send.
  tokenSecret: ""

# For the Prometheus Operator.
podMonitor:
  enabled: false
  interval: 30s
  # Those by which your Prometheus selects its PodMonitors.
  labels: {}

clickhouse:
  # Setting it turns shipping on.
  url: ""
  user: ""
  # The name of a Secret with the key `password`.
  passwordSecret: ""
  # The name of a ConfigMap with the key `ca.crt`, if no public authority signed the server's certificate.
  caConfigMap: ""
  # The node's folder for how far it has shipped.
  stateDir: /var/lib/cachemon-ship
  resources:
    requests: {cpu: 5m, memory: 16Mi}
    limits: {cpu: 500m, memory: 256Mi}

# [SYS_ADMIN] where kernel.perf_event_paranoid is above 2, as on Debian's kernels.
extraCapabilities: []

# The daemon's.
securityContext:
  # It starts as root, and each of its processes gives up what it does not need.
  runAsUser: 0
  runAsGroup: 0
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
    add: [BPF, PERFMON, SETUID, SETGID, CHOWN, DAC_READ_SEARCH, SYS_PTRACE, CHECKPOINT_RESTORE, SYSLOG, KILL]
  # Some runtimes' default profile forbids bpf() and perf_event_open(), even with those capabilities.
  seccompProfile: {type: Unconfined}
  # The default profile lets it look only into processes that have the same profile.
  appArmorProfile: {type: Unconfined}

# The daemon's. The memory limit is the systemd unit's; docs/install.md says what it is made of.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {cpu: "1", memory: 1536Mi}

nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
# How many nodes go unsampled at once during an upgrade.
maxUnavailable: 10%
