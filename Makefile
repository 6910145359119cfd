# Every target but test-race compiles with the same flags, so they share one build cache.
export CGO_ENABLED := 0

GOLANGCI_LINT ?= golangci-lint
ARCH ?= $(shell go env GOARCH)
SCENARIO ?= examples/scenarios/day.yaml
FIRST_SEED ?= 1
SEEDS ?= 10000
COST ?= rig

# The nested module is tested from here, with the dependency versions that the binary has.
PACKAGES := ./...
PACKAGES += k8s.io/autoscaler/cluster-autoscaler/apis/... # compat
# Go's test cache cannot see that the end-to-end test builds the autoscaler, so results are never reused.
GO_TEST := go test -vet=off -count=1

.PHONY: help build test test-race test-moto test-terraform test-compat demo chaos bench bench-cost data generate verify vet lint check-image presubmit

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Write bin/cluster-autoscaler and bin/plimsoll
	go build -ldflags '-s -w' -o bin/ ./cmd/cluster-autoscaler ./cmd/plimsoll

# The end-to-end test mostly waits, so it starts first and has a slot of its own.
test: ## Run every test, the end-to-end one included
	$(GO_TEST) -p 3 -timeout 45m ./test/e2e $(PACKAGES)

# The end-to-end test is left out: its work is done in other processes, which the detector does not see.
test-race: export CGO_ENABLED := 1
test-race: ## Run the in-process tests and 200 chaos seeds under the race detector (needs a C compiler)
	$(GO_TEST) -race -timeout 30m $$(go list ./... | grep -v -e /test/e2e -e /internal/rig)
	$(GO_TEST) -race -timeout 30m -run '^TestChaos$$' ./internal/sim -args -chaos.seeds=200

test-moto: ## Run the end-to-end flow against moto (needs moto_server on PATH, or MOTO_SERVER)
	$(GO_TEST) -timeout 45m -tags moto -run Moto ./test/e2e

test-terraform: ## Test the Terraform module and read its user data (needs tofu on PATH, or TOFU)
	$(GO_TEST) -tags terraform ./examples/terraform

test-compat: ## Run the core's own tests against compat/apis
	hack/test-compat.sh

demo: ## Simulate SCENARIO, by default a day, and compare its bill with the least-waste expander's
	@go build -ldflags '-s -w' -o bin/demo ./internal/sim/demo
	@bin/demo $(SCENARIO)

chaos: ## Run SEEDS random fault scenarios, from FIRST_SEED
	$(GO_TEST) -timeout 0 -v -run '^TestChaos(WithOcean)?$$' ./internal/sim -args -chaos.first=$(FIRST_SEED) -chaos.seeds=$(SEEDS)

bench: ## Run the benchmarks, one package at a time
	$(GO_TEST) -p 1 -timeout 60m -run '^$$' -bench . -benchmem ./...

bench-cost: build ## Compare bills with Karpenter's on a real control plane, or as COST says (see docs/performance.md)
	go build -ldflags '-s -w' -o bin/cost ./internal/bench/cost
	bin/cost $(COST)

data: ## Rewrite the built-in catalogue and prices (needs moto_server; DATA_FLAGS=-aws reads AWS instead)
	go run ./hack/data $(DATA_FLAGS)

generate: ## Rewrite the generated code
	compat/apis/hack/generate.sh

verify: ## Fail if generated code is stale or a Go file is not formatted
	hack/verify.sh

vet: ## Run go vet
	go vet -tags moto,terraform $(PACKAGES)

lint: ## Lint code and tests (needs golangci-lint v2)
	$(GOLANGCI_LINT) run
	cd compat/apis && $(GOLANGCI_LINT) run

check-image: ## Build and check the image for ARCH on stand-in base images (needs buildah)
	hack/check-image.sh $(ARCH)

presubmit: verify vet lint test ## Run what a change should pass before review
