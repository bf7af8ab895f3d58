version: "2"
run:
  build-tags: [heavy]
linters:
  default: standard
  enable: [errorlint, forbidigo, misspell, nolintlint, revive, unconvert, usetesting]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      forbid:
        - {pattern: '^rapid\.(Make)?Check$', msg: it draws a new seed in each run; use seeded.Check}
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: indent-error-flow
        - name: unreachable-code
        - name: var-naming
  exclusions:
    rules:
      - {path: ^internal/errs/, text: ST1012} # the package's name is the prefix: errs.Arg
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
