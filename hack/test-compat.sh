#!/usr/bin/env bash
# Runs the core's own tests of capacity buffers, capacity quotas and provisioning requests against compat/apis.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0

core=sigs.k8s.io/cluster-autoscaler
go mod download $core

# Those tests import Ginkgo, Gomega and testify. A scratch copy of go.mod keeps them out of ours, and the core's
# go.mod and go.sum pin them.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp go.mod "$scratch/"
cat go.sum "$(go list -m -f '{{.Dir}}' $core)/go.sum" >"$scratch/go.sum"

# The controller suite starts its own API server and etcd.
TEST_ASSET_KUBE_APISERVER=$(go tool -n kube-apiserver)
TEST_ASSET_ETCD=$(go tool -n go.etcd.io/etcd/server/v3)
export TEST_ASSET_KUBE_APISERVER TEST_ASSET_ETCD USE_EXISTING_CLUSTER=false

core_test() { go test -vet=off -modfile "$scratch/go.mod" -mod=mod "$@"; }

core_test $core/pkg/{capacitybuffer,provisioningrequest,resourcequotas/capacityquota}/... \
	$core/pkg/processors/{capacitybuffer,provreq} $core/pkg/test/integration/controllers
core_test -run Prov $core/pkg/test/integration/inmemory
