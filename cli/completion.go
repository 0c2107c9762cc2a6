package cli

import (
	"context"
	"embed"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/urfave/cli/v2"

	"serviced/domain/api"
	"serviced/web/client"
)

// The scripts know no command. They pass the typed words to __complete, so they never go out of date.
//
//go:embed shells
var shellScripts embed.FS

const (
	// offerFiles, as the whole answer, has the shell complete a file's name.
	offerFiles = ":files"
	// completionPatience keeps a cluster that is down from freezing the prompt.
	completionPatience = 2 * time.Second
)

func completionCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "completion", ArgsUsage: "SHELL",
		Usage:       "Print the script with which bash, zsh or fish completes commands, flags and the cluster's names",
		Description: "The packages install these. Otherwise put this in ~/.bashrc: source <(serviced completion bash)",
		Action: local(func(s *session) error {
			script, err := shellScripts.ReadFile("shells/serviced." + s.arg(0))
			if err != nil {
				return usageErrorf("SHELL must be bash, zsh or fish, not %q", s.arg(0))
			}
			s.write(string(script))
			return nil
		}),
	}, {
		Name: "__complete", ArgsUsage: "WORD...", Hidden: true,
		Usage:  "Print what the last word of a command line may become",
		Action: local(complete),
	}}
}

// An offer is a word that may be typed next.
type offer struct{ word, about string }

// A blank is the place in a command line that is being typed.
type blank struct {
	line *commandLine
	// offers are the commands or flags that fit.
	offers []offer
	// kinds are the names that the help gives to a value there, such as FILE or POOL.
	kinds []string
	// lead stands before that value in the same word, as "--pool=" does.
	lead string
}

// findBlank reads a line whose last word is not finished.
func findBlank(root *cli.Command, words []string) blank {
	typed, partial := words[:len(words)-1], words[len(words)-1]
	line, _ := parseLine(root, typed) // an unfinished line is seldom right
	b := blank{line: line}
	takesFlags := !line.passesOn() && !slices.Contains(typed, "--")
	name, _, hasValue := strings.Cut(partial, "=")
	switch last := len(line.flags) - 1; {
	case takesFlags && looksLikeFlag(partial) && hasValue:
		b.kinds, b.lead = line.valueKinds(setting{typed: name}), name+"="
	case takesFlags && strings.HasPrefix(partial, "-"):
		for _, command := range slices.Backward(line.path) {
			for _, flag := range command.VisibleFlags() {
				_, usage := describeFlag(flag)
				b.offers = append(b.offers, offer{dashed(flag.Names()[0]), usage})
			}
		}
		b.offers = append(b.offers, offer{"--help", "show how to use the command"})
	case last >= 0 && !line.flags[last].hasValue && line.valueKinds(line.flags[last]) != nil:
		b.kinds = line.valueKinds(line.flags[last])
	default:
		for _, command := range line.command().VisibleCommands() {
			b.offers = append(b.offers, offer{command.Name, command.Usage})
		}
		b.kinds = line.nextArgKinds()
	}
	return b
}

// valueKinds is nil for a flag that takes no value.
func (l *commandLine) valueKinds(s setting) []string {
	flag, _ := l.lookUp(s.name())
	if !takesValue(flag) {
		return nil
	}
	names, _ := describeFlag(flag)
	return kindsIn(names[strings.LastIndex(names, " ")+1:])
}

func (l *commandLine) nextArgKinds() []string {
	switch names := strings.Fields(l.command().ArgsUsage); {
	case len(l.args) < len(names):
		return kindsIn(names[len(l.args)])
	case len(names) > 0 && strings.Contains(names[len(names)-1], "..."):
		return kindsIn(names[len(names)-1])
	default:
		return nil
	}
}

// kindsIn splits a placeholder such as [SNAPSHOT|APP] into its words.
func kindsIn(placeholder string) []string {
	return strings.FieldsFunc(placeholder, func(r rune) bool { return !unicode.IsUpper(r) })
}

func complete(s *session) error {
	words := s.Args().Slice()
	b := findBlank(rootCommand(), words)
	if slices.Contains(b.kinds, "FILE") || slices.Contains(b.kinds, "DIR") {
		s.linef(offerFiles)
		return nil
	}
	for _, given := range b.line.flags {
		if _, owner := b.line.lookUp(given.name()); owner == b.line.path[0] && given.hasValue {
			_ = s.Set(given.name(), given.value) // the typed line says which cluster to ask
		}
	}
	for _, kind := range b.kinds {
		b.offers = append(b.offers, offersOfKind(s, kind)...)
	}
	for _, o := range b.offers {
		if word := b.lead + o.word; strings.HasPrefix(word, words[len(words)-1]) && escape(word) == word {
			s.write(strings.TrimSuffix(word+"\t"+escape(o.about), "\t") + "\n")
		}
	}
	return nil
}

func offersOfKind(s *session, kind string) (offers []offer) {
	list := listerOf(kind)
	if list == nil {
		return nil
	}
	// At a prompt there is no place for an error, and the command itself will give it.
	_ = remote(func(s *session) error {
		ctx, cancel := context.WithTimeout(s.ctx, completionPatience)
		defer cancel()
		offers = list(ctx, s.cluster)
		return nil
	})(s.Context)
	return offers
}

type lister func(context.Context, *client.Client) []offer

// listerOf is nil for what the cluster has no list of.
func listerOf(kind string) lister {
	switch kind {
	case "SERVICE":
		return listing((*client.Client).Services, func(s api.ServiceSummary) []offer { return []offer{{s.Name, s.Path}, {s.Path, ""}} })
	case "APP":
		return listing((*client.Client).Services, func(s api.ServiceSummary) []offer {
			if s.ParentServiceID != "" {
				return nil
			}
			return []offer{{s.Path, ""}}
		})
	case "HOST":
		return listing((*client.Client).Hosts, func(h api.Host) []offer { return []offer{{h.Name, h.Address}} })
	case "POOL":
		return listing((*client.Client).Pools, func(p api.Pool) []offer { return []offer{{p.ID, p.Description}} })
	case "TEMPLATE":
		return listing((*client.Client).Templates, func(t api.TemplateSummary) []offer { return []offer{{t.Name, t.Description}} })
	case "SNAPSHOT":
		return listing((*client.Client).Snapshots, func(s api.Snapshot) []offer { return []offer{{s.ID, s.Description}} })
	default:
		return nil
	}
}

func listing[T any](all func(*client.Client, context.Context) ([]T, error), offersFor func(T) []offer) lister {
	return func(ctx context.Context, cluster *client.Client) (offers []offer) {
		rows, _ := all(cluster, ctx)
		for _, row := range rows {
			offers = append(offers, offersFor(row)...)
		}
		return offers
	}
}
