#!/usr/bin/env bash
# Writes an archive for each of $PLATFORMS, and their checksums, to $DIST.
# $VERSION names them and is what --version shows. By default it is the version of a plain build.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0

platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}
dist=${DIST:-dist}
commands=(./cmd/cluster-autoscaler ./cmd/plimsoll)
version=${VERSION:-$(go run -buildvcs=true ./cmd/internal/version/number)}

fail() {
	echo "$*" >&2
	exit 1
}

[[ $version =~ ^[[:alnum:]][[:alnum:].+_-]*$ ]] || fail "VERSION is \"$version\": write one such as v0.1.0"
for platform in $platforms; do
	[[ $platform =~ ^(linux|darwin)/(amd64|arm64)$ ]] || fail "PLATFORMS has \"$platform\": write linux or darwin, a slash, and amd64 or arm64"
done

# The licences and notices of all that is linked in.
third_party() {
	{
		echo "Go $(go env GOROOT)"
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' "${commands[@]}" | sort -u
	} | while read -r module dir; do
		find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) ! -name '*.go' | sort |
			while read -r file; do
				printf '\n==== %s: %s\n\n' "$module" "${file##*/}"
				cat "$file"
			done
	done
}

case $(tar --version) in
*GNU*) anonymous=(--owner=0 --group=0 --numeric-owner) ;;
*) anonymous=(--uid 0 --gid 0 --numeric-owner --no-xattrs) ;;
esac

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
for platform in $platforms; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	name=plimsoll_${version}_${GOOS}_$GOARCH
	root=$stage/$name
	echo "Building $name"
	mkdir -p "$root/examples/scenarios"
	go build -ldflags "-s -w -X $(go list ./cmd/internal/version).release=$version" -o "$root/" "${commands[@]}"
	cp -R LICENSE NOTICE README.md CHANGELOG.md docs charts "$root"
	cp examples/scenarios/*.{yaml,csv} "$root/examples/scenarios"
	third_party >"$root/THIRD_PARTY_NOTICES"
	COPYFILE_DISABLE=1 tar "${anonymous[@]}" -czf "$root.tar.gz" -C "$stage" "$name"
	rm -r "$root"
done

mkdir -p "$dist"
mv "$stage"/*.tar.gz "$dist"
cd "$dist"
sum=(sha256sum)
command -v sha256sum >/dev/null || sum=(shasum -a 256)
# Archives of this version from an earlier run, for other platforms, are listed too.
"${sum[@]}" "plimsoll_${version}"_*.tar.gz | tee "plimsoll_${version}_checksums.txt"
