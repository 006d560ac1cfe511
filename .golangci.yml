version: "2"

run:
  build-tags:
    - synctests
  tests: true
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - lll
    - misspell
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usetesting
  settings:
    gocritic:
      enabled-checks:
        - ruleguard
      settings:
        ruleguard:
          rules: ${base-path}/internal/lint/rules.go
          # Otherwise rules that do not load would pass all code.
          failOn: all
    lll:
      line-length: 160
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable:
        # Metric values are often exact, and a tolerance would hide an error.
        - float-compare
  exclusions:
    rules:
      # Nothing useful can be done when these fail.
      - linters: [errcheck]
        text: 'Error return value of `(.*\.Close|fmt\.Fprint(f|ln)?)` is not checked'

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
