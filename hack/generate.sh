#!/usr/bin/env bash
# Rewrites the manifests in examples/ and the tables in docs/reference. It needs helm on PATH, or HELM.
set -euo pipefail
cd "$(dirname "$0")/.."

hack/manifests.sh
go run -ldflags '-s -w' ./hack/docs
