package process

import (
	"context"

	"serviced/node/internal/instance"
	"serviced/node/internal/meter"
)

// Read implements driver.Metered. A supervisor adopts its instance's orphans, so its tree is the whole instance.
func (d *Driver) Read(_ context.Context, units map[string]string) map[string]meter.Reading {
	supervisors := make(map[string]int, len(units))
	for key := range units {
		if pid, err := lockHolder(instance.At(d.root, key)); err == nil && pid != 0 {
			supervisors[key] = pid
		}
	}
	if len(supervisors) == 0 {
		return nil
	}
	readings, _ := meter.ReadTrees(supervisors) // figures that cannot be had are absent
	return readings
}
