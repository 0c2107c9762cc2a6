package custody

import (
	"context"
	"errors"
	"slices"

	"serviced/domain"
	"serviced/internal/rpc"
)

// target is a copy, with the host that works on it.
type target struct {
	domain.Copy
	keeper string
}

// deletable lists the doomed copies that a live host can delete.
func deletable(w world, data domain.Data) (doomed []target) {
	for _, spare := range data.Spares {
		if !spare.Doomed || data.Volumes[spare.Name].Copy == spare.Copy {
			continue
		}
		if hostID, s := keeper(w, spare.Copy); s == alive {
			doomed = append(doomed, target{Copy: spare.Copy, keeper: hostID})
		}
	}
	return doomed
}

// deleteDoomed needs no fence for its calls: a doom is never lifted.
func (l *loop) deleteDoomed(ctx context.Context, appID string) (errs error) {
	if !l.deletions.take(ctx) {
		return ctx.Err()
	}
	defer l.deletions.give()
	r, err := l.current(ctx, appID)
	if err != nil {
		return err
	}
	for _, doomed := range deletable(l.Store, r.data) {
		err := l.call(ctx, doomed.keeper, "delete a spare copy of volume "+doomed.Name, func(ctx context.Context, c rpc.Custodian) error {
			return c.Delete(ctx, appID, doomed.Copy)
		})
		if err == nil {
			err = l.change(ctx, appID, func(e *edit) error {
				e.data.Spares = slices.DeleteFunc(e.data.Spares, func(s domain.SpareCopy) bool { return s.Doomed && s.Copy == doomed.Copy })
				return nil
			})
		}
		errs = errors.Join(errs, err)
	}
	return errs
}
