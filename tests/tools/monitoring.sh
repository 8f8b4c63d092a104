#!/usr/bin/env bash
# Installs the Prometheus and the browser that test /metrics and the dashboard.
set -euo pipefail
cd "$(dirname "$0")/../.."

had_prometheus=$(command -v prometheus || true)
deploy/install-dependencies.sh prometheus chromium fonts-dejavu-core
# Debian starts what it installs, but the tests run their own.
if [ -z "$had_prometheus" ] && command -v prometheus >/dev/null; then
  as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  if [ -d /run/systemd/system ]; then
    "${as_root[@]}" systemctl disable --now prometheus
  else
    "${as_root[@]}" invoke-rc.d prometheus stop || true
  fi
fi
