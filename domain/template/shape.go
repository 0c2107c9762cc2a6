package template

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"strings"

	"serviced/domain"
)

const (
	shapeBytes = 6
	// anyIndex is the key of a shape that all of a service's instances share.
	anyIndex           = -1
	defaultStopSeconds = 30
)

type instance struct {
	id    string
	index int
}

// Shape is 12 hex digits that are equal exactly when an instance would run, and count against its host, the same.
// It is stable across releases, and empty if the instance has no spec.
func (t *Tree) Shape(id string, index int) string {
	if index < 0 || index >= domain.MaxInstances {
		return ""
	}
	for _, key := range [...]instance{{id, anyIndex}, {id, index}} {
		if known, ok := t.shapes.Load(key); ok {
			shape, _ := known.(string)
			return shape
		}
	}
	shape := ""
	spec, varies, err := t.spec(id, index)
	if err == nil {
		shape = shapeOf(t.byID[id], *spec)
	}
	if !varies {
		index = anyIndex
	}
	t.shapes.Store(instance{id, index}, shape)
	return shape
}

// shapeOf is salted, so that those who see only assignments cannot guess at a password in the spec.
func shapeOf(s *domain.Service, spec domain.InstanceSpec) string {
	variables := map[string]string{}
	for _, variable := range spec.Environment {
		name, _, _ := strings.Cut(variable, "=")
		variables[name] = variable
	}
	spec.AppID, spec.ServiceID, spec.Path, spec.Index, spec.Environment = "", "", "", 0, nil
	spec.ImagePin.EngineID, spec.ImagePin.Digest = "", "" // they only say what else the same image is called
	spec.StopSeconds = cmp.Or(spec.StopSeconds, defaultStopSeconds)
	parts := map[string]any{
		"Salt": s.CreatedAt.UTC(), "Spec": spec, "Variables": variables,
		"Request": s.Request(), "Runtime": s.Runtime(), "Disconnect": s.Disconnect(), "HasData": s.HasData(),
	}
	if s.Disconnect() == domain.DisconnectFence {
		parts["FenceSeconds"] = cmp.Or(s.FenceSeconds, domain.DefaultFenceSeconds)
	}
	if s.GPU.Cards() > 0 {
		parts["GPU"] = s.GPU.Terms()
	}
	if s.BestEffort {
		parts["BestEffort"] = true
	}
	encoded, err := canonical(parts)
	if err != nil {
		return ""
	}
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:shapeBytes])
}

// canonical is JSON with its keys sorted and the unset ones left out, so that a field that is
// added to the spec, or moved within it, does not restart every instance after an upgrade.
func canonical(value any) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	var plain any
	if err := decoder.Decode(&plain); err != nil {
		return nil, err
	}
	prune(plain)
	return json.Marshal(plain)
}

// prune drops the unset keys within a value, and reports whether the value itself is then unset.
func prune(value any) (unset bool) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, entry any) bool { return prune(entry) })
		return len(value) == 0
	case []any:
		for _, item := range value {
			prune(item)
		}
		return len(value) == 0
	default:
		return value == nil || value == "" || value == false || value == json.Number("0")
	}
}
