package docker

import (
	"maps"

	"github.com/docker/docker/api/types/container"
)

const usualLogDriver = "json-file"

// Options are what an operator wants of a host's new containers. The zero value has the defaults.
type Options struct {
	DNS        []string
	LogDriver  string
	LogOptions map[string]string
}

// logConfig bounds the usual driver's files, unless the options say otherwise. Other drivers have options of their own.
func (o Options) logConfig() container.LogConfig {
	if o.LogDriver != "" && o.LogDriver != usualLogDriver {
		return container.LogConfig{Type: o.LogDriver, Config: o.LogOptions}
	}
	options := map[string]string{"max-size": "10m", "max-file": "2"}
	maps.Copy(options, o.LogOptions)
	return container.LogConfig{Type: usualLogDriver, Config: options}
}
