package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"
)

// commandLine is a command line sorted into its parts. The library stops looking for flags at the first
// argument, which would turn a late flag into an argument, so it is handed the parts in its own order.
type commandLine struct {
	path  []*cli.Command // from the root down
	flags []setting
	args  []string
	help  bool
}

// setting is one use of a flag.
type setting struct {
	typed    string // as it was written, without the value
	value    string
	hasValue bool
}

func (s setting) name() string { return strings.TrimPrefix(s.typed[1:], "-") }

// parseLine returns as much of the line as it understood, even with an error.
func parseLine(root *cli.Command, words []string) (*commandLine, error) {
	line := &commandLine{path: []*cli.Command{root}}
	for flagsEnded := false; len(words) > 0; {
		word := words[0]
		words = words[1:]
		switch {
		case !flagsEnded && word == "--":
			flagsEnded = true
		case !flagsEnded && looksLikeFlag(word):
			words = line.addFlag(word, words)
		case len(line.command().Subcommands) == 0:
			line.args = append(line.args, word)
			flagsEnded = flagsEnded || line.passesOn()
		case word == "help":
			line.help = true
		default:
			if err := line.descend(word); err != nil {
				return line, err
			}
		}
	}
	if line.help {
		return line, nil
	}
	if err := line.checkFlags(); err != nil {
		return line, err
	}
	return line, line.checkArgs()
}

// looksLikeFlag leaves "-" and negative numbers to be arguments.
func looksLikeFlag(word string) bool {
	return len(word) > 1 && word[0] == '-' && (word[1] < '0' || word[1] > '9')
}

func (l *commandLine) command() *cli.Command { return l.path[len(l.path)-1] }

// addFlag takes the flag's value from rest if it must, and returns what is left.
func (l *commandLine) addFlag(word string, rest []string) []string {
	var s setting
	s.typed, s.value, s.hasValue = strings.Cut(word, "=")
	flag, _ := l.lookUp(s.name())
	switch {
	case flag == nil && (s.name() == "h" || s.name() == "help"):
		l.help = true
		return rest
	case takesValue(flag) && !s.hasValue && len(rest) > 0 && !l.isLongFlag(rest[0]):
		s.value, s.hasValue, rest = rest[0], true, rest[1:]
	}
	l.flags = append(l.flags, s)
	return rest
}

// isLongFlag keeps a flag whose value was left out from swallowing the next flag.
func (l *commandLine) isLongFlag(word string) bool {
	typed, _, _ := strings.Cut(word, "=")
	name, long := strings.CutPrefix(typed, "--")
	flag, _ := l.lookUp(name)
	return long && (flag != nil || name == "help")
}

// lookUp finds a flag and the command that it belongs to, innermost first.
func (l *commandLine) lookUp(name string) (cli.Flag, *cli.Command) {
	for _, command := range slices.Backward(l.path) {
		for _, flag := range command.Flags {
			if slices.Contains(flag.Names(), name) {
				return flag, command
			}
		}
	}
	return nil, nil
}

func takesValue(flag cli.Flag) bool {
	described, ok := flag.(cli.DocGenerationFlag)
	return ok && described.TakesValue()
}

func (l *commandLine) descend(word string) error {
	if next := l.command().Command(word); next != nil {
		l.path = append(l.path, next)
		return nil
	}
	var known []string
	for _, command := range l.command().VisibleCommands() {
		known = append(known, command.Name)
	}
	if guess := nearest(word, known); guess != "" {
		return usageErrorf("unknown command %q; did you mean %q?", word, guess)
	}
	return usageErrorf("unknown command %q; the commands are %s", word, strings.Join(known, ", "))
}

func (l *commandLine) checkFlags() error {
	given := map[cli.Flag]bool{}
	for _, s := range l.flags {
		flag, _ := l.lookUp(s.name())
		if flag == nil {
			return l.unknownFlag(s)
		}
		if takesValue(flag) && !s.hasValue {
			return usageErrorf("%s needs a value", s.typed)
		}
		given[flag] = true
	}
	for _, flag := range l.command().Flags {
		if required, ok := flag.(cli.RequiredFlag); ok && required.IsRequired() && !given[flag] {
			return usageErrorf("%s is required", dashed(flag.Names()[0]))
		}
	}
	return nil
}

func (l *commandLine) unknownFlag(s setting) error {
	if len(l.path) == 1 && (s.name() == "version" || s.name() == "v") {
		return usageErrorf("unknown flag %s; did you mean '%s version'?", s.typed, programName)
	}
	var known []string
	for _, command := range l.path {
		for _, flag := range command.VisibleFlags() {
			known = append(known, flag.Names()[0])
		}
	}
	if guess := nearest(s.name(), known); guess != "" {
		return usageErrorf("unknown flag %s; did you mean %s?", s.typed, dashed(guess))
	}
	return usageErrorf("unknown flag %s", s.typed)
}

// checkArgs holds the arguments to the command's ArgsUsage, in which [X] is optional and X... may repeat.
func (l *commandLine) checkArgs() error {
	usage := l.command().ArgsUsage
	names := strings.Fields(usage)
	if len(l.args) < len(names) && !strings.HasPrefix(names[len(l.args)], "[") {
		return usageErrorf("%s is missing", strings.TrimSuffix(names[len(l.args)], "..."))
	}
	if len(l.args) > len(names) && !strings.Contains(usage, "...") {
		return usageErrorf("unexpected argument %q", l.args[len(names)])
	}
	return nil
}

// words is the line as the library wants it: each flag right after its command, under its first name.
func (l *commandLine) words() []string {
	var words []string
	for _, command := range l.path {
		words = append(words, command.Name)
		for _, s := range l.flags {
			if flag, owner := l.lookUp(s.name()); owner == command {
				word := "--" + flag.Names()[0]
				if s.hasValue {
					word += "=" + s.value
				}
				words = append(words, word)
			}
		}
	}
	return append(append(words, "--"), l.args...)
}

// nearest is the known word that a slip of the fingers most likely meant, if any is close.
func nearest(word string, known []string) string {
	best, least := "", min(3, (len(word)+2)/2)
	for _, candidate := range known {
		if distance := smetrics.WagnerFischer(strings.ToLower(word), strings.ToLower(candidate), 1, 1, 1); distance < least {
			best, least = candidate, distance
		}
	}
	return best
}
