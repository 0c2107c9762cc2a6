package cli

import (
	"fmt"
	"strings"
	"testing"

	"serviced/cli/internal/conf"
	generated "serviced/internal/testbed/fresh"
)

//go:generate go test -run ^TestTheCommandReferenceIsFresh$ -update

func TestTheCommandReferenceIsFresh(t *testing.T) {
	page := commandReference(commandLines(rootCommand()))
	page = strings.ReplaceAll(page, conf.DefaultDataDir(), "/var/lib/serviced") // as root sees it, whoever makes the page
	generated.File(t, "../docs/commands.md", []byte(page))
}

const referenceHead = `# Commands

Every command and flag, as ` + "`--help`" + ` gives them to root; ` + "`make docs`" + ` makes this page from the program.
[Command line](cli.md) says how the cluster is found, how things are named, and what the larger commands do.

` + serviceNaming + "\n" + appNaming + "\n"

// saidOnce takes out what many commands repeat, and the head of the page has.
var saidOnce = strings.NewReplacer(serviceNaming, "", appNaming, "")

// plainMarkdown keeps help text from being read as markup.
var plainMarkdown = strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`, "$", `\$`)

func commandReference(lines []*commandLine) string {
	var page strings.Builder
	page.WriteString(referenceHead)
	for _, line := range lines {
		command := line.command()
		if depth := len(line.path); depth > 1 {
			fmt.Fprintf(&page, "\n%s %s\n\n%s.", strings.Repeat("#", min(depth, 3)), shortName(line), plainMarkdown.Replace(command.Usage))
			if len(command.Aliases) > 0 {
				fmt.Fprintf(&page, " Also `%s`.", strings.Join(command.Aliases, "`, `"))
			}
			page.WriteString("\n")
		}
		text := strings.TrimSpace(saidOnce.Replace(command.Description))
		if len(command.Subcommands) == 0 {
			text = strings.TrimSpace(line.synopsis() + "\n\n" + text)
		}
		if text != "" {
			fmt.Fprintf(&page, "\n```text\n%s\n```\n", text)
		}
		var members, flags []string
		for _, sub := range command.VisibleCommands() {
			anchor := strings.ReplaceAll(strings.TrimSpace(shortName(line)+" "+sub.Name), " ", "-")
			members = append(members, fmt.Sprintf("[`%s`](#%s) | %s", sub.Name, anchor, plainMarkdown.Replace(sub.Usage)))
		}
		for _, flag := range command.VisibleFlags() {
			names, usage := describeFlag(flag)
			flags = append(flags, fmt.Sprintf("`%s` | %s", strings.ReplaceAll(names, "|", `\|`), plainMarkdown.Replace(usage)))
		}
		page.WriteString(markdownTable("Command | Does", members) + markdownTable("Flag | Meaning", flags))
	}
	return page.String()
}

func shortName(line *commandLine) string {
	return strings.TrimSpace(strings.TrimPrefix(line.name(), programName))
}

func markdownTable(head string, rows []string) string {
	if len(rows) == 0 {
		return ""
	}
	return "\n| " + head + " |\n|---|---|\n| " + strings.Join(rows, " |\n| ") + " |\n"
}
