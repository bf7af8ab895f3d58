version: "2"
run:
  build-tags: [heavy]
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, revive, unconvert, usetesting]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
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
    depguard:
      # Imports point down only: each rule lists the project's packages that its layer may use.
      rules:
        bottom:
          list-mode: lax
          files: ["**/shmseg/*.go", "**/internal/layout/*.go", "**/internal/pmi/*.go", "!$test"]
          deny: [{pkg: github.com/nempi/nempi, desc: imports point down only}]
          allow: [github.com/nempi/nempi/internal/errs, github.com/nempi/nempi/internal/job, github.com/nempi/nempi/internal/hw]
        movers:
          files: ["**/progress/*.go", "**/nemesis/**", "**/lmt/*.go", "**/datatype/*.go", "**/internal/launch/*.go", "!$test"]
          deny:
            - {pkg: github.com/nempi/nempi/ch3, desc: imports point down only}
        engine:
          files: ["**/shmseg/*.go", "**/progress/*.go", "**/nemesis/**", "**/lmt/*.go", "**/ch3/*.go", "**/datatype/*.go", "**/internal/launch/*.go", "!$test"]
          deny:
            - {pkg: github.com/nempi/nempi/internal/core, desc: imports point down only}
            - {pkg: github.com/nempi/nempi/internal/coll, desc: imports point down only}
            - {pkg: github.com/nempi/nempi/mpi, desc: imports point down only}
        core:
          files: ["**/internal/core/*.go", "!$test"]
          deny:
            - {pkg: github.com/nempi/nempi/internal/coll, desc: imports point down only}
            - {pkg: github.com/nempi/nempi/mpi, desc: imports point down only}
        coll:
          files: ["**/internal/coll/**", "!$test"]
          deny:
            - {pkg: github.com/nempi/nempi/mpi, desc: imports point down only}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
