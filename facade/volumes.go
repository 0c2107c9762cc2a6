package facade

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// Volumes manages applications' data. An application is named as for Snapshots.
type Volumes struct{ state }

func volumeNames(h *dao.Holdings) []string { return slices.Sorted(maps.Keys(h.Data.Volumes)) }

// List gives every volume, by application and name, with each application's spare copies last.
func (v Volumes) List(ctx context.Context) ([]api.Volume, error) {
	if err := v.refresh(ctx); err != nil {
		return nil, err
	}
	list, mounted, sizes := []api.Volume{}, v.mounted(), v.sizes()
	dependants := v.dependants()
	for _, h := range v.allHoldings(ctx) {
		if len(h.Data.Volumes)+len(h.Data.Spares) == 0 {
			continue
		}
		describe := func(c domain.Copy) api.Volume {
			return api.Volume{Copy: c, AppID: h.ID, App: h.Label(), Removed: h.App == nil, HostName: v.hostName(c.HostID), Size: sizes.of(h.ID, c), Users: []api.Match{}}
		}
		uses := v.uses(ctx, h, mounted[h.ID], dependants)
		for _, name := range volumeNames(h) {
			live := h.Data.Volumes[name]
			described := describe(live.Copy)
			described.Users = append(described.Users, uses[name].users...)
			described.State, described.Why = v.volumeState(live, uses[name]), live.Locked
			list = append(list, described)
		}
		for _, spare := range h.Data.Spares {
			described := describe(spare.Copy)
			described.Spare, described.State, described.Why = true, api.VolumeSpare, spare.Why
			if spare.Doomed {
				described.State = api.VolumeDeleting
			}
			list = append(list, described)
		}
	}
	return within(ctx, list, func(volume api.Volume) string { return volume.PoolID }), nil
}

func (s state) volumeState(live domain.LiveVolume, use volumeUse) api.VolumeState {
	switch host := s.store.Host(live.HostID); {
	case live.HostID != "" && (host == nil || host.Gone()):
		return api.VolumeHostGone
	case host != nil && !host.Alive:
		return api.VolumeHostSilent
	case live.Locked != "":
		return api.VolumeLocked
	case len(use.active) > 0:
		return api.VolumeInUse
	default:
		return api.VolumeUnused
	}
}

// hostName is the ID of a host that has been removed.
func (s state) hostName(id string) string {
	if host := s.store.Host(id); host != nil {
		return host.Report.Name
	}
	return id
}

// Status gives every disk that holds volumes, and every snapshot store.
func (v Volumes) Status(ctx context.Context) (api.Storage, error) {
	stores, err := Stores(v).List(ctx)
	if err != nil {
		return api.Storage{}, err
	}
	storage := api.Storage{Disks: []api.Disk{}, Stores: stores}
	for _, host := range v.hosts(ctx) {
		for _, disk := range v.store.Stock(host.ID).Disks {
			storage.Disks = append(storage.Disks, api.Disk{Disk: disk, HostID: host.ID, HostName: host.Report.Name, HostState: hostState(host)})
		}
	}
	return storage, nil
}

func noVolume(h *dao.Holdings, name string) error {
	return domain.Errorf(domain.NotFound, "%s has no volume %q; it has %s", h.Label(), name, cmp.Or(strings.Join(volumeNames(h), ", "), "none"))
}

const removedByOperator = "it was removed"

// Remove has a volume that nothing uses, or a spare copy, deleted.
func (v Volumes) Remove(ctx context.Context, id string, request api.VolumeRemoval) (api.Result, error) {
	return v.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		if err := v.sync(ctx); err != nil {
			return err
		}
		h, err := v.holdings(ctx, id)
		if err != nil {
			return err
		}
		if err := v.checkNoOperation(tx, h.ID, h.Label(), touchesVolumes); err != nil {
			return err
		}
		data := h.Data.Clone()
		var doomed domain.Copy
		if request.Spare != nil {
			doomed, err = doomSpare(h, &data, request.Name, *request.Spare)
		} else {
			doomed, err = v.doomLive(ctx, h, &data, request.Name)
		}
		if err != nil {
			return err
		}
		if host := v.store.Host(doomed.HostID); host != nil && !host.Alive {
			result.Warnings = append(result.Warnings, "host "+host.Report.Name+" is away, so the data is deleted only when it returns")
		}
		tx.SetData(h, data)
		result.IDs = append(result.IDs, request.Name)
		return nil
	})
}

func findSpare(h *dao.Holdings, name string, generation int64) (index int, err error) {
	i := slices.IndexFunc(h.Data.Spares, func(s domain.SpareCopy) bool { return s.Name == name && s.Generation == generation })
	if i < 0 {
		return 0, domain.Errorf(domain.NotFound, "%s has no spare copy %s@%d; see `serviced volume list`", h.Label(), name, generation)
	}
	return i, nil
}

// inHand reports whether a task is filling a spare copy, or will verify the snapshot that holds it.
func inHand(agenda *dao.Agenda, spare domain.SpareCopy) bool {
	return slices.ContainsFunc(agenda.Queue, func(t dao.Task) bool {
		return slices.Contains(t.Staged, spare.Copy) || (spare.SavedAs != "" && t.Kind == domain.OperationVerify && t.Snapshot == spare.SavedAs)
	})
}

func doomSpare(h *dao.Holdings, data *domain.Data, name string, generation int64) (domain.Copy, error) {
	i, err := findSpare(h, name, generation)
	if err != nil {
		return domain.Copy{}, err
	}
	data.Spares[i].Doomed = true
	return data.Spares[i].Copy, nil
}

func (v Volumes) doomLive(ctx context.Context, h *dao.Holdings, data *domain.Data, name string) (domain.Copy, error) {
	live, exists := data.Volumes[name]
	if !exists {
		return domain.Copy{}, noVolume(h, name)
	}
	dependants := v.dependants()
	if active := v.uses(ctx, h, v.mounted()[h.ID], dependants)[name].active; len(active) > 0 {
		if i := slices.IndexFunc(dependants, func(d dependant) bool { return d.id == active[0].ID }); i >= 0 {
			return domain.Copy{}, dependants[i].objection(ctx, "volume "+name+" is in use by")
		}
		return domain.Copy{}, domain.Errorf(domain.Conflict, "volume %s is in use by %s; stop that first with `serviced service stop --sync %s`", name, active[0].Path, active[0].ID)
	}
	data.Retire(name, removedByOperator, true)
	return live.Copy, nil
}

// Move queues the move of a volume, and of those that must be on one host with it.
func (v Volumes) Move(ctx context.Context, id string, request api.VolumeMove) (api.Result, error) {
	return v.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		if err := v.sync(ctx); err != nil {
			return err
		}
		h, err := v.holdings(ctx, id)
		if err != nil {
			return err
		}
		hostID, err := v.destination(ctx, request.ToHost)
		if err != nil {
			return err
		}
		live, exists := h.Data.Volumes[request.Name]
		switch from := v.store.Host(live.HostID); {
		case !exists:
			return noVolume(h, request.Name)
		case live.HostID != "" && (from == nil || !from.Alive):
			return domain.Errorf(domain.Conflict, "volume %s is on host %s, which is away; if that is for good, use `serviced host declare-gone` and then `serviced volume restore`",
				request.Name, v.hostName(live.HostID))
		case hostID != "" && hostID == live.HostID:
			result.Warnings = append(result.Warnings, "volume "+request.Name+" is on host "+from.Report.Name+" already")
			return nil
		}
		if err := v.checkNoTaskUses(ctx, h, request.Name); err != nil {
			return err
		}
		return v.enqueue(tx, result, h, domain.Operation{Kind: domain.OperationMove, Volumes: []string{request.Name}, ToHost: hostID})
	})
}

// destination is the ID of a host that can be sent volumes. It is empty if none was named.
func (s state) destination(ctx context.Context, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	if err := s.sync(ctx); err != nil {
		return "", err
	}
	switch host, err := (Hosts{state: s}).find(ctx, name); {
	case err != nil:
		return "", err
	case !host.Alive || host.Removing:
		return "", domain.Errorf(domain.Conflict, "host %s is %s; choose one that is up", host.Report.Name, hostState(host))
	case host.Draining:
		return "", domain.Errorf(domain.Conflict, "host %s is being drained; choose another, or run `serviced host uncordon %s`", host.Report.Name, host.ID)
	default:
		return host.ID, nil
	}
}
