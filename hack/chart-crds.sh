#!/usr/bin/env bash
# Copies the CRDs of the core, at the version in go.mod, into the chart, or into the copy of it that is named.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
into=${1:-$root/charts/plimsoll}/files/crds
core=sigs.k8s.io/cluster-autoscaler

go -C "$root" mod download "$core"
mkdir -p "$into"
# The module cache is read-only, and cp would carry that over.
install -m 644 "$(go -C "$root" list -m -f '{{.Dir}}' "$core")"/pkg/apis/config/crd/*.yaml "$into"
