package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// plainCall returns the call if text is nothing but one program and its arguments, with any redirections.
func plainCall(text string) (*syntax.Stmt, *syntax.CallExpr) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil || len(file.Stmts) != 1 {
		return nil, nil
	}
	stmt := file.Stmts[0]
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 || stmt.Background || stmt.Negated {
		return nil, nil
	}
	return stmt, call
}

// shellText puts exec before a lone program, so that it takes the shell's place and gets the signals.
// Before anything else, exec would drop the rest of a list or break a loop: that is left a script.
func shellText(text string, isProgram func(name string) bool) (result string, script bool) {
	_, call := plainCall(text)
	if call == nil {
		return text, true
	}
	name, known := literal(call.Args[0])
	switch {
	case name == "exec":
		return text, false
	case known && !isProgram(name):
		return text, true // a builtin, or something that only a login shell finds
	}
	at := call.Args[0].Pos().Offset()
	return text[:at] + "exec " + text[at:], false
}

// splitWords reads text as a shell would, if it needs no more of one than quoting.
func splitWords(text string) ([]string, error) {
	needsShell := errors.New("the image has no /bin/sh, and the Command needs a shell: " +
		"without one it can only be a program and its arguments, with no variables, patterns, redirections or operators")
	stmt, call := plainCall(text)
	if call == nil || len(call.Assigns) > 0 || len(stmt.Redirs) > 0 {
		return nil, needsShell
	}
	words := make([]string, len(call.Args))
	for i, arg := range call.Args {
		var known bool
		if words[i], known = literal(arg); !known {
			return nil, needsShell
		}
	}
	if len(words) > 1 && words[0] == "exec" {
		return words[1:], nil
	}
	return words, nil
}

// literal is the value of a word, if it has nothing to expand.
func literal(word *syntax.Word) (value string, known bool) {
	var text strings.Builder
	for i, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if i == 0 && strings.HasPrefix(part.Value, "~") || !unescape(&text, part.Value, false) {
				return "", false
			}
		case *syntax.SglQuoted:
			if part.Dollar {
				return "", false
			}
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			for _, inner := range part.Parts {
				lit, ok := inner.(*syntax.Lit)
				if !ok {
					return "", false
				}
				unescape(&text, lit.Value, true)
			}
		default:
			return "", false
		}
	}
	return text.String(), true
}

// unescape resolves backslashes. It reports false if raw is a pattern of file names.
func unescape(text *strings.Builder, raw string, quoted bool) bool {
	for i := 0; i < len(raw); i++ {
		if raw[i] == '\\' && i+1 < len(raw) && (!quoted || strings.IndexByte("$`\"\\", raw[i+1]) >= 0) {
			i++
		} else if raw[i] == '*' && !quoted {
			return false
		}
		text.WriteByte(raw[i])
	}
	return true
}

// findProgram looks in the command's PATH, which is not the supervisor's.
func findProgram(name, workDir string, env []string) (string, error) {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, dir := range filepath.SplitList(variable(env, "PATH")) {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	for _, path := range candidates {
		if !filepath.IsAbs(path) {
			path = filepath.Join(workDir, path)
		}
		if isExecutable(path) {
			return path, nil
		}
	}
	return "", fmt.Errorf("the program %q is not found, or not executable: check the Command and PATH", name)
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// variable is the value that env gives name last.
func variable(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// lastWins keeps the last value of each name. Programs differ in which of several they read.
func lastWins(env []string) []string {
	seen := map[string]bool{}
	var result []string
	for _, entry := range slices.Backward(env) {
		if name, _, ok := strings.Cut(entry, "="); ok && !seen[name] {
			seen[name] = true
			result = append(result, entry)
		}
	}
	slices.Reverse(result)
	return result
}
