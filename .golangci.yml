version: "2"

run:
  build-tags: [amd, e2e, intel, nvidia, sim]
  allow-serial-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [serviced]

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exptostd
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocognit
    - gocritic
    - godox
    - gosec
    - intrange
    - makezero
    - mirror
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - predeclared
    - reassign
    - revive
    - sloglint
    - testifylint
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign

  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests make up their own keys, addresses and servers.
      - path: _test\.go$
        linters: [gosec]
      # A test's few lines of text need no builder.
      - path: _test\.go$
        text: "^stringsbuilder:"

  settings:
    gocognit:
      min-complexity: 35
    gosec:
      excludes:
        - G104 # errcheck's job
        - G115 # flags every integer conversion
        - G404 # math/rand is right for jitter
        - G706 # slog quotes what it logs
        # Running the commands, and reading and writing the files, that the
        # operator names is what the program is for.
        - G204
        - G301
        - G302
        - G304
        - G306
        - G702
        - G703
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable: [require-error, float-compare]
    thelper:
      test: {begin: false}
      tb: {begin: false, name: false}

    depguard:
      rules:
        # What each folder, with its tests, may import from this module.
        domain:
          files: ["${config-path}/domain/**"]
          list-mode: lax
          allow: [serviced/domain, serviced/coordinator, serviced/internal/testbed]
          deny: &outside
            - pkg: serviced/
              desc: see the import column in docs/architecture.md
        coordinator:
          files: ["${config-path}/coordinator/**"]
          list-mode: lax
          allow: [serviced/coordinator, serviced/internal]
          deny: *outside
        dao:
          files: ["${config-path}/dao/**"]
          list-mode: lax
          allow: [serviced/dao, serviced/domain, serviced/coordinator, serviced/internal]
          deny: *outside
        scheduler:
          files: ["${config-path}/scheduler/**"]
          list-mode: lax
          allow: [serviced/scheduler, serviced/domain, serviced/coordinator, serviced/dao, serviced/internal]
          deny: *outside
        facade:
          files: ["${config-path}/facade/**"]
          list-mode: lax
          allow: [serviced/facade, serviced/domain, serviced/coordinator, serviced/dao, serviced/scheduler, serviced/internal]
          deny: *outside
        node:
          files: ["${config-path}/node/**", "!${config-path}/node/sim/**"] # the simulation runs masters too
          list-mode: lax
          allow: [serviced/node, serviced/domain, serviced/coordinator, serviced/dao, serviced/internal]
          deny: *outside
        web:
          files: ["${config-path}/web/**"]
          list-mode: lax
          allow: [serviced/web, serviced/domain, serviced/facade, serviced/coordinator, serviced/dao, serviced/scheduler, serviced/internal]
          deny: *outside
        extender:
          files: ["${config-path}/extender/**"]
          list-mode: lax
          allow: [serviced/extender, serviced/domain, serviced/scheduler/cards, serviced/internal]
          deny: *outside
        internal:
          files: ["${config-path}/internal/**", "!${config-path}/internal/simhost/**"]
          list-mode: lax
          allow: [serviced/internal, serviced/domain, serviced/coordinator, serviced/packaging]
          deny: *outside

        # What of that is for tests alone.
        testbed:
          files: ["$all", "!$test", "!${config-path}/bench/**", "!${config-path}/e2e/**", "!${config-path}/**/*test/*.go"]
          list-mode: lax
          deny:
            - pkg: serviced/internal/testbed
              desc: only tests and benchmarks may start servers
            - pkg: serviced/internal/simhost
              desc: only tests and benchmarks may simulate hosts
        storage:
          files: ["${config-path}/domain/**", "${config-path}/web/**", "${config-path}/internal/**", "!${config-path}/internal/simhost/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: serviced/coordinator
              desc: only this folder's tests may reach the stored state
            - pkg: serviced/dao
              desc: only this folder's tests may reach the stored state
            - pkg: serviced/scheduler
              desc: only this folder's tests may run a leader

        libraries:
          list-mode: lax
          deny:
            - pkg: github.com/zenazn/goji$
              desc: it registers flags and changes the log package; import goji/web
            - pkg: github.com/pkg/errors
              desc: use the standard errors package
