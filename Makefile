# See docs/development.md.

PKGS := ./...
BIN := bin
ARGS :=
FOR := 10m
SEED := 0

LINT_VERSION := 2.12.2
LINT_PREFIX := .cache/golangci-lint-$(LINT_VERSION)
LINT := $(LINT_PREFIX)/bin/golangci-lint

NFPM_VERSION := 2.46.3
NFPM := .cache/nfpm-$(NFPM_VERSION)/bin/nfpm

export CGO_ENABLED := 0
# A release and the simulation need -trimpath. With it everywhere, they share the other builds' cache.
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath

UI := web/ui
UI_PACKAGES := $(UI)/node_modules/.package-lock.json

# The extender is a module of its own, which is checked too unless PKGS picks a part.
in_extender = $(if $(filter ./...,$(PKGS)),cd extender && $(1) ./...)

.PHONY: build docs fixture dist nfpm extender ui ui-check browser examples run run-cluster test e2e nvidia amd intel chaos sim fuzz vuln lint fmt vet bench clean

build:
	go build -o "$(BIN)/serviced" .

dist:
	@scripts/dist

# Prints its path, for scripts/package.
nfpm: $(NFPM)
	@echo "$(abspath $(NFPM))"

extender:
	go build -C extender -o "$(abspath $(BIN))/serviced-extender" .

docs:
	go generate ./...

# What this writes is committed, so that go build needs no Node.js.
ui: $(UI_PACKAGES)
	go generate ./web
	cd $(UI) && npm run --silent format && npm run --silent types && npm run --silent build

ui-check: $(UI_PACKAGES)
	cd $(UI) && npm run --silent check && npm run --silent fresh && npm run --silent test

browser: $(UI_PACKAGES)
	cd $(UI) && npx playwright test $(ARGS)

examples:
	go build -o "$(BIN)/" ./examples/shop ./examples/tour

run: build examples
	@exec "$(BIN)/tour" --template examples/shop/shop.yaml $(ARGS)

run-cluster: build examples
	@exec "$(BIN)/tour" --cluster --template examples/shop/shop.yaml $(ARGS)

test:
	@MAKE="$(MAKE)" scripts/test

e2e:
	go test -tags e2e -count 1 -timeout 20m -parallel 4 -v ./e2e $(ARGS)

nvidia:
	scripts/install-nvidia
	go test -tags e2e,nvidia -count 1 -v ./e2e -run '^TestNVIDIA' $(ARGS)

amd:
	scripts/install-rocm
	go test -tags e2e,amd -count 1 -v ./e2e -run '^TestAMD' $(ARGS)

intel:
	scripts/install-level-zero
	go test -tags e2e,intel -count 1 -v ./e2e -run '^TestIntel' $(ARGS)

fixture:
	go test -tags e2e -count 1 -v ./e2e -run '^TestAddFixture$$' -fixture

# One after the other, since the field failures at their full size would starve the cluster under faults.
chaos:
	go test -tags e2e -count 1 -timeout 0 -v ./e2e -run '^TestChaos$$' -chaos.for $(FOR) -chaos.seed $(SEED)
	go test -tags e2e,chaos -count 1 -timeout 60m -v ./e2e -run '^TestFieldFailure(03|05|18)' $(ARGS)

sim:
	go run ./scripts/sim $(ARGS)

fuzz:
	scripts/fuzz $(ARGS)

vuln:
	scripts/vuln

lint: $(LINT)
	$(LINT) run $(PKGS)
	$(call in_extender,"$(abspath $(LINT))" run)

fmt: $(LINT)
	$(LINT) fmt $(PKGS)
	$(call in_extender,"$(abspath $(LINT))" fmt)

vet:
	go vet -tags amd,e2e,intel,nvidia,sim $(PKGS)
	go run ./scripts/typecheck darwin $(PKGS)
	$(call in_extender,go vet)

bench:
	go run ./bench $(or $(ARGS),all)

clean:
	rm -rf bin dist .cache

# Building it takes minutes, so conda-forge's build comes first.
$(LINT):
	command -v micromamba >/dev/null && micromamba create --quiet --yes --prefix "$(CURDIR)/$(LINT_PREFIX)" --channel conda-forge golangci-lint=$(LINT_VERSION) || \
		GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)

$(NFPM):
	GOOS= GOARCH= GOBIN="$(CURDIR)/$(@D)" go install -ldflags '-s -w' github.com/goreleaser/nfpm/v2/cmd/nfpm@v$(NFPM_VERSION)

$(UI_PACKAGES): $(UI)/package-lock.json
	cd $(UI) && npm ci --ignore-scripts
