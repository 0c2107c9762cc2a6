package conf

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 1 << 20
	// maxExpandedBytes bounds what variables add to a file, since each line could double the last.
	maxExpandedBytes = 1 << 20
)

var (
	assignment = regexp.MustCompile(`^(?:export\s+)?([A-Za-z_][A-Za-z0-9_]*)\s*=(.*)$`)
	variable   = regexp.MustCompile(`^\$(?:([A-Za-z_][A-Za-z0-9_]*)|\{([A-Za-z_][A-Za-z0-9_]*)\})`)

	errCommand = errors.New("commands in $(...) or backquotes are never run; write what the command prints")
)

// Environment is os.LookupEnv, or stands in for it.
type Environment func(key string) (value string, set bool)

// value is what a file or the environment gives a key.
type value struct {
	text string
	// place is the file and line. It is empty for the environment.
	place string
	// fault is why there is no text. It matters only to whoever needs the key.
	fault error
}

// readValues reads a file of KEY=value lines, in which the last of repeated keys wins.
// Errors leave out a line's text, which may be part of a token.
func readValues(path string, env Environment) (map[string]value, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is too large to be a configuration file", path)
	}

	e := &expander{values: map[string]value{}, env: env}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		v, parts := value{place: fmt.Sprintf("%s:%d", path, i+1)}, assignment.FindStringSubmatch(line)
		if parts == nil {
			return nil, fmt.Errorf("%s: expected KEY=value", v.place)
		}
		v.text, v.fault = e.expand(strings.TrimSpace(parts[2]))
		e.values[parts[1]] = v
	}
	return e.values, nil
}

// expander does to values what a shell would, short of running anything.
type expander struct {
	values map[string]value // of the lines so far
	env    Environment
	added  int
}

// expand drops a value's quotes and the comment after it, and puts in its variables.
func (e *expander) expand(text string) (string, error) {
	var out []byte
	var quote byte
	kept := 0 // blanks beyond this are not part of the value
	for i := 0; i < len(text) && (text[i] != '#' || quote != 0); i++ {
		switch c, rest := text[i], text[i+1:]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == '\'':
			out = append(out, c)
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote == 0 && (c == ' ' || c == '\t'):
			out = append(out, c)
			continue
		case c == '\\' && rest != "" && (quote == 0 || strings.ContainsAny(rest[:1], "$`\"\\")):
			out = append(out, rest[0])
			i++
		case c == '`', c == '$' && strings.HasPrefix(rest, "("):
			return "", errCommand
		case c == '$':
			content, length, err := e.variable(text[i:])
			if err != nil {
				return "", err
			}
			out = append(out, content...)
			i += length - 1
		default:
			out = append(out, c)
		}
		kept = len(out)
	}
	if quote != 0 {
		return "", errors.New("the quote is not closed")
	}
	return string(out[:kept]), nil
}

// variable reads the one with which text begins. It refuses one that is not set, which a shell would silently leave out.
func (e *expander) variable(text string) (content string, length int, err error) {
	parts := variable.FindStringSubmatch(text)
	switch {
	case parts == nil && strings.HasPrefix(text, "${"):
		return "", 0, errors.New("a variable is written $NAME or ${NAME}, and in no other way")
	case parts == nil:
		return "$", 1, nil
	}
	name := parts[1] + parts[2]
	earlier, set := e.values[name]
	if !set {
		earlier.text, set = e.env(name)
	}
	switch {
	case !set:
		return "", 0, fmt.Errorf("$%s is set neither on an earlier line nor in the environment", name)
	case earlier.fault != nil:
		return "", 0, fmt.Errorf("$%s has no value; see %s", name, earlier.place)
	case e.added+len(earlier.text) > maxExpandedBytes:
		return "", 0, errors.New("the file's variables make it too large")
	}
	e.added += len(earlier.text)
	return earlier.text, len(parts[0]), nil
}
