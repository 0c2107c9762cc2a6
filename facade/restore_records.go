package facade

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
)

// checkRecords refuses what the commands that make such records would.
func (r *restore) checkRecords() error {
	for _, pool := range r.Records.Pools {
		if _, err := r.pools.changed(pool, api.PoolChange{Strategy: &pool.Strategy}); err != nil {
			return fmt.Errorf("pool %s: %w", pool.ID, err)
		}
		for _, virtual := range pool.VirtualIPs {
			if _, err := parseVirtualIP(virtual); err != nil {
				return fmt.Errorf("pool %s: %w", pool.ID, err)
			}
		}
	}
	for name, value := range r.Records.Secrets {
		if err := template.ValidateSecretName(name); err != nil {
			return err
		}
		if len(value) > domain.MaxSecretBytes {
			return domain.Errorf(domain.Invalid, "secret %s is longer than %s", name, domain.Bytes(domain.MaxSecretBytes))
		}
	}
	if slices.Contains(r.Records.Templates, nil) || slices.Contains(r.Records.Certificates, nil) {
		return domain.Errorf(domain.Invalid, "a template or a certificate is blank")
	}
	if err := r.checkSchedules(); err != nil {
		return err
	}
	return r.checkAccess()
}

// putRecords adds what the cluster lacks. What it has, it keeps.
func (r *restore) putRecords(ctx context.Context) error {
	for _, put := range []func(context.Context) error{r.putPools, r.putSharedMounts, r.putTemplates, r.putSecrets, r.putCertificates, r.putCredentials, r.putAccess} {
		if err := put(ctx); err != nil {
			return err
		}
	}
	for _, old := range r.Records.Stores {
		here := slices.ContainsFunc(r.store.SnapshotStores(), func(s *domain.SnapshotStore) bool { return s.Mark == old.Mark })
		if !here && old.Name != dao.LocalStore {
			r.report.warn("snapshot store %s (%s) is not restored, as this cluster could delete the snapshots that are there; "+
				"add a store at another path or prefix with `serviced snapshot store add`", old.Name, old.Location)
		}
	}
	return nil
}

// change makes one change, and passes its warnings on.
func (r *restore) change(ctx context.Context, build func(*dao.Tx, *api.Result) error) error {
	result, err := r.update(ctx, build)
	for _, warning := range result.Warnings {
		r.report.warn("%s", warning)
	}
	return err
}

func keptAsItIs(what, name string) string {
	return fmt.Sprintf("%s %s differs from the backup's, and is kept as it is here", what, name)
}

// sameSettings leaves shared mounts aside, whose marks differ from cluster to cluster.
func sameSettings(a, b domain.Pool) bool {
	for _, pool := range []*domain.Pool{&a, &b} {
		pool.CreatedAt, pool.UpdatedAt, pool.Shared = time.Time{}, time.Time{}, domain.SharedMount{}
		pool.VirtualIPs = append([]domain.VirtualIP{}, pool.VirtualIPs...)
	}
	return reflect.DeepEqual(a, b)
}

// hasOwnSettings does not count the permissions that `serviced dev` presets in the default pool.
func hasOwnSettings(pool domain.Pool) bool {
	if pool.ID == domain.DefaultPool {
		pool.Permissions = domain.Permissions{}
	}
	return !pool.UpdatedAt.Equal(pool.CreatedAt) || !sameSettings(pool, domain.NewPool(pool.ID, now()))
}

// putPools also gives the backup's settings to a pool that has never had any of its own, such as a new cluster's default.
func (r *restore) putPools(ctx context.Context) error {
	for _, saved := range r.Records.Pools {
		err := r.change(ctx, func(tx *dao.Tx, result *api.Result) error {
			if err := r.sync(ctx); err != nil {
				return err
			}
			old := r.store.Pool(saved.ID)
			switch {
			case old == nil:
			case sameSettings(old.Pool, saved):
				return nil
			case hasOwnSettings(old.Pool):
				result.Warnings = []string{keptAsItIs("pool", saved.ID)}
				return nil
			}
			pool, n := &dao.Pool{Pool: saved}, r.network()
			pool.Shared, pool.VirtualIPs, pool.UpdatedAt = domain.SharedMount{}, nil, now()
			for _, virtual := range saved.VirtualIPs {
				if err := n.checkUnused(virtual.IP, pool, r.store.Masters()); err != nil {
					result.Warnings = append(result.Warnings, fmt.Sprintf("pool %s is restored without virtual IP %s: %v", saved.ID, virtual.IP, err))
				} else {
					pool.VirtualIPs = append(pool.VirtualIPs, virtual)
				}
			}
			if tx.Alone(); old == nil {
				tx.AddPool(pool.Pool)
			} else {
				tx.SetPool(old, pool.Pool)
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("pool %s: %w", saved.ID, err)
		}
	}
	return nil
}

// putSharedMounts has the new hosts check each mount, as setting one does.
func (r *restore) putSharedMounts(ctx context.Context) error {
	if err := r.sync(ctx); err != nil {
		return err
	}
	for _, saved := range r.Records.Pools {
		pool, dir := r.store.Pool(saved.ID), saved.Shared.Path
		switch {
		case pool == nil || dir == "" || pool.Shared.Path == dir:
		case pool.Shared.Path != "" || r.pools.poolVolume(saved.ID, func(domain.LiveVolume) bool { return true }) != "":
			r.report.warn("%s", keptAsItIs("the shared mount of pool", saved.ID))
		default:
			result, err := r.pools.Change(ctx, saved.ID, api.PoolChange{SharedVolumes: &dir})
			if kind := domain.KindOf(err); kind == domain.Conflict || kind == domain.Invalid {
				r.report.warn("pool %s is restored without its shared mount %s, so its volumes go to its hosts' own disks: %v", saved.ID, dir, err)
			} else if err != nil {
				return fmt.Errorf("pool %s: %w", saved.ID, err)
			}
			r.report.warnAbout("pool "+saved.ID, result.Warnings)
		}
	}
	return nil
}

func (r *restore) putTemplates(ctx context.Context) error {
	for _, saved := range r.Records.Templates {
		err := r.store.Update(ctx, func(tx *dao.Tx) error {
			if slices.ContainsFunc(r.store.Templates(), func(t *dao.Template) bool { return t.ID == saved.ID }) {
				return nil
			}
			return tx.AddTemplate(saved)
		})
		if err != nil {
			return fmt.Errorf("template %s: %w", saved.Name, err)
		}
	}
	return nil
}

func (r *restore) putSecrets(ctx context.Context) error {
	for _, name := range sortedNames(r.Records.Secrets) {
		err := r.change(ctx, func(tx *dao.Tx, result *api.Result) error {
			old, saved := r.store.Secret(name), r.Records.Secrets[name]
			if old == nil {
				tx.SetSecret(nil, name, saved, now())
			} else if value, err := r.store.Reveal(old); err != nil || !bytes.Equal(value, saved) {
				result.Warnings = []string{keptAsItIs("secret", name)}
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("secret %s: %w", name, err)
		}
	}
	return nil
}

// putCertificates lets no certificate keep an application from being restored.
func (r *restore) putCertificates(ctx context.Context) error {
	for _, saved := range r.Records.Certificates {
		if old := r.store.Certificate(saved.Name); old != nil {
			if whole, err := r.store.OpenCertificate(old); err != nil || !bytes.Equal(whole.Chain, saved.Chain) {
				r.report.warn("%s", keptAsItIs("certificate", saved.Name))
			}
			continue
		}
		result, err := Certificates{r.state}.Add(ctx, saved.Name, api.CertificateFiles{Chain: api.Document{Content: saved.Chain}, Key: api.Document{Content: saved.Key}})
		if kind := domain.KindOf(err); kind == domain.Conflict || kind == domain.Invalid {
			r.report.warn("certificate %s is not restored: %v", saved.Name, err)
		} else if err != nil {
			return fmt.Errorf("certificate %s: %w", saved.Name, err)
		}
		for _, warning := range result.Warnings {
			r.report.warn("%s", warning)
		}
	}
	return nil
}
