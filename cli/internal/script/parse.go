package script

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/distribution/reference"
	"github.com/mattn/go-shellwords"

	"serviced/domain"
	"serviced/domain/template"
)

const (
	maxBytes  = 1 << 20
	maxFaults = 100
)

// Parse reads a whole script. The name is the file's, for messages. An error is of type template.Faults.
func Parse(name string, content []byte) (s *Script, warnings []string, err error) {
	if len(content) > maxBytes {
		return nil, nil, template.Faults{{File: name, Message: fmt.Sprintf("is larger than %d MiB, so it can hardly be a script", maxBytes>>20)}}
	}
	if content, warnings, err = template.ReadText(name, content); err != nil {
		return nil, warnings, err
	}
	p := &parser{seen: map[Verb]int{}, tags: map[string]int{}}
	var faults template.Faults
	for line := range strings.Lines(string(content)) {
		p.line++
		text := strings.TrimSpace(line)
		if text == "" || text[0] == '#' {
			continue
		}
		if len(faults) == maxFaults {
			faults = append(faults, template.Fault{File: name, Line: p.line, Message: "there are too many faults to read on"})
			break
		}
		if err := p.read(text); err != nil {
			faults = append(faults, template.Fault{File: name, Line: p.line, Message: err.Error()})
		}
	}
	if len(faults) > 0 {
		return nil, warnings, faults
	}
	if line := p.seen[dependency]; line > 0 {
		warnings = append(warnings, template.Fault{File: name, Line: line, Message: "DEPENDENCY is not checked"}.String())
	}
	return &p.script, warnings, nil
}

type parser struct {
	script Script
	line   int
	// seen and tags have the line on which each verb and each snapshot's tag first came.
	seen map[Verb]int
	tags map[string]int
}

// usage gives the arguments of a verb, and false for a word that is none.
func usage(verb Verb) (string, bool) {
	switch verb {
	case description:
		return "TEXT", true
	case version, dependency:
		return "WORD", true
	case requireService:
		return "", true
	case Snapshot:
		return "[TAG]", true
	case Use:
		return "IMAGE [OLD-IMAGE... [service PATH]]", true
	case Start, Stop, Restart:
		return "PATH [auto|recurse]", true
	case Wait:
		return "PATH... started|stopped|paused [SECONDS] [recursive]", true
	case Run:
		return "PATH NAME [ARG...]", true
	case Exec:
		return "COMMIT|NO_COMMIT PATH COMMAND [ARG...]", true
	default:
		return "", false
	}
}

// errUsage stands for the verb's own usage.
var errUsage = errors.New("wrong arguments")

func (p *parser) read(text string) error {
	verb := Verb(strings.FieldsFunc(text, unicode.IsSpace)[0])
	arguments, known := usage(verb)
	if !known {
		if _, known := usage(Verb(strings.ToUpper(string(verb)))); known {
			return fmt.Errorf("commands are in capitals: write %s", strings.ToUpper(string(verb)))
		}
		return fmt.Errorf("unknown command %.40q; the commands are DESCRIPTION, VERSION, DEPENDENCY, REQUIRE_SVC, SNAPSHOT, "+
			"and SVC_ with USE, START, STOP, RESTART, WAIT, RUN or EXEC", verb)
	}
	err := p.place(verb)
	if rest := strings.TrimSpace(text[len(verb):]); err == nil {
		err = p.command(Step{Line: p.line, Text: text, Verb: verb}, rest)
	}
	if errors.Is(err, errUsage) {
		hint := ""
		if strings.HasPrefix(arguments, "PATH") {
			hint = "; a PATH with spaces goes in quotes"
		}
		return fmt.Errorf("the form is: %s%s", strings.TrimSpace(string(verb)+" "+arguments), hint)
	}
	return err
}

// place checks that a verb may come where it does.
func (p *parser) place(verb Verb) error {
	first, isStep := p.seen[verb], verb == Snapshot || strings.HasPrefix(string(verb), "SVC_")
	if first == 0 {
		p.seen[verb] = p.line
	}
	switch {
	case !isStep && first > 0:
		return fmt.Errorf("%s may come only once, and is on line %d too", verb, first)
	case verb == dependency && p.script.NeedsService:
		return errors.New("only DESCRIPTION and VERSION may come before DEPENDENCY")
	case isStep && !p.script.NeedsService:
		p.script.NeedsService = true // the steps after it have the same cause
		return fmt.Errorf("REQUIRE_SVC must come before %s", verb)
	}
	p.script.NeedsService = p.script.NeedsService || verb == requireService
	return nil
}

func (p *parser) command(step Step, rest string) error {
	words, err := split(rest)
	if step.Verb == description && (err != nil || strings.Contains(rest, "#")) {
		words, err = []string{rest}, nil // prose, with its apostrophes and brackets
	}
	if err != nil {
		return err
	}
	switch step.Verb {
	case description:
		p.script.Description = strings.Join(words, " ")
		return need(len(words) > 0)
	case version:
		p.script.Version = strings.Join(words, " ")
		return need(len(words) == 1)
	case dependency:
		return need(len(words) == 1)
	case requireService:
		return need(len(words) == 0)
	case Snapshot:
		err = p.snapshot(&step, words)
	case Use:
		err = step.use(words)
	case Wait:
		err = step.wait(words)
	case Run, Exec:
		err = step.run(words)
	default:
		err = step.control(words)
	}
	if err == nil && slices.Contains(step.Paths, "") {
		err = errors.New("a PATH is empty")
	}
	p.script.Steps = append(p.script.Steps, step)
	return err
}

func need(met bool) error {
	if !met {
		return errUsage
	}
	return nil
}

// split makes words as a shell does, but expands nothing. It refuses what only a shell could act on.
func split(text string) ([]string, error) {
	parser := &shellwords.Parser{ParseComment: true}
	switch words, err := parser.Parse(text); {
	case err != nil:
		return nil, errors.New("a quote is not closed, a bracket is outside quotes, or the line ends in a backslash")
	case parser.Position >= 0:
		return nil, errors.New("no shell runs this line, so ; & | < and > must be in quotes; for a shell, use sh -c '...'")
	case slices.ContainsFunc(words, func(word string) bool { return strings.IndexAny(word, "“”‘’") == 0 && !quoted(text, word) }):
		return nil, errors.New(`quotes must be straight, as " and ' are`)
	default:
		return words, nil
	}
}

// quoted reports whether a word follows a straight quote in its line.
func quoted(text, word string) bool {
	return strings.Contains(text, `"`+word) || strings.Contains(text, `'`+word)
}

func (p *parser) snapshot(step *Step, words []string) error {
	if len(words) != 1 {
		return need(len(words) == 0)
	}
	step.Tag = words[0]
	if first := p.tags[step.Tag]; first > 0 {
		return fmt.Errorf("a tag names one snapshot, and line %d has this one too", first)
	}
	p.tags[step.Tag] = p.line
	return domain.ValidateName("the tag", step.Tag)
}

func (s *Step) control(words []string) error {
	if len(words) == 0 {
		return errUsage
	}
	s.Paths, s.Recursive = words[:1], len(words) > 1
	return need(len(words) == 1 || len(words) == 2 && (words[1] == "auto" || words[1] == "recurse"))
}

func (s *Step) use(words []string) error {
	if n := len(words); n >= 4 && words[n-2] == "service" {
		s.Paths, words = words[n-1:], words[:n-2]
	}
	if len(words) == 0 || slices.Contains(words[1:], "service") {
		return errUsage
	}
	s.Image, s.Replace = words[0], words[1:]
	for i, word := range words {
		switch named, err := reference.ParseNormalizedNamed(word); {
		case err != nil:
			return fmt.Errorf("%.100q is not an image name such as team/app:1.2", word)
		case i > 0 && !reference.IsNameOnly(named):
			return fmt.Errorf("the image to replace goes by its name alone: write %s", reference.FamiliarName(named))
		}
	}
	return nil
}

// wait reads from the end, since there may be any number of paths.
func (s *Step) wait(words []string) error {
	last := func() string { return words[len(words)-1] }
	if len(words) > 2 && last() == "recursive" {
		s.Recursive, words = true, words[:len(words)-1]
	}
	states := []string{Started, Stopped, Paused}
	if len(words) > 2 && slices.Contains(states, words[len(words)-2]) && !slices.Contains(states, last()) {
		seconds, err := strconv.ParseUint(last(), 10, 31)
		if err != nil {
			return fmt.Errorf("the time to wait must be a whole number of seconds, not %.40q", last())
		}
		s.Timeout, words = time.Duration(seconds)*time.Second, words[:len(words)-1]
	}
	if len(words) < 2 || !slices.Contains(states, last()) {
		return errUsage
	}
	s.Paths, s.State = words[:len(words)-1], last()
	return nil
}

func (s *Step) run(words []string) error {
	if s.Verb == Exec {
		if len(words) == 0 || words[0] != "COMMIT" && words[0] != "NO_COMMIT" {
			return errUsage
		}
		s.Commit, words = words[0] == "COMMIT", words[1:]
	}
	if len(words) < 2 || words[1] == "" {
		return errUsage
	}
	s.Paths, s.Args = words[:1], words[1:]
	return nil
}
