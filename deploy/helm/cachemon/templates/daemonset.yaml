apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "cachemon.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "cachemon.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "cachemon.selector" . | nindent 6 }}
  updateStrategy:
    # Two daemons cannot share a history, so the old one goes first.
    rollingUpdate: {maxSurge: 0, maxUnavailable: {{ toJson .Values.maxUnavailable }}}
  template:
    metadata:
      labels:
        {{- merge (include "cachemon.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "kubectl.kubernetes.io/default-container" "cachemond") .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      # The daemon samples only its own PID namespace.
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The daemon may take a minute to store its last samples, after the shipper has had its turn.
      terminationGracePeriodSeconds: 120
      {{- if .Values.clickhouse.url }}
      # The shipper needs the daemon while it stops. The kubelet stops a sidecar last, so that is the daemon.
      initContainers:
        - {{- include "cachemon.shipperSetUp" . | nindent 10 }}
        - restartPolicy: Always
          {{- include "cachemon.daemon" . | nindent 10 }}
      containers:
        - {{- include "cachemon.shipper" . | nindent 10 }}
      {{- else }}
      containers:
        - {{- include "cachemon.daemon" . | nindent 10 }}
      {{- end }}
      volumes:
        - name: state
          hostPath: {path: {{ quote .Values.stateDir }}, type: DirectoryOrCreate}
        - name: socket
          emptyDir: {}
        - name: downloads
          emptyDir: {}
        # Only the links' names are read. The logs that they lead to are not mounted.
        - name: container-logs
          hostPath: {path: /var/log/containers, type: Directory}
        {{- with .Values.metrics.tokenSecret }}
        - name: token
          secret:
            secretName: {{ quote . }}
            items: [{key: token, path: token}]
            defaultMode: 256 # 0400
        {{- end }}
        {{- if .Values.clickhouse.url }}
        - name: ship-state
          hostPath: {path: {{ quote .Values.clickhouse.stateDir }}, type: DirectoryOrCreate}
        {{- with .Values.clickhouse.caConfigMap }}
        - name: clickhouse-ca
          configMap:
            name: {{ quote . }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
        {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
