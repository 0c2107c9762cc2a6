package web

import "serviced/facade"

func dataRoutes(f *facade.Facade) []route {
	return []route{
		{get, "/operations", "operation.list", viewer, "The snapshots, rollbacks and moves, queued and done", plain(f.Operations.List)},
		{get, "/operations/:id", "operation.get", viewer, "An operation", byID(f.Operations.Get)},
		{post, "/operations/:id/cancel", "operation.cancel", operator, "Cancel an operation", byID(f.Operations.Cancel)},

		{get, "/snapshots", "snapshot.list", viewer, "The snapshots", plain(f.Snapshots.List)},
		{post, "/apps/:id/snapshots", "snapshot.add", operator, "Take a snapshot of an application", byIDWithBody(f.Snapshots.Add)},
		{post, "/apps/:id/snapshots/verify", "snapshot.verify-all", operator, "Check all of an application's snapshots", byID(f.Snapshots.VerifyAll)},
		{remove, "/snapshots/:id", "snapshot.remove", operator, "Remove a snapshot", byID(f.Snapshots.Remove)},
		{post, "/snapshots/:id/tag", "snapshot.tag", operator, "Tag a snapshot", byIDWithBody(f.Snapshots.Tag)},
		{post, "/snapshots/:id/untag", "snapshot.untag", operator, "Take a tag off a snapshot", byIDWithBody(f.Snapshots.Untag)},
		{post, "/snapshots/:id/verify", "snapshot.verify", operator, "Check a snapshot", byID(f.Snapshots.Verify)},
		{post, "/snapshots/:id/rollback", "snapshot.rollback", operator, "Roll an application back to a snapshot", byIDWithBody(f.Snapshots.Rollback)},

		{get, "/volumes", "volume.list", viewer, "The volumes", plain(f.Volumes.List)},
		{get, "/volumes/status", "volume.status", viewer, "The disks that hold volumes", plain(f.Volumes.Status)},
		{post, "/apps/:id/volumes/remove", "volume.remove", operator, "Delete volumes that no service uses", byIDWithBody(f.Volumes.Remove)},
		{post, "/apps/:id/volumes/move", "volume.move", operator, "Move volumes to another host", byIDWithBody(f.Volumes.Move)},
		{post, "/apps/:id/volumes/restore", "volume.restore", operator, "Fill volumes from a snapshot", byIDWithBody(f.Volumes.Restore)},
		{post, "/services/:id/clear-emergency", "service.clear-emergency", operator, "Lift an emergency stop", byIDWithBody(f.Instances.ClearEmergency)},
	}
}
