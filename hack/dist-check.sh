#!/usr/bin/env bash
# Checks that this platform's archive, a clone and a source tarball each run the demo and know their version.
set -euo pipefail
cd "$(dirname "$0")/.."

repo=$PWD
scenario=${SCENARIO:-hour}
core=$(go list -m -f '{{.Version}}' sigs.k8s.io/cluster-autoscaler)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# prints TEXT COMMAND... runs the command, and fails unless its output has the text.
prints() {
	local output
	output=$("${@:2}")
	if [[ $output != *"$1"* ]]; then
		printf '%s printed:\n%s\nwhich lacks: %s\n' "${*:2}" "$output" "$1" >&2
		exit 1
	fi
}

# versions DIR VERSION checks both binaries.
versions() {
	prints "Plimsoll $2 (Cluster Autoscaler core $core," "$1/plimsoll" --version
	prints "Plimsoll $2 (Cluster Autoscaler core $core," "$1/cluster-autoscaler" --version
}

echo "An archive"
VERSION=v0.0.0-check PLATFORMS=$(go env GOHOSTOS)/$(go env GOHOSTARCH) DIST=$scratch hack/dist.sh
cd "$scratch"
if command -v sha256sum >/dev/null; then sha256sum -c ./*_checksums.txt; else shasum -a 256 -c ./*_checksums.txt; fi
tar -xzf ./*.tar.gz
cd plimsoll_*/
versions . v0.0.0-check
prints "Apache License" cat LICENSE
prints "Plimsoll Authors" cat NOTICE
prints "==== sigs.k8s.io/cluster-autoscaler: LICENSE" cat THIRD_PARTY_NOTICES
prints least-waste ./plimsoll simulate "$scenario" --report report.html
prints "<svg" cat report.html
prints least-waste ./plimsoll simulate examples/scenarios/pods.csv --duration 20m

echo "A clone"
# Go's default, which a machine's settings may have turned off.
GOFLAGS="$(go env GOFLAGS) -buildvcs=auto"
export GOFLAGS
# A repository of its own has the uncommitted changes too, and needs no history here.
mkdir "$scratch/origin"
tar -C "$repo" -c --exclude=./.git --exclude=./.tools --exclude=./bin --exclude=./dist . | tar -C "$scratch/origin" -x --no-same-owner
git -C "$scratch/origin" init -q -b main
git -C "$scratch/origin" add -A
git -C "$scratch/origin" -c user.name=check -c user.email=check@example.invalid -c commit.gpgsign=false commit -qm check
git clone -q "file://$scratch/origin" "$scratch/source"
cd "$scratch/source"
commit=$(git rev-parse HEAD)
version=$(go run -buildvcs=true ./cmd/internal/version/number)
prints "${commit:0:12}" echo "$version"
prints least-waste make -s build demo SCENARIO="$scenario"
versions bin "$version"

# In the clone's place, so that Go's cache has its packages.
echo "A source tarball"
git archive -o "$scratch/source.tar" HEAD
cd "$scratch"
rm -rf source
mkdir source
cd source
tar -xf ../source.tar
prints least-waste make -s build demo SCENARIO="$scenario"
version=$(bin/plimsoll --version | cut -d ' ' -f 2)
prints "${commit:0:12}" echo "$version"
versions bin "$version"
echo "All three run the demo."
