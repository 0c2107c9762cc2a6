package template

import (
	"errors"
	"fmt"
	"net"
	"path"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"serviced/domain"
)

// text is a value that may be a Go template.
type text struct {
	at     *place
	source string
	// rule is what the result must satisfy, if anything.
	rule func(result string) error
	// firstOnly marks a text that is always evaluated as instance 0.
	firstOnly bool
}

func isTemplate(source string) bool { return strings.Contains(source, "{{") }

// Literal is the T text that evaluates to exactly the given text.
func Literal(plain string) string { return strings.ReplaceAll(plain, "{{", `{{"{{"}}`) }

// varies reports whether the result can differ between instances. A field can be reached only by its name.
func (t text) varies() bool {
	return !t.firstOnly && isTemplate(t.source) && strings.Contains(t.source, "InstanceID")
}

func (t text) check(result string) error {
	if t.rule == nil {
		return nil
	}
	return t.rule(result)
}

// textsOf lists every text of a service: first those that go into an instance's spec.
func textsOf(at *place, commandKey, command string, s *domain.Settings) []text {
	texts := []text{commandText(at.field(commandKey), command, s), hostnameText(at, s)}
	for i := range s.Environment {
		texts = append(texts, variableText(at, s, i))
	}
	for label := range sorted(s.ConfigFiles) {
		name, content := fileTexts(at, s, label)
		texts = append(texts, name, content)
	}
	texts = append(texts, programTexts(at.field("Entrypoint"), s.Entrypoint)...)
	texts = append(texts, wordTexts(at.field("Args"), s.Args)...)
	for name, check := range sorted(s.HealthChecks) {
		texts = append(texts, checkTexts(at, name, check)...)
	}
	for i := range s.Prereqs {
		texts = append(texts, prereqText(at, s, i))
	}
	for i := range s.LogConfigs {
		texts = append(texts, logTexts(at, s, i)...)
	}
	for name := range sorted(s.Actions) {
		texts = append(texts, actionText(at, s, name))
	}
	for name := range sorted(s.Commands) {
		texts = append(texts, runText(at, s, name))
	}
	for i := range s.Volumes {
		texts = append(texts, volumeText(at, s, i))
	}
	for i := range s.Endpoints {
		e, at := &s.Endpoints[i], at.field("Endpoints").item(i)
		texts = append(texts, applicationText(at, e), portText(at, e), exporterText(at.field("VirtualAddress"), e.VirtualAddress, validAddress))
	}
	return texts
}

func commandText(at *place, command string, s *domain.Settings) text {
	return text{at: at, source: command, rule: func(result string) error {
		if command != "" && strings.TrimSpace(result) == "" && (s.ImageID == "" || result != "") {
			return errors.New("is blank, so there is nothing to run")
		}
		return withoutNUL(result)
	}}
}

func wordTexts(at *place, words []string) []text {
	texts := make([]text, len(words))
	for i, word := range words {
		texts[i] = text{at: at.item(i), source: word, rule: withoutNUL}
	}
	return texts
}

// programTexts are words of which the first names a program.
func programTexts(at *place, words []string) []text {
	texts := wordTexts(at, words)
	if len(texts) > 0 {
		texts[0].rule = func(result string) error {
			if strings.TrimSpace(result) == "" {
				return errors.New("is blank, but must name a program")
			}
			return withoutNUL(result)
		}
	}
	return texts
}

func prereqText(at *place, s *domain.Settings, i int) text {
	return text{at: at.field("Prereqs").item(i).field("Script"), source: s.Prereqs[i].Script, rule: withoutNUL}
}

func actionText(at *place, s *domain.Settings, name string) text {
	return text{at: at.field("Actions").entry(name), source: s.Actions[name], rule: withoutNUL}
}

func runText(at *place, s *domain.Settings, name string) text {
	return text{at: at.field("Commands").entry(name).field("Command"), source: s.Commands[name].Command, rule: withoutNUL, firstOnly: true}
}

func hostnameText(at *place, s *domain.Settings) text {
	return text{at: at.field("Hostname"), source: s.Hostname, rule: validHostname}
}

func variableText(at *place, s *domain.Settings, i int) text {
	source := s.Environment[i]
	return text{at: at.field("Environment").item(i), source: source, rule: func(result string) error {
		if result == "" && isTemplate(source) {
			return nil // a condition left the variable out
		}
		// The value is not shown, as it may be a password.
		if name, _, ok := strings.Cut(result, "="); !ok || name == "" || strings.ContainsFunc(name, unicode.IsSpace) {
			return errors.New("must be NAME=value, with no space in the name")
		}
		return withoutNUL(result)
	}}
}

func fileTexts(at *place, s *domain.Settings, label string) (name, content text) {
	at, file := at.field("ConfigFiles").entry(label), s.ConfigFiles[label]
	return text{at: at.field("Filename"), source: file.Filename, rule: validFilename}, text{at: at.field("Content"), source: file.Content}
}

func applicationText(at *place, e *domain.Endpoint) text {
	t := text{at: at.field("Application"), source: e.Application, rule: validPattern}
	if e.ApplicationTemplate != "" && e.ApplicationTemplate != e.Application {
		t.at, t.source = at.field("ApplicationTemplate"), e.ApplicationTemplate
	}
	return t
}

func portText(at *place, e *domain.Endpoint) text {
	if e.Purpose != domain.PurposeExport {
		return exporterText(at.field("PortTemplate"), e.PortTemplate, validPort)
	}
	return text{at: at.field("PortTemplate"), source: e.PortTemplate, rule: validPort}
}

func withoutNUL(result string) error {
	if strings.IndexByte(result, 0) >= 0 {
		return errors.New("may not hold a NUL character")
	}
	return nil
}

func validHostname(name string) error {
	const maxLength = 64 // the kernel's
	if len(name) > maxLength || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("must be at most %d ASCII characters with no space, not %s", maxLength, quote(name))
	}
	return nil
}

func validFilename(name string) error {
	if !path.IsAbs(name) || strings.HasSuffix(name, "/") || path.Clean(name) == "/" {
		return fmt.Errorf("must be the absolute path of a file, such as /etc/app.conf, not %s", quote(name))
	}
	return staysInside(name)
}

func staysInside(name string) error {
	if slices.Contains(strings.Split(name, "/"), "..") || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("may not hold .. or a control character, as %s does", quote(name))
	}
	return nil
}

func validPort(result string) error {
	if result = strings.TrimSpace(result); result != "" && !isPort(result) {
		return fmt.Errorf("must give a port from 1 to 65535, not %s", quote(result))
	}
	return nil
}

func validAddress(result string) error {
	if _, port, err := net.SplitHostPort(result); result != "" && (err != nil || !isPort(port)) {
		return fmt.Errorf("must be host:port, not %s", quote(result))
	}
	return nil
}

func validPattern(result string) error {
	const maxLength = 1000 // every host that needs it compiles it
	if len(result) > maxLength {
		return fmt.Errorf("may be %d bytes long at most", maxLength)
	}
	if regexp.QuoteMeta(result) == result {
		return nil
	}
	if _, err := syntax.Parse(result, syntax.Perl); err != nil {
		return fmt.Errorf("must be a name or a regular expression: %w", err)
	}
	return nil
}
