{{- define "cachemon.settings" -}}
{{- $taken := dict
  "metrics" "set metrics.address and metrics.port"
  "metrics-token-file" "set metrics.tokenSecret"
  "state-dir" "set stateDir"
  "socket" "cachectl and the shipper look for it at its usual path" }}
{{- range $key, $value := .Values.settings }}
{{- $option := $key | lower | replace "_" "-" }}
{{- if hasKey $taken $option }}
{{- fail (printf "settings.%s is the chart's own: %s" $key (get $taken $option)) }}
{{- end }}
{{- /* YAML reads on and off as booleans, and a large number would be printed as 1e+08. */}}
{{- if kindIs "bool" $value }}
{{- $value = ternary "on" "off" $value }}
{{- else if not (kindIs "string" $value) }}
{{- $value = toJson $value }}
{{- end }}
- {{ printf "--%s=%s" $option $value | quote }}
{{- end }}
{{- end }}

{{- define "cachemon.daemon" -}}
{{- $security := deepCopy .Values.securityContext }}
{{- $_ := set $security.capabilities "add" (concat $security.capabilities.add .Values.extraCapabilities | uniq) -}}
name: cachemond
{{ include "cachemon.image" . }}
args:
  - "--metrics={{ .Values.metrics.address }}:{{ .Values.metrics.port }}"
  {{- if .Values.metrics.tokenSecret }}
  - --metrics-token-file=/etc/cachemon/token
  {{- end }}
  {{- with include "cachemon.settings" . | trim }}
  {{- . | nindent 2 }}
  {{- end }}
env:
  {{- include "cachemon.nodeName" . | nindent 2 }}
ports:
  - {name: metrics, containerPort: {{ .Values.metrics.port }}}
# A start that upgrades the database can take minutes.
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 300
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 15
  timeoutSeconds: 10
  failureThreshold: 3
readinessProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 15
  timeoutSeconds: 10
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- toYaml $security | nindent 2 }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
volumeMounts:
  - {name: state, mountPath: /var/lib/cachemon}
  - {name: socket, mountPath: /run/cachemon}
  - {name: downloads, mountPath: /var/cache/cachemon}
  - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
  {{- if .Values.metrics.tokenSecret }}
  - {name: token, mountPath: /etc/cachemon, readOnly: true}
  {{- end }}
{{- end }}
