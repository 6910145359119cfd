#!/usr/bin/env bash
# Builds the Dockerfile with buildah and checks the image. It needs no container engine, registry or download: the
# build image is a stand-in made from this machine's Go and shell. Run it as root, on Linux.
set -euo pipefail
cd "$(dirname "$0")/.."

native=$(go env GOHOSTARCH)
arch=${1:-$native}
if [[ $arch != amd64 && $arch != arm64 ]]; then
	echo "usage: $0 [amd64|arm64]" >&2
	exit 2
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export BUILDAH_ISOLATION=chroot
buildah() { command buildah --root "$scratch/storage" --runroot "$scratch/run" --storage-driver vfs "$@"; }

# check WHAT GOT WANT, where WANT is a pattern.
check() {
	# shellcheck disable=SC2053
	if [[ $2 != $3 ]]; then
		echo "FAIL $1: got '$2', want '$3'" >&2
		exit 1
	fi
	echo "ok   $1"
}

goroot=$(go env GOROOT) modules=$(go env GOMODCACHE) cache=$(go env GOCACHE)
go list -deps ./cmd/cluster-autoscaler >/dev/null # Fetches any module that is missing.

# Older versions of buildah look the build image up under the target's architecture, whatever FROM says.
stand_in=$(buildah from --arch "$arch" scratch)
root=$(buildah mount "$stand_in")
for file in /bin/sh /etc/ssl/certs/ca-certificates.crt $(ldd /bin/sh | grep -o '/[^ ]*'); do
	install -D "$file" "$root$file"
done
install -d -m 1777 "$root/tmp"
buildah config --env "PATH=$goroot/bin:/bin" --env "GOMODCACHE=$modules" --env "GOCACHE=$cache" --env GOPROXY=off "$stand_in"
buildah commit --quiet "$stand_in" localhost/build-stand-in
buildah commit --quiet "$(buildah from --arch "$arch" scratch)" localhost/base-stand-in

# Go's cache keys include source paths. With the caches at their own paths, only this repository is compiled again.
TMPDIR=$scratch buildah build --pull-never --platform "linux/$arch" --tag localhost/plimsoll \
	--build-arg BUILD_IMAGE=localhost/build-stand-in --build-arg BASE_IMAGE=localhost/base-stand-in \
	--build-arg VERSION=image-check \
	--volume "$goroot:$goroot:ro" --volume "$modules:$modules:ro" --volume "$cache:$cache" .

config() { buildah inspect --type image --format "{{.OCIv1.$1}}" localhost/plimsoll; }
container=$(buildah from --pull-never --arch "$arch" localhost/plimsoll)
root=$(buildah mount "$container")

check 'image architecture' "$(config Architecture)" "$arch"
check 'user' "$(config Config.User)" 65532:65532
check 'working directory' "$(config Config.WorkingDir)" /
check 'entry point' "$(config Config.Entrypoint)" '\[/cluster-autoscaler\]'
check 'binary architecture' "$(go version -m "$root/cluster-autoscaler" | grep GOARCH=)" "*=$arch"
check 'static binary' "$(go version -m "$root/cluster-autoscaler" | grep CGO_ENABLED=)" '*=0'
check 'CA certificates' "$(grep -m 1 BEGIN "$root/etc/ssl/certs/ca-certificates.crt")" '*BEGIN CERTIFICATE*'
if [[ $arch == "$native" ]]; then
	check 'runs as the chart runs it' "$(buildah run "$container" ./cluster-autoscaler --version)" 'Plimsoll image-check *'
else
	echo "This $native machine cannot run the $arch binary."
fi
