version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - exhaustive
    - gosec
    - loggercheck
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - thelper
  settings:
    # schema <- bucketer <- sink <- gateway <- cmd. Packages match by prefix.
    depguard:
      rules:
        schema:
          files: ["${base-path}/schema/**"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/bucketer, desc: imports point towards schema}
            - {pkg: github.com/bucketgate/bucketgate/sink, desc: imports point towards schema}
            - {pkg: github.com/bucketgate/bucketgate/gateway, desc: imports point towards schema}
        bucketer:
          files: ["${base-path}/bucketer/**"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/sink, desc: imports point towards schema}
            - {pkg: github.com/bucketgate/bucketgate/gateway, desc: imports point towards schema}
        bucketer-is-passive:
          files: ["${base-path}/bucketer/**", "!$test"]
          deny:
            - {pkg: database/sql, desc: bucketer does no I/O}
            - {pkg: net, desc: bucketer does no I/O}
            - {pkg: os, desc: bucketer does no I/O}
        sink:
          files: ["${base-path}/sink/**"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/gateway, desc: imports point towards schema}
            - {pkg: github.com/nats-io, desc: sink knows nothing of queues}
        gateway-writes-no-sql:
          files: ["${base-path}/gateway/**", "!$test"]
          deny:
            - {pkg: database/sql, desc: SQL belongs in sink}
            - {pkg: github.com/jackc/pgx, desc: SQL belongs in sink}
            - {pkg: modernc.org/sqlite, desc: SQL belongs in sink}
            - {pkg: github.com/bucketgate/bucketgate/sink/postgres, desc: cmd wires the dialects in}
            - {pkg: github.com/bucketgate/bucketgate/sink/sqlite, desc: cmd wires the dialects in}
            - {pkg: github.com/bucketgate/bucketgate/sink/db2, desc: cmd wires the dialects in}
        ibm:
          files: ["!**/cmd/bucketgate-ibm/**"]
          deny:
            - {pkg: github.com/ibmdb, desc: only cmd/bucketgate-ibm may need IBM's client libraries}
            - {pkg: github.com/ibm-messaging, desc: only cmd/bucketgate-ibm may need IBM's client libraries}
    exhaustive:
      default-signifies-exhaustive: true
    gosec:
      excludes:
        - G115 # integer conversions: binary encodings are made of them
        - G201 # SQL is built from quoted names, which cannot be parameters
        - G202 # the same
        - G204 # commands are those that the operator names
        - G304 # files are those that the operator names
        - G702 # commands named in the environment: the same
        - G703 # files named in the environment: the same
    thelper:
      tb:
        name: false
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # Close, Flush and printing
    rules:
      - path: _test\.go$
        text: "^G101" # tests need made-up passwords, to show that they stay hidden
        linters: [gosec]

formatters:
  enable:
    - gofumpt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/bucketgate/bucketgate

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
