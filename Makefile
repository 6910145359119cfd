# Every target but test-race compiles with the same flags, so they share one build cache.
export CGO_ENABLED := 0

GOLANGCI_LINT ?= golangci-lint
ARCH ?= $(shell go env GOARCH)
SCENARIO ?= day
FIRST_SEED ?= 1
SEEDS ?= 10000
CLOUD ?=
COST ?= rig

# The nested module is tested from here, with the dependency versions that the binary has.
PACKAGES := ./...
PACKAGES += k8s.io/autoscaler/cluster-autoscaler/apis/... # compat
# Go's test cache cannot see that the end-to-end test builds the autoscaler, so results are never reused.
GO_TEST := go test -vet=off -count=1

.PHONY: help build test test-race test-moto test-terraform test-compat test-chart test-alerts test-browser demo chaos bench bench-cost
.PHONY: dist check-dist check-image data crds docs picture generate verify vet lint presubmit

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
	$(GO_TEST) -race -timeout 30m -run '^TestChaos$$/^asg$$' ./internal/sim -args -chaos.seeds=200

test-moto: ## Run the end-to-end flow against moto (needs moto_server on PATH, or MOTO_SERVER)
	$(GO_TEST) -timeout 45m -tags moto -run Moto ./test/e2e

test-terraform: ## Test the Terraform module and read its user data (needs tofu on PATH, or TOFU)
	$(GO_TEST) -tags terraform ./examples/terraform

test-compat: ## Run the core's own tests against compat/apis
	hack/test-compat.sh

test-chart: ## Install the Helm chart on a real control plane and run what it renders (needs helm on PATH, or HELM)
	$(GO_TEST) -timeout 45m -tags helm -run '^TestChart' ./test/e2e

test-alerts: ## Test the alert rules and the dashboard's queries (needs promtool on PATH, or PROMTOOL)
	$(GO_TEST) -tags promtool -run '^TestChart' ./test/e2e

test-browser: ## Test the HTML report in Chromium (needs chromium on PATH, or CHROMIUM)
	$(GO_TEST) -tags browser -run Chromium ./internal/report

demo: ## Simulate SCENARIO, by default a day, and compare its bill with the least-waste expander's
	@go build -ldflags '-s -w' -o bin/ ./cmd/plimsoll
	@bin/plimsoll simulate $(SCENARIO) --timeline --report bin/demo.html
	@echo "The charts are in bin/demo.html."

chaos: ## Run SEEDS random fault scenarios, from FIRST_SEED, on one CLOUD or on all
	$(GO_TEST) -timeout 0 -v -run '^TestChaos$$/$(CLOUD)' ./internal/sim -args -chaos.first=$(FIRST_SEED) -chaos.seeds=$(SEEDS)

bench: ## Time what docs/performance.md lists. SPEED=stock,large,week adds the slow runs
	$(GO_TEST) -p 1 -timeout 0 -run '^$$' -bench . -benchtime 1x ./internal/speed ./cmd/plimsoll

bench-cost: build ## Compare bills with Karpenter's on a real control plane, or as COST says (see docs/performance.md)
	go build -ldflags '-s -w' -o bin/cost ./internal/bench/cost
	bin/cost $(COST)

dist: ## Write archives and checksums to dist/ (PLATFORMS=linux/amd64 chooses some, VERSION names them)
	hack/dist.sh

check-dist: ## Check that an archive, a clone and a source tarball each run the demo
	hack/dist-check.sh

data: ## Rewrite the built-in catalogue and prices (needs moto_server; DATA_FLAGS=-aws reads AWS instead)
	go run ./hack/data $(DATA_FLAGS)

crds: ## Copy the core's CRDs into the chart, for crds.install
	hack/chart-crds.sh

docs: ## Rewrite the manifests in examples/ and the tables in docs/reference (needs helm on PATH, or HELM)
	hack/generate.sh

picture: build ## Remake docs/images/report.png (needs Chromium)
	hack/picture.sh

generate: docs ## Rewrite all that is generated
	compat/apis/hack/generate.sh

verify: ## Fail if generated code is stale or a Go file is not formatted
	hack/verify.sh

vet: ## Run go vet
	go vet -tags moto,terraform,helm,promtool,browser $(PACKAGES)

lint: ## Lint code and tests (needs golangci-lint v2)
	$(GOLANGCI_LINT) run
	cd compat/apis && $(GOLANGCI_LINT) run

check-image: ## Build and check the image for ARCH on stand-in base images (needs buildah)
	hack/check-image.sh $(ARCH)

presubmit: verify vet lint test ## Run what a change should pass before review
