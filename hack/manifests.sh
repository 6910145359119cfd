#!/usr/bin/env bash
# Writes the plain manifests in examples/ from the chart and examples/helm. It needs helm on PATH, or HELM.
set -euo pipefail
cd "$(dirname "$0")/../examples"

# manifest FILE RELEASE "TEMPLATE..." HELM_FLAG... writes FILE, which starts with the comment on standard input.
manifest() {
	local file=$1 release=$2 templates=$3 header objects template only=()
	shift 3
	header=$(cat)
	for template in $templates; do
		only+=(--show-only "templates/$template.yaml")
	done
	# Helm's versions differ in their blank lines.
	objects=$("${HELM:-helm}" template "$release" ../charts/plimsoll --namespace kube-system \
		"${only[@]}" "$@" | sed -e 1d -e '/^# Source: /d' -e '/^$/d')
	printf '%s\n#\n# Generated from charts/plimsoll by hack/manifests.sh.\n%s\n' "$header" "$objects" >"$file"
}

all='serviceaccount rbac deployment disruptionbudget'

# The further rule lets an edit of --expander to a chain with priority work.
manifest cluster-autoscaler.yaml cluster-autoscaler "$all" -f helm/aws.yaml \
	--set-json 'rbac.namespaceRules=[{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "watch"]}]' <<'END'
# Plimsoll on EKS. Before applying a copy, replace:
#
#   registry.example.com/plimsoll:dev   with the image that you built and pushed
#   my-cluster                          with the name in your groups' tags, here and in the IAM policy
#   the role-arn annotation             with a role that has a policy from iam/. With EKS Pod Identity, remove it
#
# --consolidation moves pods to lower the bill. See docs/consolidation.md, and try --consolidation-dry-run first.
# The rules cover these flags and the priority expander. The chart has those of the core's further features.
END

manifest ocean.yaml cluster-autoscaler deployment -f helm/aws.yaml -f helm/ocean.yaml <<'END'
# Plimsoll with Spot Ocean. Read the warning in docs/ocean.md first. This Deployment replaces the one in
# cluster-autoscaler.yaml, which has the account and its rights. Make that file's replacements in both. After "ocean:",
# my-cluster is the Ocean cluster's ID, name or controller ID. Remove the "asg:" flag to do without Auto Scaling groups.
#
#   kubectl -n kube-system create secret generic spot-credentials --from-file=credentials=$HOME/.spotinst/credentials
#   kubectl apply -f cluster-autoscaler.yaml -f ocean.yaml
END

manifest huawei.yaml cluster-autoscaler "$all" -f helm/huawei.yaml <<'END'
# Plimsoll on Huawei Cloud. Read docs/huawei.md first. In a copy, replace the image with the one that you built and
# pushed, and the tag after "asg:tag=" with one of your groups. Then:
#
#   kubectl -n kube-system create secret generic cloud-config --from-file=cloud-config=huawei-cloud-config.ini
#   kubectl apply -f huawei.yaml
END

manifest gke.yaml plimsoll "$all" -f helm/gke.yaml <<'END'
# Plimsoll on GKE. Read docs/gke.md first. In a copy, replace the image with the one that you built and pushed, the
# Google service account, --gke-cluster, and the Dataproc cluster and limits in --node-group-auto-discovery.
# Nothing here is named cluster-autoscaler, as GKE's own autoscaler has that name.
END
