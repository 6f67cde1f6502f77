version: "2"
run:
  build-tags: [cluster, node, faults, examples, bench]
linters:
  default: standard
  enable: [errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    staticcheck:
      checks: [all, -ST1003, -QF1008]
  exclusions:
    presets: [std-error-handling]
    rules:
    # The generators find conversions and defaults by these names.
    - {path: ^pkg/apis/, linters: [revive], text: '(Convert|SetDefaults)_'}
    # The API's naming rule ties this field's Go name to its JSON name.
    - {path: ^pkg/apis/, linters: [revive], text: RDZVId}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/training-apiserver/training-apiserver]
