package cli

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

const manHead = `.SH NAME
serviced \- %s
.SH SYNOPSIS
.B serviced
.I COMMAND
.RI [ ARGUMENT ...]
.RI [ FLAG ...]
.SH DESCRIPTION
.B serviced
is a cluster's master, its agent and its command line.
Flags may come before or after arguments.
Results go to standard output, and all else to standard error.
.SH OPTIONS
Every command takes these.
`

const manFoot = `.SH EXIT STATUS
0 for success, 1 for failure, and 2 for wrong usage.
An agent whose host has been removed exits with 3.
.SH FILES
.TP
.I /etc/default/serviced
The daemon's settings.
.TP
.I /var/lib/serviced
Its state, with the volumes.
On a master,
.I admin.conf
there lets the command line in.
.TP
.I ~/.config/serviced/login.conf
The session that
.B serviced login
began.
.TP
.I /usr/share/serviced/zookeeper
The configuration that is recommended for ZooKeeper.
`

func manPageCommand() *cli.Command {
	return &cli.Command{
		Name:        "man-page",
		Usage:       "Print the manual page, which covers every command",
		Description: "The packages install it. Otherwise read it with: serviced man-page | man -l -",
		Action: local(func(s *session) error {
			s.write(manPage(rootCommand(), buildVersion(), buildSetting("vcs.time")))
			return nil
		}),
	}
}

func manPage(root *cli.Command, version, time string) string {
	var page strings.Builder
	day, _, _ := strings.Cut(time, "T")
	fmt.Fprintf(&page, ".TH SERVICED 1 %q \"serviced %s\" \"User Commands\"\n.nh\n.ad l\n", day, roff(version))
	fmt.Fprintf(&page, manHead, roff(root.Usage))
	writeManFlags(&page, root)
	page.WriteString(".SH COMMANDS\n")
	for _, line := range commandLines(root)[1:] {
		command := line.command()
		fmt.Fprintf(&page, ".SS %s\n%s.\n", roff(line.synopsis()), roff(command.Usage))
		if len(command.Aliases) > 0 {
			fmt.Fprintf(&page, "Also called %s.\n", roff(strings.Join(command.Aliases, ", ")))
		}
		if command.Description != "" {
			fmt.Fprintf(&page, ".PP\n%s\n", roff(strings.TrimSpace(command.Description)))
		}
		writeManFlags(&page, command)
	}
	return page.String() + manFoot
}

func writeManFlags(page *strings.Builder, command *cli.Command) {
	for _, flag := range command.VisibleFlags() {
		names, usage := describeFlag(flag)
		fmt.Fprintf(page, ".TP\n\\fB%s\\fR\n%s\n", roff(names), strings.ReplaceAll(roff(usage), ",", `,\:`)) // a long list of columns may break there
	}
}

// roff keeps text from being read as requests, and its dashes and quotes from being typeset as ones that no shell takes.
func roff(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`).Replace(text)
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if line == "" {
			lines[i] = ".PP"
		} else if line[0] == '.' {
			lines[i] = `\&` + line
		}
	}
	return strings.Join(lines, "\n")
}
