package conf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

const (
	// SystemFile holds a machine's settings, for its daemon and its CLI alike.
	SystemFile = "/etc/default/serviced"
	// KeyFile is the variable that names another file in its place.
	KeyFile = "SERVICED_CONFIG_FILE"

	keyPrefix = "SERVICED_"
	// blank is what the original's file has where its master's address is to go.
	blank  = "{{SERVICED_MASTER_IP}}"
	hidden = "(hidden)"
)

// Settings are those of a file, and behind it those of the environment.
type Settings struct {
	// Path is empty if there is no file.
	Path string
	file map[string]value
	env  Environment
}

// Load reads the file at path, unless that is empty.
func Load(path string, env Environment) (_ *Settings, err error) {
	s := &Settings{Path: path, env: env}
	if path != "" {
		if s.file, err = readValues(path, env); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// lookUp prefers the file's value, unless that is empty.
func (s *Settings) lookUp(key string) (_ value, set bool) {
	v, inFile := s.file[key]
	if text, inEnv := s.env(key); !inFile || inEnv && !v.given() && text != "" {
		return value{text: strings.TrimSpace(text)}, inEnv
	}
	return v, true
}

func (v value) given() bool { return v.text != "" || v.fault != nil }

// origin names a key, and where it was set.
func (v value) origin(key string) string {
	if v.place == "" {
		return key + " in the environment"
	}
	return key + " at " + v.place
}

// read gives the text as convert makes it, which may be nil. An empty one stays so.
func (v value) read(key string, convert func(string) (string, error)) (text string, err error) {
	switch text, err = v.text, v.fault; {
	case strings.Contains(text, blank):
		err = errors.New("it still has the blank " + blank + "; write the master's address in its place")
	case text != "" && convert != nil:
		text, err = convert(text)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", v.origin(key), err)
	}
	return text, nil
}

// Get is a setting of the table as its flag would take it. It is empty if nothing sets it.
func (s *Settings) Get(key string) (string, error) {
	v, _ := s.lookUp(key)
	for setting := range all() {
		if setting.Key == key {
			return v.read(key, setting.convert)
		}
	}
	return "", fmt.Errorf("%s is not a setting", key)
}

// Client is what the file alone says of how to reach a cluster.
func (s *Settings) Client() (Client, error) {
	texts := map[string]string{}
	for _, key := range []string{KeyEndpoint, KeyCA, KeyToken} {
		var err error
		if texts[key], err = s.file[key].read(key, nil); err != nil {
			return Client{}, err
		}
	}
	c, err := From(func(key string) string { return texts[key] })
	if err != nil {
		return Client{}, fmt.Errorf("%s: %w", s.Path, err)
	}
	return c, nil
}

// Getenv reads the environment alone.
func (s *Settings) Getenv(key string) string {
	text, _ := s.env(key)
	return text
}

// A Choice is what the settings say of one flag.
type Choice struct {
	Flag string
	// Value is empty for the default. With a Fault there is none.
	Value string
	Fault error
	For   Role
	// Origin names the setting, and where it was set.
	Origin string
	InFile bool
	// Overrides has the Origin of any other setting of the same flag.
	Overrides []string
}

// Choices are in the table's order. Where a flag has two settings, the file's wins, and then the earlier.
func (s *Settings) Choices() (choices []Choice) {
	for setting := range all() {
		v, set := s.lookUp(setting.Key)
		if !set || setting.Flag == "" {
			continue
		}
		next := Choice{Flag: setting.Flag, For: setting.For, Origin: v.origin(setting.Key), InFile: v.place != ""}
		next.Value, next.Fault = v.read(setting.Key, setting.convert)
		switch i := slices.IndexFunc(choices, func(c Choice) bool { return c.Flag == next.Flag }); {
		case i < 0:
			choices = append(choices, next)
		case !v.given():
		case choices[i].Value == "" && choices[i].Fault == nil:
			choices[i] = next
		case next.InFile && !choices[i].InFile:
			next.Overrides = []string{choices[i].Origin}
			choices[i] = next
		default:
			choices[i].Overrides = append(choices[i].Overrides, next.Origin)
		}
	}
	return choices
}

// Idle has a warning for each setting of the original that is given but does nothing, and for each key in the file that is no setting.
// guess proposes one of the known keys for a misspelt one, or none.
func (s *Settings) Idle(guess func(key string, known []string) string) (warnings []string) {
	var known []string
	for setting := range all() {
		known = append(known, setting.Key)
		if v, _ := s.lookUp(setting.Key); setting.For == 0 && v.given() {
			warnings = append(warnings, v.origin(setting.Key)+" does nothing: "+setting.About)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.file)) {
		if !strings.HasPrefix(key, keyPrefix) || slices.Contains(known, key) {
			continue
		}
		warning := s.file[key].origin(key) + " is not a setting, and does nothing"
		if meant := guess(key, known); meant != "" {
			warning += "; did you mean " + meant + "?"
		}
		warnings = append(warnings, warning)
	}
	return warnings
}

// Export puts the file's other keys, such as DOCKER_HOST and TZ, into this process's environment.
func (s *Settings) Export() error {
	for _, key := range slices.Sorted(maps.Keys(s.file)) {
		v := s.file[key]
		if strings.HasPrefix(key, keyPrefix) || !v.given() {
			continue
		}
		text, err := v.read(key, nil)
		if err != nil {
			return err
		}
		if err := os.Setenv(key, text); err != nil {
			return fmt.Errorf("%s: %w", v.origin(key), err)
		}
	}
	return nil
}

// hideSecrets takes them out of a value that is not one as a whole: a token among flags, a password in a URL, a log driver's token.
func hideSecrets(text string) string {
	text = regexp.MustCompile(`(-join[=\s]+|(?:token|password|secret|key)=)[^\s,]+`).ReplaceAllString(text, "${1}"+hidden)
	return regexp.MustCompile(`://[^/\s]*@`).ReplaceAllString(text, "://"+hidden+"@")
}

// Shown has the value of each setting that does something, and no secret. A name of the original
// is left out if it is not given but its flag's other name is, since its default would mislead.
func (s *Settings) Shown() (map[string]string, error) {
	chosen := map[string]Choice{}
	for _, choice := range s.Choices() {
		chosen[choice.Flag] = choice
	}
	shown := map[string]string{}
	for setting := range all() {
		v, _ := s.lookUp(setting.Key)
		if setting.For == 0 || setting.alias && !v.given() && chosen[setting.Flag].Value != "" {
			continue
		}
		if _, err := v.read(setting.Key, setting.convert); err != nil {
			return nil, err
		}
		text := cmp.Or(v.text, chosen[setting.Flag].Value, setting.Default)
		switch {
		case setting.secret && text != "":
			text = hidden
		case setting.Key == KeyDataDir && !v.given():
			text = DefaultDataDir()
		}
		shown[setting.Key] = hideSecrets(text)
	}
	return shown, nil
}
