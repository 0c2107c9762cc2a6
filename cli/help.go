package cli

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"
)

// name is the command as it is typed, such as "serviced pool add".
func (l *commandLine) name() string {
	names := make([]string, len(l.path))
	for i, command := range l.path {
		names[i] = command.Name
	}
	return strings.Join(names, " ")
}

func (l *commandLine) synopsis() string {
	command := l.command()
	if len(command.Subcommands) > 0 {
		return l.name() + " COMMAND"
	}
	text := strings.TrimSpace(l.name() + " " + command.ArgsUsage)
	if len(command.VisibleFlags()) > 0 {
		text += " [flags]"
	}
	return text
}

func (l *commandLine) helpText() string {
	command := l.command()
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n\nUsage: %s\n", command.Usage, l.synopsis())
	if command.Description != "" {
		fmt.Fprintf(&text, "\n%s\n", strings.TrimSpace(command.Description))
	}
	var commands []string
	for _, sub := range command.VisibleCommands() {
		commands = append(commands, strings.Join(sub.Names(), ", ")+"\t"+sub.Usage)
	}
	text.WriteString(helpSection("Commands", commands))
	if len(l.path) > 1 {
		text.WriteString(helpSection("Flags", describeFlags(command)))
	}
	text.WriteString(helpSection("Global flags", describeFlags(l.path[0])))
	if len(commands) > 0 {
		fmt.Fprintf(&text, "\nRun '%s --help' for more about a command.\n", l.synopsis())
	}
	return text.String()
}

func helpSection(title string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintf(columns, "\n%s:\n  %s\n", title, strings.Join(lines, "\n  "))
	_ = columns.Flush() // a Builder cannot fail
	return text.String()
}

func describeFlags(command *cli.Command) []string {
	var lines []string
	for _, flag := range command.VisibleFlags() {
		names, usage := describeFlag(flag)
		lines = append(lines, names+"\t"+usage)
	}
	return lines
}

// describeFlag takes the name of a flag's value from the backquotes in its Usage, as the library does.
func describeFlag(flag cli.Flag) (names, usage string) {
	var spellings []string
	for _, name := range flag.Names() {
		spellings = append(spellings, dashed(name))
	}
	names = strings.Join(spellings, ", ")
	described, ok := flag.(cli.DocGenerationFlag)
	if !ok {
		return names, ""
	}
	usage = described.GetUsage()
	if described.TakesValue() {
		value := "VALUE"
		if parts := strings.Split(usage, "`"); len(parts) > 2 {
			value = parts[1]
		}
		names += " " + value
	}
	switch fallback := described.GetDefaultText(); fallback {
	case "", "0", "0s", "false":
	default:
		usage += " (default " + fallback + ")"
	}
	return names, strings.ReplaceAll(usage, "`", "")
}

// commandLines has a line for the root and for each visible command below it, groups before their members.
func commandLines(root *cli.Command) []*commandLine {
	var lines []*commandLine
	var walk func(path []*cli.Command)
	walk = func(path []*cli.Command) {
		line := &commandLine{path: path}
		lines = append(lines, line)
		for _, sub := range line.command().VisibleCommands() {
			walk(append(slices.Clone(path), sub))
		}
	}
	walk([]*cli.Command{root})
	return lines
}

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}
