{{- define "cachemon.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* The kubelet makes a hostPath for root, and the shipper does not run as root. */}}
{{- define "cachemon.shipperSetUp" -}}
name: ship-setup
{{ include "cachemon.image" . }}
command: [chown, cachemon-ship, /var/lib/cachemon-ship]
securityContext:
  {{- include "cachemon.confined" . | nindent 2 }}
  runAsUser: 0
  runAsGroup: 0
  capabilities: {drop: [ALL], add: [CHOWN]}
resources:
  {{- toYaml .Values.clickhouse.resources | nindent 2 }}
volumeMounts:
  - {name: ship-state, mountPath: /var/lib/cachemon-ship}
{{- end }}

{{- define "cachemon.shipper" -}}
name: ship
{{ include "cachemon.image" . }}
command: [cachemon-ship, --follow]
env:
  {{- include "cachemon.nodeName" . | nindent 2 }}
  - {name: STATE_DIRECTORY, value: /var/lib/cachemon-ship}
  {{- with .Values.clickhouse }}
  - {name: CLICKHOUSE_URL, value: {{ quote .url }}}
  {{- if .user }}
  - {name: CLICKHOUSE_USER, value: {{ quote .user }}}
  {{- end }}
  {{- if .passwordSecret }}
  - name: CLICKHOUSE_PASSWORD
    valueFrom:
      secretKeyRef: {name: {{ quote .passwordSecret }}, key: password}
  {{- end }}
  {{- if .caConfigMap }}
  - {name: CURL_CA_BUNDLE, value: /etc/cachemon/ca.crt}
  {{- end }}
  {{- end }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- include "cachemon.confined" . | nindent 2 }}
  # The image's user cachemon-ship, in the group cachemon, which sees every user's samples.
  runAsUser: 60947
  runAsGroup: 60946
  runAsNonRoot: true
  capabilities: {drop: [ALL]}
resources:
  {{- toYaml .Values.clickhouse.resources | nindent 2 }}
volumeMounts:
  - {name: ship-state, mountPath: /var/lib/cachemon-ship}
  - {name: socket, mountPath: /run/cachemon, readOnly: true}
  {{- if .Values.clickhouse.caConfigMap }}
  - {name: clickhouse-ca, mountPath: /etc/cachemon, readOnly: true}
  {{- end }}
{{- end }}
