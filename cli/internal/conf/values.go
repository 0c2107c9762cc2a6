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

const maxFileBytes = 1 << 20

var assignment = regexp.MustCompile(`^(?:export\s+)?([A-Za-z_][A-Za-z0-9_]*)\s*=(.*)$`)

// ReadValues reads a file of KEY=value lines. No shell sees it: quotes are removed and nothing is expanded.
// The last of repeated keys wins.
func ReadValues(path string) (map[string]string, error) {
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

	values := map[string]string{}
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		// Errors leave out the line's text, which may be part of a token.
		parts := assignment.FindStringSubmatch(line)
		if parts == nil {
			return nil, fmt.Errorf("%s:%d: expected KEY=value", path, i+1)
		}
		if values[parts[1]], err = unquote(strings.TrimSpace(parts[2])); err != nil {
			return nil, fmt.Errorf("%s:%d: %s: %w", path, i+1, parts[1], err)
		}
	}
	return values, nil
}

// unquote drops a value's quotes and the comment after it.
func unquote(text string) (string, error) {
	if text == "" || (text[0] != '"' && text[0] != '\'') {
		value, _, _ := strings.Cut(text, "#")
		return strings.TrimSpace(value), nil
	}
	value, rest, closed := strings.Cut(text[1:], text[:1])
	if !closed {
		return "", errors.New("the quote is not closed")
	}
	if rest = strings.TrimSpace(rest); rest != "" && rest[0] != '#' {
		return "", errors.New("text follows the closing quote")
	}
	return value, nil
}
