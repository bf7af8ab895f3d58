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
      # Imports point down only. The layers run from the bottom up, and each lists what it may use
      # of the project; a $ ends an exact name.
      rules:
        base:
          list-mode: lax
          files: ["${base-path}/internal/errs/*.go", "${base-path}/internal/hw/*.go", "${base-path}/internal/diag/*.go", "${base-path}/internal/kernel/*.go", "${base-path}/internal/memlimit/*.go", "${base-path}/internal/pmi/*.go", "${base-path}/internal/scratch/*.go", "!$test"]
          deny: &project [{pkg: github.com/nempi/nempi, desc: imports point down only}]
        values:
          list-mode: lax
          files: ["${base-path}/internal/job/*.go", "${base-path}/internal/layout/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/nempi/nempi/internal/errs$
            - github.com/nempi/nempi/internal/hw$
        memory:
          list-mode: lax
          files: ["${base-path}/shmseg/*.go", "${base-path}/internal/hostfile/*.go", "${base-path}/datatype/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/nempi/nempi/internal/errs$
            - github.com/nempi/nempi/internal/hw$
            - github.com/nempi/nempi/internal/job$
            - github.com/nempi/nempi/internal/layout$
        movers:
          list-mode: lax
          files: ["${base-path}/nemesis/*.go", "${base-path}/lmt/*.go", "${base-path}/progress/*.go", "${base-path}/internal/launch/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/nempi/nempi/internal/diag$
            - github.com/nempi/nempi/internal/hostfile$
            - github.com/nempi/nempi/internal/hw$
            - github.com/nempi/nempi/internal/job$
            - github.com/nempi/nempi/internal/layout$
            - github.com/nempi/nempi/internal/pmi$
            - github.com/nempi/nempi/shmseg$
        network:
          list-mode: lax
          files: ["${base-path}/nemesis/tcp/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/nempi/nempi/internal/errs$
            - github.com/nempi/nempi/internal/hw$
            - github.com/nempi/nempi/internal/job$
            - github.com/nempi/nempi/nemesis$
            - github.com/nempi/nempi/shmseg$
        ch3:
          list-mode: lax
          files: ["${base-path}/ch3/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/nempi/nempi/internal/diag$
            - github.com/nempi/nempi/internal/errs$
            - github.com/nempi/nempi/internal/hw$
            - github.com/nempi/nempi/internal/job$
            - github.com/nempi/nempi/internal/layout$
            - github.com/nempi/nempi/lmt$
            - github.com/nempi/nempi/nemesis$
            - github.com/nempi/nempi/progress$
            - github.com/nempi/nempi/shmseg$
        board:
          list-mode: lax
          files: ["${base-path}/internal/board/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/nempi/nempi/ch3$
            - github.com/nempi/nempi/internal/errs$
            - github.com/nempi/nempi/internal/hw$
            - github.com/nempi/nempi/internal/job$
            - github.com/nempi/nempi/internal/layout$
            - github.com/nempi/nempi/internal/scratch$
            - github.com/nempi/nempi/shmseg$
        core:
          list-mode: lax
          files: ["${base-path}/internal/core/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/nempi/nempi/ch3$
            - github.com/nempi/nempi/internal/board$
            - github.com/nempi/nempi/internal/diag$
            - github.com/nempi/nempi/internal/errs$
            - github.com/nempi/nempi/internal/job$
            - github.com/nempi/nempi/internal/pmi$
            - github.com/nempi/nempi/lmt$
            - github.com/nempi/nempi/nemesis/tcp$
            - github.com/nempi/nempi/shmseg$
        coll:
          list-mode: lax
          files: ["${base-path}/internal/coll/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/nempi/nempi/ch3$
            - github.com/nempi/nempi/internal/board$
            - github.com/nempi/nempi/internal/core$
            - github.com/nempi/nempi/internal/errs$
            - github.com/nempi/nempi/internal/layout$
            - github.com/nempi/nempi/internal/scratch$
        mpi:
          list-mode: lax
          files: ["${base-path}/mpi/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/nempi/nempi/ch3$
            - github.com/nempi/nempi/datatype$
            - github.com/nempi/nempi/internal/board$
            - github.com/nempi/nempi/internal/coll$
            - github.com/nempi/nempi/internal/core$
            - github.com/nempi/nempi/internal/errs$
            - github.com/nempi/nempi/internal/kernel$
            - github.com/nempi/nempi/internal/layout$
            - github.com/nempi/nempi/internal/scratch$
        window:
          list-mode: lax
          files: ["${base-path}/internal/window/*.go", "${base-path}/mpi/mpitest/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/nempi/nempi/ch3$
            - github.com/nempi/nempi/internal/core$
            - github.com/nempi/nempi/internal/errs$
            - github.com/nempi/nempi/internal/hw$
            - github.com/nempi/nempi/internal/job$
            - github.com/nempi/nempi/internal/launch$
            - github.com/nempi/nempi/internal/layout$
            - github.com/nempi/nempi/internal/memlimit$
            - github.com/nempi/nempi/internal/scratch$
            - github.com/nempi/nempi/mpi$
            - github.com/nempi/nempi/nemesis$
            - github.com/nempi/nempi/shmseg$
        rma:
          list-mode: lax
          files: ["${base-path}/mpi/rma/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/nempi/nempi/internal/layout$
            - github.com/nempi/nempi/internal/window$
            - github.com/nempi/nempi/mpi$
        am:
          list-mode: lax
          files: ["${base-path}/mpi/am/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/nempi/nempi/ch3$
            - github.com/nempi/nempi/internal/core$
            - github.com/nempi/nempi/internal/errs$
            - github.com/nempi/nempi/internal/hw$
            - github.com/nempi/nempi/internal/layout$
            - github.com/nempi/nempi/internal/scratch$
            - github.com/nempi/nempi/internal/window$
            - github.com/nempi/nempi/mpi$
            - github.com/nempi/nempi/mpi/rma$
        mpirun:
          list-mode: lax
          files: ["${base-path}/cmd/mpirun/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/nempi/nempi/internal/hostfile$
            - github.com/nempi/nempi/internal/launch$
        # These stand where a user does, and see only the public packages.
        users:
          list-mode: lax
          files: ["${base-path}/mpi/mpigob/*.go", "${base-path}/examples/**", "${base-path}/internal/osu/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/nempi/nempi/datatype$
            - github.com/nempi/nempi/mpi
  exclusions:
    rules:
      - {path: ^internal/errs/, text: ST1012} # the package's name is the prefix: errs.Arg
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
