#!/bin/sh
# Starts Alertmanager with the destination in HARNESS_ALERTS_TO, since it reads no environment variable itself.
# Usage: start.sh DATA_DIR PROGRAM [FLAG...]
set -eu

data=${1:?Usage: start.sh DATA_DIR PROGRAM [FLAG...]}
program=${2:?Usage: start.sh DATA_DIR PROGRAM [FLAG...]}
shift 2
destination=${HARNESS_ALERTS_TO:-}

# The value may hold a password, so it is never repeated.
refuse() {
  echo "HARNESS_ALERTS_TO must be https://WEBHOOK, slack+https://WEBHOOK or smtp://[USER:PASSWORD@]HOST:PORT/RECIPIENT." >&2
  exit 2
}

quoted() {
  printf "'%s'" "$(printf %s "$1" | sed "s/'/''/g")"
}

webhook() {
  cat <<EOF
    webhook_configs:
      - url: $(quoted "$1")
        send_resolved: true
EOF
}

# Slack reads < and & as markup, and an agent's name must not be able to call a whole channel.
slack() {
  as_text='reReplaceAll "&" "&amp;" | reReplaceAll "<" "&lt;" | reReplaceAll ">" "&gt;"'
  cat <<EOF
    slack_configs:
      - api_url: $(quoted "$1")
        send_resolved: true
        title: &title '{{ .Status | toUpper }}: {{ .CommonLabels.alertname }}'
        fallback: *title
        text: |-
          {{ range .Alerts }}{{ .Annotations.summary | $as_text }}
          {{ if .Annotations.runbook_url }}{{ .Annotations.description | $as_text }}
          {{ with .Annotations.changes_url }}<{{ . }}|What changed> · {{ end }}<{{ .Annotations.dashboard_url }}|Dashboard> · <{{ .Annotations.traces_url }}|Traces> · <{{ .Annotations.runbook_url }}|Runbook>
          {{ end }}{{ end }}
EOF
}

# The address is read from the right, so that a password needs no escaping.
email() {
  recipient=${1##*/} server=${1%/*} user='' password='' tls=false
  case $server in *:*@*)
    login=${server%@*} server=${server##*@} tls=true
    user=${login%%:*} password=${login#*:}
  esac
  case $server in *:465) tls=false ;; esac # encrypted from the first byte, so it offers no STARTTLS
  case $recipient in ?*@?*) ;; *) refuse ;; esac
  case $server in *[@/]*) refuse ;; ?*:[0-9]*) ;; *) refuse ;; esac
  case $user in *@*) sender=$user ;; *) sender=${recipient%%,*} ;; esac
  cat <<EOF
    email_configs:
      - to: $(quoted "$recipient")
        from: $(quoted "$sender")
        smarthost: $(quoted "$server")
        auth_username: $(quoted "$user")
        auth_password: $(quoted "$password")
        require_tls: $tls
        send_resolved: true
        html: ''
        text: |-
          {{ range .Alerts }}{{ .Annotations.summary }}
          {{ if .Annotations.runbook_url }}{{ .Annotations.description }}

          {{ with .Annotations.changes_url }}What changed: {{ . }}
          {{ end }}Dashboard: {{ .Annotations.dashboard_url }}
          Traces: {{ .Annotations.traces_url }}
          Runbook: {{ .Annotations.runbook_url }}
          {{ end }}{{ end }}
EOF
}

case $destination in
  '') receiver='' ;;
  *[[:cntrl:]]*) refuse ;;
  https://hooks.slack.com/?* | slack+http://?* | slack+https://?*) receiver=$(slack "${destination#slack+}") ;;
  http://?* | https://?*) receiver=$(webhook "$destination") ;;
  smtp://?*/?*) receiver=$(email "${destination#smtp://}") ;;
  *) refuse ;;
esac

umask 077
mkdir -p "$data"
printf '%s\n' "$(cat "$(dirname "$0")/alertmanager.yml")" "$receiver" >"$data/alertmanager.yml"
exec "$program" --config.file="$data/alertmanager.yml" --storage.path="$data" --cluster.listen-address= "$@"
