package conf

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"serviced/internal/testbed/fresh"
)

//go:generate go test -run ^TestThePageAndTheSampleAreFresh$ -update

func TestThePageAndTheSampleAreFresh(t *testing.T) {
	fresh.File(t, "../../../docs/settings.md", page())
	fresh.File(t, "../../../packaging/default/serviced", sample())
}

// pageHead has ´ for each backquote.
const pageHead = `# Settings

<!-- ´make docs´ makes this page from cli/internal/conf. -->

Daemons and the command line read ´/etc/default/serviced´, or in its place the file that ´--config-file´ or ´SERVICED_CONFIG_FILE´ names.
´serviced dev´ reads only a file that is named. A daemon reads its settings when it starts. Each value comes from the first of these that has one:

1. The flag
2. The file
3. The environment
4. What the daemon [remembers](#what-a-daemon-remembers)
5. The default

´serviced config´ prints the values that the file, the environment and the defaults give, with secrets hidden. It also checks the file:
like a daemon at its start, it warns of each setting that does nothing and of each ´SERVICED_´ key that is no setting.
It also warns of a value that a daemon would refuse.

## The file

´´´sh
SERVICED_MASTER=0                  # only an agent
SITE=/srv/serviced
SERVICED_DATA_DIR="$SITE/state"
DOCKER_HOST=unix:///run/docker-apps.sock
´´´

- Lines are ´KEY=value´, with or without ´export´. The last of repeated keys wins. Any other line is an error.
- Quotes and backslashes work as in a shell, and ´#´ outside quotes starts a comment.
- ´$NAME´ and ´${NAME}´ stand for an earlier line's value, or else the environment's. One that is not set is an error.
- **No command is ever run.** ´$(...)´ and backquotes are errors, as is the original's blank ´{{SERVICED_MASTER_IP}}´.
- Lists have commas. Booleans are ´1´, ´true´, ´t´ or ´yes´, and ´0´, ´false´, ´f´ or ´no´, in any case.
- An empty value means the default. But an empty ´SERVICED_JOIN´ keeps a new machine from making a cluster of its own.
- A value that cannot be read stops whatever needs it, and the error names its line.
- Keys without ´SERVICED_´, such as ´DOCKER_HOST´ and ´TZ´, go into the daemon's environment.
- A user who may not read ´/etc/default/serviced´ goes without it.

## What a daemon remembers

So that a restart from another shell changes nothing, ´server´ and ´agent´ keep in their data directory what a flag or the environment last said of
´--no-agent´, ´--name´, ´--advertise´, ´--allow-processes´, ´--volumes-dir´, ´--min-free´, ´--backups-dir´, ´--snapshot-ttl´, ´--gpus´, ´--cpu-class´, the ´--docker-*´ flags, the three ports and the history's flags.
´dev´ keeps ´--hosts´, ´--gpus´ and ´--cpu-class´. To take one back, give it empty, or as ´--no-agent=false´.

What the file says is not remembered: remove the line, and the default is back. The exception is how a master runs its cluster.
It keeps ZooKeeper's servers and TLS files once they have worked, the session timeout and the certificates' life, until it is given others.
`

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func (r Role) String() string {
	var names []string
	for i, name := range []string{"master", "agent", "dev", "CLI"} {
		if r&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

func page() []byte {
	out := []byte(strings.ReplaceAll(pageHead, "´", "`"))
	for _, section := range Table() {
		out = fmt.Appendf(out, "\n## %s\n\n", section.Title)
		if section.Settings[0].For == 0 {
			out = append(out, idleRows(section.Settings)...)
			continue
		}
		out = append(out, "| Setting | Flag | For | Default | Meaning |\n|---|---|---|---|---|\n"...)
		for _, s := range section.Settings {
			flag := s.Flag
			if flag != "" {
				flag = "--" + flag
			}
			out = fmt.Appendf(out, "| `%s` | %s | %s | %s | %s |\n", s.Key, code(flag), s.For, code(s.Default), s.About)
		}
	}
	return out
}

func idleRows(settings []Setting) string {
	rows := "| Setting | Because |\n|---|---|\n"
	for len(settings) > 0 {
		why := settings[0].About
		var keys []string
		for ; len(settings) > 0 && settings[0].About == why; settings = settings[1:] {
			keys = append(keys, code(settings[0].Key))
		}
		rows += fmt.Sprintf("| %s | %s |\n", strings.Join(keys, ", "), why)
	}
	return rows
}

func sample() []byte {
	out := []byte(`# The settings of this machine's serviced: its daemon, and its command line.
# Each is shown with its default. After a change, check the file with "serviced config",
# and restart the daemon, which stops no container.
#
# Quotes and $VARIABLES work as in a shell, but no command is ever run.
# Other variables, such as DOCKER_HOST, go into the daemon's environment.
`)
	for _, section := range Table() {
		offered := slices.DeleteFunc(section.Settings, func(s Setting) bool { return s.For&^ForDev == 0 || s.alias })
		if len(offered) > 0 {
			out = fmt.Appendf(out, "\n\n### %s\n", section.Title)
		}
		for _, s := range offered {
			out = fmt.Appendf(out, "\n%s\n#%s=%s\n", comment(s.About), s.Key, s.Default)
		}
	}
	return out
}

func comment(text string) string {
	const width = 96
	lines := []string{"#"}
	for word := range strings.FieldsSeq(strings.ReplaceAll(text, "`", `"`)) {
		if len(lines[len(lines)-1])+len(word) >= width {
			lines = append(lines, "#")
		}
		lines[len(lines)-1] += " " + word
	}
	return strings.Join(lines, "\n")
}
