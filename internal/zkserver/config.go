// Package zkserver knows how a ZooKeeper server is configured and started.
package zkserver

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Config holds the settings of a zoo.cfg.
type Config map[string]string

// ParseConfig reads a zoo.cfg, whose lines are KEY=value or KEY: value. The last of repeated keys wins.
func ParseConfig(text string) Config {
	config := Config{}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if at := strings.IndexAny(line, "=:"); at > 0 && line[0] != '#' && line[0] != '!' {
			config[strings.TrimSpace(line[:at])] = strings.TrimSpace(line[at+1:])
		}
	}
	return config
}

// String is the text of a zoo.cfg.
func (c Config) String() string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(c)) {
		fmt.Fprintf(&text, "%s=%s\n", key, c[key])
	}
	return text.String()
}
