version: "2"

run:
  timeout: 30m
  build-tags: [moto, terraform, helm, promtool, browser]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: none
  enable:
    - depguard
    - errcheck
    - errorlint
    - forbidigo
    - govet
    - importas
    - misspell
    - nilerr
    - revive
    - staticcheck
    - unused

  exclusions:
    rules:
      # Only a main package may end the process.
      - linters: [forbidigo]
        path: (^|/)(cmd/|hack/|main\.go$)

  settings:
    forbidigo:
      forbid:
        - pattern: ^(k?log\.(Fatal|Exit|FlushAndExit).*|os\.Exit)$
          msg: return an error instead

    importas:
      alias:
        - { pkg: k8s.io/api/core/v1, alias: apiv1 }
        - { pkg: k8s.io/apimachinery/pkg/apis/meta/v1, alias: metav1 }

    # Imports go one way: cmd -> wiring -> cloudprovider -> manager -> templates. Tests may reach across.
    depguard:
      rules:
        leaves:
          files: ["**/finding/*.go", "**/awsclient/*.go", "**/huaweiclient/*.go", "**/pricing/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/plimsoll-autoscaler/plimsoll/finding
            - github.com/plimsoll-autoscaler/plimsoll/internal/spreadsheet
          deny:
            - { pkg: github.com/plimsoll-autoscaler/plimsoll, desc: a leaf imports only finding and spreadsheet }
        below-manager:
          files: ["**/templates/**", "**/pricing/**", "**/config/**", "**/internal/catalogue/**", "!$test"]
          deny:
            - { pkg: github.com/plimsoll-autoscaler/plimsoll/manager, desc: the manager imports this package }
        below-adapter:
          files:
            - "**/awsclient/**"
            - "**/huaweiclient/**"
            - "**/config/**"
            - "**/finding/**"
            - "**/internal/catalogue/**"
            - "**/manager/**"
            - "**/pricing/**"
            - "**/templates/**"
            - "!$test"
          deny:
            - { pkg: github.com/plimsoll-autoscaler/plimsoll/cloudprovider, desc: the adapter imports this package }
            - { pkg: github.com/plimsoll-autoscaler/plimsoll/wiring, desc: the wiring imports this package }
            - { pkg: sigs.k8s.io/cluster-autoscaler, desc: only the adapter and what is above it know the core }
        cloud-neutral:
          files: ["**/cloudprovider/**", "**/manager/*.go", "**/pricing/*.go", "!$test"]
          deny:
            - { pkg: github.com/plimsoll-autoscaler/plimsoll/manager/asg, desc: only the wiring names a backend }
            - { pkg: github.com/plimsoll-autoscaler/plimsoll/manager/ocean, desc: only the wiring names a backend }
            - { pkg: github.com/plimsoll-autoscaler/plimsoll/manager/huawei, desc: only the wiring names a backend }
            - { pkg: github.com/plimsoll-autoscaler/plimsoll/manager/gke, desc: only the wiring names a backend }
            - { pkg: github.com/plimsoll-autoscaler/plimsoll/wiring, desc: the wiring imports this package }
            - { pkg: github.com/aws, desc: an SDK belongs to its backend }
            - { pkg: github.com/spotinst, desc: an SDK belongs to its backend }
            - { pkg: github.com/huaweicloud, desc: an SDK belongs to its backend }
            - { pkg: google.golang.org/api, desc: an SDK belongs to its backend }
        production:
          files:
            - "**/awsclient/**"
            - "**/huaweiclient/**"
            - "**/cloudprovider/**"
            - "**/cmd/cluster-autoscaler/**"
            - "**/cmd/internal/**"
            - "**/config/**"
            - "**/internal/catalogue/**"
            - "**/manager/**"
            - "**/pricing/**"
            - "**/templates/**"
            - "**/wiring/**"
            - "!**/backendtest/**"
            - "!$test"
          deny:
            - { pkg: github.com/plimsoll-autoscaler/plimsoll/internal/emulator, desc: keep it out of the autoscaler }
            - { pkg: github.com/plimsoll-autoscaler/plimsoll/internal/kubelet, desc: keep it out of the autoscaler }
            - { pkg: github.com/plimsoll-autoscaler/plimsoll/internal/rig, desc: keep it out of the autoscaler }
            - { pkg: github.com/plimsoll-autoscaler/plimsoll/internal/sim, desc: keep it out of the autoscaler }
        compat:
          files: ["!**/compat/apis/**", "!**/cmd/cluster-autoscaler/**"]
          deny:
            - { pkg: k8s.io/autoscaler, desc: only the scheme registration imports it }
