#!/usr/bin/env bash
# Runs headless Chromium with the given arguments, in an empty profile and with no way to reach another host.
# It is $CHROMIUM, or else found on PATH.
set -euo pipefail

browser=${CHROMIUM:-$(command -v chromium || command -v chromium-browser || command -v google-chrome || true)}
if [[ -z $browser ]]; then
	echo "Chromium is not on PATH: install it, or set CHROMIUM to its path" >&2
	exit 1
fi
profile=$(mktemp -d)
# Its helper processes may still be writing there.
trap 'rm -rf "$profile" 2>/dev/null || true' EXIT

flags=(
	--headless --disable-gpu --disable-dev-shm-usage --no-first-run --user-data-dir="$profile"
	--disable-quic --disable-background-networking --disable-component-update --disable-sync
	--no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'
)
# It refuses to start as root with its sandbox on.
if [[ $EUID == 0 ]]; then
	flags+=(--no-sandbox)
fi
"$browser" "${flags[@]}" "$@"
