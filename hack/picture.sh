#!/usr/bin/env bash
# Remakes docs/images/report.png, the top of the demo's report. It needs bin/plimsoll and Chromium.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
bin/plimsoll simulate day --report "$scratch/report.html"
hack/chromium.sh --hide-scrollbars --window-size=1040,875 --screenshot="$PWD/docs/images/report.png" "file://$scratch/report.html"
