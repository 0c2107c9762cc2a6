# The .deb and the .rpm. scripts/package sets the variables, and runs nfpm among the files that it has gathered.
name: serviced
version: ${VERSION}
version_schema: none
release: "1"
arch: ${ARCH}
platform: linux
section: admin
priority: optional
maintainer: ${MAINTAINER}
license: Apache-2.0
description: |-
  control center for applications on pools of Docker hosts
  One static program is the master, the agent, the command line and the web UI.
  It places, connects, updates and backs up applications of many services,
  and keeps the cluster's state in ZooKeeper.
umask: 0o022

recommends: [ca-certificates]

contents:
  - {src: serviced, dst: /usr/bin/serviced, file_info: {mode: 0755}}
  - {src: serviced.service, dst: /usr/lib/systemd/system/serviced.service, file_info: {mode: 0644}}
  # It may hold a join token.
  - {src: default/serviced, dst: /etc/default/serviced, type: config|noreplace, file_info: {mode: 0600}}
  - {dst: /usr/share/serviced, type: dir}
  - {src: zookeeper, dst: /usr/share/serviced/zookeeper, type: tree}
  - {src: schema, dst: /usr/share/serviced/schema, type: tree}
  - {src: serviced.1.gz, dst: /usr/share/man/man1/serviced.1.gz}
  - {src: completions/serviced.bash, dst: /usr/share/bash-completion/completions/serviced}
  - {src: completions/serviced.fish, dst: /usr/share/fish/vendor_completions.d/serviced.fish}
  - {src: completions/serviced.zsh, dst: /usr/share/zsh/vendor-completions/_serviced, packager: deb}
  - {src: completions/serviced.zsh, dst: /usr/share/zsh/site-functions/_serviced, packager: rpm}
  - {src: LICENSE, dst: /usr/share/doc/serviced/copyright, packager: deb}
  - {src: NOTICES, dst: /usr/share/doc/serviced/NOTICES, packager: deb}
  - {dst: /usr/share/licenses/serviced, type: dir, packager: rpm}
  - {src: LICENSE, dst: /usr/share/licenses/serviced/LICENSE, type: license, packager: rpm}
  - {src: NOTICES, dst: /usr/share/licenses/serviced/NOTICES, type: license, packager: rpm}

scripts:
  postinstall: ../hooks/after-install
  preremove: ../hooks/before-removal
  postremove: ../hooks/after-removal

overrides:
  deb:
    # Debian starts these as it installs them, and not every machine needs them.
    suggests: [docker.io, zookeeperd]

rpm:
  buildhost: localhost # the real name would make each machine's build differ
