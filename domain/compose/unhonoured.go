package compose

import (
	"cmp"
	"strings"
)

// keys lists what is honoured within a map. A key with no list of its own is honoured with all in it, and * is any key or item.
type keys map[string]keys

func all(names string) keys { return keys{}.and(names) }

func (k keys) and(names string) keys {
	for name := range strings.FieldsSeq(names) {
		k[name] = nil
	}
	return k
}

var deviceKeys = keys{"*": all("driver count device_ids capabilities")}

// honoured are the keys that are acted on. Where only some of a key's values are, its conversion warns of the rest.
var honoured = keys{
	"configs":  {"*": all("name file content environment external")},
	"secrets":  {"*": all("name external")},
	"networks": {"*": all("name driver attachable")},
	"volumes":  {"*": all("name driver external")},
	"services": {"*": keys{
		"volumes":     {"*": keys{"volume": all("subpath")}.and("type source target read_only bind tmpfs")},
		"configs":     {"*": all("source target uid gid mode")},
		"secrets":     {"*": all("source target uid gid mode")},
		"ports":       {"*": all("name target published host_ip protocol app_protocol mode")},
		"networks":    {"*": all("aliases")},
		"depends_on":  {"*": all("condition required")},
		"gpus":        deviceKeys,
		"healthcheck": all("test interval timeout disable"),
		"deploy": keys{
			"resources":      {"limits": all("memory"), "reservations": keys{"devices": deviceKeys}.and("cpus memory")},
			"placement":      keys{"preferences": {"*": all("spread")}}.and("constraints max_replicas_per_node"),
			"update_config":  all("parallelism order failure_action monitor"),
			"restart_policy": all("condition"),
		}.and("mode replicas"),
	}.and(`image command entrypoint environment env_file user working_dir hostname privileged stop_grace_period
		mem_limit mem_reservation cpu_shares oom_kill_disable oom_score_adj scale restart profiles extends tmpfs expose links container_name ` + extension)},
}.and("name version include " + extension)

const (
	ownVolume  = "the volume is a new one of the application's own, on a host's disk or the pool's shared mount, and starts without any data from elsewhere"
	noNetworks = "each container is on Docker's default network, and reaches only its own application by name"
	restarts   = "an instance that exits is always started again"
	setSecret  = "a secret's value is set with `serviced secret set`"
	noRetries  = "an instance is healthy when its check passes, and an update waits for that until its deadline"
)

// consequences say what it means that a key is ignored, by its path within a service or from the top.
var consequences = map[string]string{
	"volumes_from": "those volumes are NOT mounted: name them under volumes", "volumes.driver_opts": ownVolume,
	"volumes.volume.nocopy": "a new volume is filled with what the image has at its path",
	"network_mode":          noNetworks, "external_links": noNetworks, "networks.external": noNetworks, "networks.ipam": noNetworks,
	"networks.ipv4_address": noNetworks, "networks.internal": "its containers CAN reach the outside",
	"build": "nothing is built, so every host must be able to pull the image",
	"cpus":  "processor time is not limited", "deploy.resources.limits.cpus": "processor time is not limited",
	"healthcheck.retries": noRetries, "healthcheck.start_period": noRetries,
	"secrets.file": setSecret, "secrets.environment": setSecret,
}

// unhonoured warns of every key within a value that is set but not listed. The topic is its path, less any names.
func (r *reader) unhonoured(path, topic string, value any, listed keys) {
	if listed == nil {
		return
	}
	if items, ok := value.([]any); ok {
		for i, item := range items {
			r.unhonoured(index(path, i), topic, item, listed["*"])
		}
	}
	entries, _ := value.(map[string]any)
	for key, entry := range entries {
		inner, known := listed[key]
		switch name, unknown := strings.CutPrefix(key, unknownPrefix); {
		case listed["*"] != nil:
			r.unhonoured(join(path, key), strings.TrimPrefix(topic, "services"), entry, listed["*"])
		case known:
			r.unhonoured(join(path, key), join(topic, key), entry, inner)
		case unknown:
			r.warn(join(path, name), "is ignored: it is not a Compose key that this release knows")
		case key == extension:
			r.warn(join(path, key), "is ignored here: it belongs directly in a service, or at the top")
		case !strings.HasPrefix(key, "x-") && isSet(entry):
			r.warn(join(path, key), "is ignored: %s", cmp.Or(consequences[join(topic, key)], "serviced has nothing like it"))
		}
	}
}

func isSet(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) > 0
	case []any:
		return len(value) > 0
	default:
		return value != nil
	}
}
