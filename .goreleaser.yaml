# Run this through scripts/release, which sets the variables used below and passes the file to GoReleaser.
# It also fills in the two lists of targets, &platforms and &host, which cannot be templates.
version: 2
project_name: bucketgate

snapshot:
  version_template: "{{ .Env.VERSION }}"

builds:
  - &plain
    id: bucketgate
    main: ./cmd/bucketgate
    binary: bucketgate
    targets: &platforms []
    env: [CGO_ENABLED=0]
    # -trimpath is left to GOFLAGS, since it compiles every dependency again.
    ldflags: &ldflags ["-s -w -X github.com/bucketgate/bucketgate/gateway/internal/cli.version={{ .Version }}"]
    mod_timestamp: &seconds "946684800" # 2000-01-01, like the other files
  # bucketgate-ibm needs cgo, so it is built only for this machine's platform. Its archive has both programs.
  - id: ibm
    dir: cmd/bucketgate-ibm
    binary: bucketgate-ibm
    targets: &host []
    env: [CGO_ENABLED=1]
    ldflags: *ldflags
    mod_timestamp: *seconds
    skip: "{{ .Env.SKIP_IBM }}"
  - <<: *plain
    id: beside-ibm
    targets: *host
    skip: "{{ .Env.SKIP_IBM }}"

archives:
  - &archive
    id: bucketgate
    ids: [bucketgate]
    name_template: "bucketgate_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    # With a fixed owner and time, the same files give the same checksum.
    builds_info: {owner: root, group: root, mode: 0755}
    # The patterns are narrow, so that no local secret is packed.
    files:
      - {src: README.md, info: &text {owner: root, group: root, mode: 0644, mtime: &time "2000-01-01T00:00:00Z"}}
      - {src: "docs/**.{md,json,png,svg}", info: *text}
      - {src: deploy/*/feeds/*.yaml, dst: examples, strip_parent: true, info: *text}
      - {src: deploy/kubernetes/*.yaml, info: *text}
      - {src: deploy/prometheus/rules.yaml, info: *text}
      - {src: deploy/systemd/*.service, info: *text}
      - {src: "{{ .Env.COMPLETIONS }}/*", dst: completions, strip_parent: true, info: *text}
  - <<: *archive
    id: ibm
    ids: [ibm, beside-ibm]
    name_template: "bucketgate-ibm_{{ .Version }}_{{ .Os }}_{{ .Arch }}"

nfpms:
  - ids: [bucketgate]
    formats: [deb, rpm]
    file_name_template: "bucketgate_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    description: Moves messages from a queue into a SQL warehouse, exactly once
    maintainer: The Bucketgate authors
    section: database
    mtime: *time
    contents:
      - {src: deploy/systemd/bucketgate.service, dst: /usr/lib/systemd/system/bucketgate.service, file_info: &file {mode: 0644}}
      - {dst: /etc/bucketgate, type: dir, file_info: &settings {group: bucketgate, mode: 0750}}
      - {dst: /etc/bucketgate/feeds, type: dir, file_info: *settings}
      - {dst: /var/lib/bucketgate, type: dir, file_info: {owner: bucketgate, group: bucketgate, mode: 0750}}
      - {src: README.md, dst: /usr/share/doc/bucketgate/README.md, file_info: *file}
      - {src: "docs/**.{md,json,png,svg}", dst: /usr/share/doc/bucketgate/docs, file_info: *file}
      - {src: deploy/*/feeds/*.yaml, dst: /usr/share/doc/bucketgate/examples/, file_info: *file}
      - {src: deploy/prometheus/rules.yaml, dst: /usr/share/doc/bucketgate/deploy/prometheus/rules.yaml, file_info: *file}
      - {src: "{{ .Env.COMPLETIONS }}/bucketgate.bash", dst: /usr/share/bash-completion/completions/bucketgate, file_info: *file}
      - {src: "{{ .Env.COMPLETIONS }}/bucketgate.fish", dst: /usr/share/fish/vendor_completions.d/bucketgate.fish, file_info: *file}
      - {src: "{{ .Env.COMPLETIONS }}/_bucketgate", dst: /usr/share/zsh/vendor-completions/_bucketgate, file_info: *file, packager: deb}
      - {src: "{{ .Env.COMPLETIONS }}/_bucketgate", dst: /usr/share/zsh/site-functions/_bucketgate, file_info: *file, packager: rpm}
    scripts:
      preinstall: deploy/packages/preinstall
      postinstall: deploy/packages/postinstall
      preremove: deploy/packages/preremove
      postremove: deploy/packages/postremove
    # preinstall needs useradd.
    deb:
      predepends: [passwd]
    overrides:
      rpm:
        dependencies: [/usr/sbin/useradd]

checksum:
  name_template: SHA256SUMS
