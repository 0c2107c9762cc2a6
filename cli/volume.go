package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

const volumeNaming = "VOLUME is a volume's name, APP:NAME, or the whole name of a service that has only one. NAME@N is a spare copy."

func volumeCommand() *cli.Command {
	return &cli.Command{
		Name: "volume", Usage: "Manage the data that applications keep", Description: volumeNaming,
		Subcommands: []*cli.Command{{
			Name: "list", ArgsUsage: "[SERVICE]",
			Usage:  "List the volumes and spare copies, or those of a service and the ones below it",
			Flags:  listFlags(volumeTable()),
			Action: remote(listVolumes),
		}, {
			Name:   "status",
			Usage:  "Show how full the disks of volumes are, and the snapshot stores",
			Flags:  []cli.Flag{jsonFlag("verbose", "v")},
			Action: remote(storageStatus),
		}, {
			Name: "remove", Aliases: []string{"rm"}, ArgsUsage: "VOLUME",
			Usage: "Delete the data of a volume that nothing uses, or a spare copy", Description: volumeNaming,
			Flags:  []cli.Flag{&cli.BoolFlag{Name: "force", Aliases: []string{"f"}, Usage: "do not ask first"}},
			Action: remote(removeVolume),
		}, {
			Name: "move", ArgsUsage: "VOLUME [HOST]",
			Usage:       "Move a volume, and what uses it, to another host",
			Description: "It is copied while its users run, and they stop only while the last changes follow.\n" + volumeNaming,
			Flags:       []cli.Flag{noWaitFlag()},
			Action:      remote(moveVolume),
		}, {
			Name: "restore", ArgsUsage: "VOLUME",
			Usage:       "Put one volume back to a snapshot, as when its host is lost, or make a spare copy live",
			Description: "What uses it is stopped, and started again. Services, images and other volumes stay as they are,\nbut for those that its users need and that were lost with their host.\n" + volumeNaming,
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "snapshot", Usage: "the ID or a tag of the `SNAPSHOT`; by default the newest undamaged one that has the volume"},
				&cli.StringFlag{Name: "to", Usage: "the `HOST` to put it on"},
				noWaitFlag(),
			},
			Action: remote(restoreVolume),
		}},
	}
}

func volumeTable() table[api.Volume] {
	return table[api.Volume]{
		usual: "Application,Name,Where,Size,Users,State,Why",
		empty: "no volumes found",
		columns: []column[api.Volume]{
			{"Application", func(v api.Volume) string { return appLabel(v.App, v.Removed) }},
			{"Name", volumeName},
			{"Where", volumePlace},
			{"Size", func(v api.Volume) string { return volumeSize(v.Size) }},
			{"Users", func(v api.Volume) string {
				var names []string
				for _, user := range v.Users {
					names = append(names, user.Name)
				}
				return strings.Join(names, ",")
			}},
			{"State", func(v api.Volume) string { return string(v.State) }},
			{"Why", func(v api.Volume) string { return v.Why }},
			{"Pool", func(v api.Volume) string { return v.PoolID }},
			{"AppID", func(v api.Volume) string { return v.AppID }},
		},
	}
}

func volumeName(v api.Volume) string {
	if v.Spare {
		return fmt.Sprintf("%s@%d", v.Name, v.Generation)
	}
	return v.Name
}

// volumeSize does not let a copy that is yet to be measured pass for empty.
func volumeSize(size domain.Bytes) string {
	if size == 0 {
		return "unmeasured"
	}
	return size.String()
}

func volumeLabel(v api.Volume) string { return v.App + ":" + volumeName(v) }

func volumePlace(v api.Volume) string { return cmp.Or(v.HostName, "shared:"+v.Shared.Path) }

func listVolumes(s *session) error {
	s.warnUnlessTable(!s.Bool("json"))
	volumes, err := s.cluster.Volumes(s.ctx)
	if err != nil {
		return err
	}
	if s.NArg() > 0 {
		var removed []api.Match
		for _, v := range volumes {
			if v.Removed {
				removed = append(removed, appMatch(v.AppID, v.App))
			}
		}
		owner, err := s.findOwner(s.arg(0), removed, s.findService)
		if err != nil {
			return err
		}
		volumes = slices.DeleteFunc(volumes, func(v api.Volume) bool {
			return v.AppID != owner.ID && !slices.ContainsFunc(v.Users, func(user api.Match) bool { return strings.HasPrefix(user.Path+"/", owner.Path+"/") })
		})
	}
	return volumeTable().list(s, volumes)
}

func storageStatus(s *session) error {
	storage, err := s.cluster.Storage(s.ctx)
	if err != nil || s.Bool("json") {
		return s.show(storage, err)
	}
	disks := table[api.Disk]{empty: "no host has told of its disks yet", columns: []column[api.Disk]{
		{"Host", func(d api.Disk) string { return d.HostName }},
		{"Path", func(d api.Disk) string { return d.Path }},
		{"Shared", func(d api.Disk) string { return yesNo(d.Shared) }},
		{"Size", func(d api.Disk) string { return d.Size.String() }},
		{"Free", func(d api.Disk) string { return d.Free.String() }},
		{"Reflinks", func(d api.Disk) string { return yesNo(d.Reflinks) }},
		{"State", diskState},
	}}
	if err := disks.print(s, storage.Disks); err != nil {
		return err
	}
	s.write("\n")
	return storeTable().print(s, storage.Stores)
}

func diskState(d api.Disk) string {
	switch {
	case d.HostState != api.HostUp:
		return "as last seen: the host is " + string(d.HostState)
	case d.Problem != "":
		return "unusable: " + d.Problem
	case d.Filling != "":
		return "filling: " + d.Filling
	default:
		return "ok"
	}
}

// volumesNamed takes only whole names, since what it finds may be deleted. Within an application, a volume's name wins over a service's.
func volumesNamed(name string, volumes []api.Volume) (found []api.Volume) {
	usedBy := func(v api.Volume, service string) bool {
		return slices.ContainsFunc(v.Users, func(user api.Match) bool { return namesWholly(service, user) })
	}
	named := map[string]bool{}
	for _, v := range volumes {
		owner, qualified := strings.CutSuffix(name, ":"+volumeName(v))
		if name == volumeName(v) || (qualified && (namesApp(owner, appMatch(v.AppID, v.App)) || usedBy(v, owner))) {
			found, named[v.AppID] = append(found, v), true
		}
	}
	for _, v := range volumes {
		if !named[v.AppID] && usedBy(v, name) {
			found = append(found, v)
		}
	}
	return found
}

func (s *session) findVolume(name string) (api.Volume, error) {
	volumes, err := s.cluster.Volumes(s.ctx)
	if err != nil {
		return api.Volume{}, err
	}
	switch found := volumesNamed(name, volumes); len(found) {
	case 0:
		return api.Volume{}, domain.Errorf(domain.NotFound, "volume not found: none is named %q, or belongs to a service of that name; see: serviced volume list", name)
	case 1:
		return found[0], nil
	default:
		fmt.Fprint(s.App.ErrWriter, render([]column[api.Volume]{{"Volume", volumeLabel}, {"Where", volumePlace}, {"AppID", func(v api.Volume) string { return v.AppID }}}, found))
		return api.Volume{}, domain.Errorf(domain.Conflict, "%q: multiple results found; select one from list", name)
	}
}

func (s *session) findLiveVolume(name string) (api.Volume, error) {
	v, err := s.findVolume(name)
	if err == nil && v.Spare {
		return v, domain.Errorf(domain.Invalid, "%s is a spare copy, which can only be restored or removed", volumeLabel(v))
	}
	return v, err
}

func removeVolume(s *session) error {
	v, err := s.findVolume(s.arg(0))
	if err != nil {
		return err
	}
	if !s.Bool("force") {
		if err := s.confirm(fmt.Sprintf("This deletes the data of %s (%s, on %s) for good", volumeLabel(v), volumeSize(v.Size), volumePlace(v))); err != nil {
			return err
		}
	}
	removal := api.VolumeRemoval{Name: v.Name}
	if v.Spare {
		removal.Spare = &v.Generation
	}
	result, err := s.cluster.RemoveVolume(s.ctx, v.AppID, removal)
	if err != nil {
		return err
	}
	result.IDs = []string{volumeLabel(v)}
	return s.report(result, nil)
}

func moveVolume(s *session) error {
	if s.NArg() > 1 && strings.TrimSpace(s.arg(1)) == "" {
		return usageErrorf("the host's name is empty")
	}
	v, err := s.findLiveVolume(s.arg(0))
	if err != nil {
		return err
	}
	result, err := s.cluster.MoveVolume(s.ctx, v.AppID, api.VolumeMove{Name: v.Name, ToHost: s.arg(1)})
	return s.operate(result, err, func(op api.Operation) {
		if moved, err := s.findVolume(v.AppID + ":" + v.Name); err == nil {
			s.linef("%s is on %s", volumeLabel(moved), volumePlace(moved))
		}
		if !v.Removed {
			s.awaitStart(op)
		}
	})
}

func restoreVolume(s *session) error {
	if err := s.checkChangeFlags("snapshot", "to"); err != nil {
		return err
	}
	v, err := s.findVolume(s.arg(0))
	if owner, name, qualified := strings.Cut(s.arg(0), ":"); qualified && domain.KindOf(err) == domain.NotFound {
		var app api.ServiceSummary // a volume that was removed is still in its snapshots
		app, err = s.findApp(owner)
		v.AppID, v.App, v.Name = app.ID, app.Path, name
	}
	if err != nil {
		return err
	}
	request := api.VolumeRestore{Name: v.Name, Snapshot: s.String("snapshot"), ToHost: s.String("to")}
	if v.Spare {
		request.Spare = &v.Generation
	}
	result, err := s.cluster.RestoreVolume(s.ctx, v.AppID, request)
	return s.operate(result, err, func(op api.Operation) {
		if v.Spare {
			s.linef("%s is now the live copy, on %s", volumeLabel(v), volumePlace(v))
		} else {
			s.linef("%s is back at snapshot %s", volumeLabel(v), op.Snapshot)
		}
		s.noteSaved(op)
		s.awaitStart(op)
	})
}
