package process

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"

	"serviced/domain"
	"serviced/node/internal/driver"
	"serviced/node/internal/instance"
)

// Fill implements driver.Driver. With no image there is only the owner and the mode to set.
func (d *Driver) Fill(ctx context.Context, launch driver.Launch, mount domain.Mount, dir string) error {
	order, err := json.Marshal(instance.Filling{Dir: dir, Owner: ownerOf(mount, launch.Spec, os.Geteuid() == 0), Permission: mount.Permission})
	if err != nil {
		return err
	}
	argv := launch.Supervisor.Command(launch.Supervisor.Dir, "supervise", instance.FillWord, string(order))
	cmd, complaint := exec.CommandContext(ctx, argv[0], argv[1:]...), &driver.FirstLine{}
	cmd.Env, cmd.Stderr = inherited(), complaint
	if err = cmd.Run(); err != nil && complaint.String() != "" {
		return errors.New(complaint.String())
	}
	return err
}

// ownerOf is empty if the agent's user must stay the owner.
func ownerOf(mount domain.Mount, spec *domain.InstanceSpec, root bool) string {
	if !root {
		return ""
	}
	return cmp.Or(mount.Owner, spec.RunAs)
}
