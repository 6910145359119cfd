#!/usr/bin/env bash
# Fails if a Go file is not formatted, or if "make generate" changes code, a manifest or a page. It needs no clean work tree.
set -euo pipefail
cd "$(dirname "$0")/.."

unformatted=$(gofmt -l .)
if [[ -n $unformatted ]]; then
	printf 'Run gofmt -w on:\n%s\n' "$unformatted" >&2
	exit 1
fi

checksums() {
	find . -name .tools -prune -o \( -name '*.go' -o -name '*.yaml' -o -name '*.md' \) -exec cksum {} + | sort -k 3
}

before=$(checksums)
make generate
if ! diff <(echo "$before") <(checksums); then
	echo 'The generated files above were stale and have been rewritten. Commit them.' >&2
	exit 1
fi
