# Every target but test-race compiles with the same flags, so they share one build cache.
export CGO_ENABLED := 0

GOLANGCI_LINT ?= golangci-lint
ARCH ?= $(shell go env GOARCH)

# The nested module is tested from here, with the dependency versions that the binary has.
PACKAGES := ./...
PACKAGES += k8s.io/autoscaler/cluster-autoscaler/apis/... # compat
GO_TEST := go test -vet=off

.PHONY: help build test test-race test-moto test-compat demo chaos bench data generate verify vet lint check-image presubmit

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Write bin/cluster-autoscaler and bin/plimsoll
	go build -ldflags '-s -w' -o bin/ ./cmd/cluster-autoscaler ./cmd/plimsoll

test: ## Run every test, the end-to-end one included
	$(GO_TEST) -timeout 45m $(PACKAGES)

test-compat: ## Run the core's own tests against compat/apis
	hack/test-compat.sh

bench: ## Run the benchmarks, one package at a time
	$(GO_TEST) -p 1 -timeout 60m -run '^$$' -bench . -benchmem ./...

generate: ## Rewrite the generated code
	compat/apis/hack/generate.sh

verify: ## Fail if generated code is stale or a Go file is not formatted
	hack/verify.sh

vet: ## Run go vet
	go vet $(PACKAGES)

lint: ## Lint code and tests (needs golangci-lint v2)
	$(GOLANGCI_LINT) run
	cd compat/apis && $(GOLANGCI_LINT) run

check-image: ## Build and check the image for ARCH on stand-in base images (needs buildah)
	hack/check-image.sh $(ARCH)

presubmit: verify vet lint test ## Run what a change should pass before review
