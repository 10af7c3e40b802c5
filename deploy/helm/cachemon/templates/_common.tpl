{{- define "cachemon.name" -}}
{{ contains "cachemon" .Release.Name | ternary .Release.Name (printf "%s-cachemon" .Release.Name) }}
{{- end }}

{{- define "cachemon.selector" -}}
app.kubernetes.io/name: cachemon
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "cachemon.labels" -}}
{{ include "cachemon.selector" . }}
app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "cachemon.image" -}}
{{- $repository := required "set image.repository to where you pushed the result of `./quickstart image`" .Values.image.repository -}}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* The container's own host name is the pod's, which changes with each upgrade. */}}
{{- define "cachemon.nodeName" -}}
- name: CACHEMON_HOST
  valueFrom:
    fieldRef: {fieldPath: spec.nodeName}
{{- end }}
