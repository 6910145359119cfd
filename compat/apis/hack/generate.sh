#!/usr/bin/env bash
# Rewrites the generated code of this module. hack/tools/go.mod pins the generators.
set -euo pipefail

apis=$(cd "$(dirname "$0")/.." && pwd)
module=k8s.io/autoscaler/cluster-autoscaler/apis
group=autoscaling.x-k8s.io
tools=$apis/../../bin/codegen

GOBIN=$tools go -C "$apis/hack/tools" install tool
# The root module decides the versions of the Kubernetes libraries that the types refer to.
cd "$apis/../.."

gen() { "$tools/$1-gen" --go-header-file /dev/null "${@:2}"; }

# clients API VERSION [CLIENT-GEN FLAGS]
clients() {
	local dir=$apis/$1/client pkg=$module/$1/client types=$module/$1/$group/$2
	gen client --output-dir "$dir/clientset" --output-pkg "$pkg/clientset" \
		--clientset-name versioned --input-base "$module/$1" --input "$group/$2" "${@:3}"
	gen lister --output-dir "$dir/listers" --output-pkg "$pkg/listers" "$types"
	gen informer --output-dir "$dir/informers" --output-pkg "$pkg/informers" \
		--versioned-clientset-package "$pkg/clientset/versioned" --listers-package "$pkg/listers" "$types"
}

rm -rf "$apis"/*/client
gen deepcopy --output-file zz_generated.deepcopy.go \
	"$module"/{capacitybuffer,capacityquota}/$group/v1beta1 "$module/provisioningrequest/$group/v1"

# Only what the core imports: it reads quotas through controller-runtime, and applies only requests.
apply=provisioningrequest/client/applyconfiguration
gen applyconfiguration --output-dir "$apis/$apply" --output-pkg "$module/$apply" "$module/provisioningrequest/$group/v1"
clients provisioningrequest v1 --apply-configuration-package "$module/$apply"
clients capacitybuffer v1beta1
