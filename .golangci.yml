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
        schema-problem:
          files: ["${base-path}/schema/problem/**", "${base-path}/schema/charset/**", "${base-path}/schema/secret/**", "!$test"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/schema/value, desc: &order imports follow the tables in docs/architecture.md}
            - {pkg: github.com/bucketgate/bucketgate/schema/expr, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/schema/convert, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/schema/document, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/schema/feedfile, desc: *order}
        schema-value:
          files: ["${base-path}/schema/value/**", "!$test"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/schema/expr, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/schema/convert, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/schema/document, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/schema/feedfile, desc: *order}
        schema-expr:
          files: ["${base-path}/schema/expr/**", "!$test"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/schema/convert, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/schema/document, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/schema/feedfile, desc: *order}
        schema-convert:
          files: ["${base-path}/schema/convert/**", "!$test"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/schema/document, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/schema/feedfile, desc: *order}
        sink-internal:
          files: ["${base-path}/sink/internal/**", "!$test"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/sink/control, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/alert, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/usersql, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/target, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/load, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/task, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/deliver, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/clean, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/replay, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/backup, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/migrate, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/status, desc: *order}
        sink-control:
          files: ["${base-path}/sink/control/**", "!$test"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/sink/alert, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/usersql, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/target, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/load, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/task, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/deliver, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/clean, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/replay, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/backup, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/migrate, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/status, desc: *order}
        sink-alert:
          files: ["${base-path}/sink/alert/**", "${base-path}/sink/usersql/**", "!$test"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/sink/target, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/load, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/task, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/deliver, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/clean, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/replay, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/backup, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/migrate, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/status, desc: *order}
        sink-target:
          files: ["${base-path}/sink/target/**", "!$test"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/sink/load, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/task, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/deliver, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/clean, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/replay, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/backup, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/migrate, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/status, desc: *order}
        sink-load:
          files: ["${base-path}/sink/load/**", "${base-path}/sink/task/**", "!$test"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/sink/deliver, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/clean, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/replay, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/backup, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/migrate, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/status, desc: *order}
        sink-deliver:
          files: ["${base-path}/sink/deliver/**", "${base-path}/sink/clean/**", "!$test"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/sink/replay, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/backup, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/migrate, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/sink/status, desc: *order}
        sink-replay:
          files: ["${base-path}/sink/replay/**", "${base-path}/sink/backup/**", "${base-path}/sink/migrate/**", "!$test"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/sink/status, desc: *order}
        gateway-base:
          files: ["${base-path}/gateway/internal/base/**", "!$test"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/source, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/format, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/load, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/deliver, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/maintain, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/monitor, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/service, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/cli, desc: *order}
        gateway-source:
          files: ["${base-path}/gateway/internal/source/**", "${base-path}/gateway/internal/format/**", "!$test"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/load, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/deliver, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/maintain, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/monitor, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/service, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/cli, desc: *order}
        gateway-load:
          files: ["${base-path}/gateway/internal/load/**", "!$test"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/monitor, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/service, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/cli, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/deliver, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/maintain, desc: *order}
        gateway-deliver:
          files: ["${base-path}/gateway/internal/deliver/**", "!$test"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/monitor, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/service, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/cli, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/load, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/maintain, desc: *order}
        gateway-maintain:
          files: ["${base-path}/gateway/internal/maintain/**", "!$test"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/monitor, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/service, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/cli, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/load, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/deliver, desc: *order}
        gateway-monitor:
          files: ["${base-path}/gateway/internal/monitor/**", "!**/httpapi/**", "!$test"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/service, desc: *order}
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/cli, desc: *order}
        gateway-service:
          files: ["${base-path}/gateway/internal/service/**", "!$test"]
          deny:
            - {pkg: github.com/bucketgate/bucketgate/gateway/internal/cli, desc: *order}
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
