# For both architectures:
#   docker buildx build --platform linux/amd64,linux/arm64 --build-arg VERSION=v0.1.0 -t REGISTRY/plimsoll:v0.1.0 --push .

# The build image needs Go, a shell and /etc/ssl/certs/ca-certificates.crt. The base image needs nothing.
ARG BUILD_IMAGE=golang:1.26
ARG BASE_IMAGE=scratch

# Go cross-compiles, so this stage runs on the builder's own architecture, without emulation.
FROM --platform=$BUILDPLATFORM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN --mount=type=cache,target=/cache \
    GOMODCACHE=${GOMODCACHE:-/cache/modules} GOCACHE=${GOCACHE:-/cache/build} \
    CGO_ENABLED=0 GOOS=linux GOARCH=${TARGETARCH} \
    go build -ldflags "-s -w -X github.com/plimsoll-autoscaler/plimsoll/cmd/internal/version.release=${VERSION}" \
    -o /out/ ./cmd/cluster-autoscaler

FROM ${BASE_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY LICENSE NOTICE /licenses/
# Upstream's chart runs ./cluster-autoscaler from /.
COPY --from=build /out/cluster-autoscaler /cluster-autoscaler
WORKDIR /
USER 65532:65532
EXPOSE 8085
ENTRYPOINT ["/cluster-autoscaler"]
