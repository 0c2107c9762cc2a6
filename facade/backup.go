package facade

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/archive"
	"serviced/internal/pki"
	"serviced/internal/vault"
)

// Backups writes the whole cluster to an archive, and rebuilds it from one.
type Backups struct {
	state
	pools Pools
}

// exclusions are cleaned names of volumes, and of paths in them.
type exclusions []string

func parseExclusions(names []string) (exclusions, error) {
	var all exclusions
	for _, name := range names {
		if strings.TrimSpace(name) == "" {
			return nil, domain.Errorf(domain.Invalid, "what is to be excluded must be a volume, or a path in one as VOLUME/PATH, and not blank")
		}
		all = append(all, cmp.Or(path.Clean("/" + name)[1:], "."))
	}
	return all, nil
}

// within picks the excluded paths of a volume. It is nil if there are none.
func (x exclusions) within(volume string) func(string) bool {
	if !slices.ContainsFunc(x, func(name string) bool { return isBelow(name, volume) }) {
		return nil
	}
	return func(inside string) bool { return slices.Contains(x, path.Join(volume, inside)) }
}

func isBelow(name, volume string) bool { return volume == "." || strings.HasPrefix(name, volume+"/") }

// scope lists the applications to back up, by ID, and warns of what is left out.
func (b Backups) scope(ctx context.Context, request api.Backup) (apps []*dao.Holdings, excluded exclusions, warnings []string, err error) {
	if excluded, err = parseExclusions(request.Exclude); err != nil {
		return nil, nil, nil, err
	}
	if err := b.sync(ctx); err != nil {
		return nil, nil, nil, err
	}
	if unreadable := b.store.UnreadableApps(); len(unreadable) > 0 {
		return nil, nil, nil, domain.Errorf(domain.Conflict, "a backup would lack application %s, whose record cannot be read; see `serviced status`", slices.Min(unreadable))
	}
	var volumes []string
	for _, h := range b.store.AllHoldings() {
		if names := volumeNames(h); h.App != nil {
			apps, volumes = append(apps, h), append(volumes, names...)
		} else if len(names) > 0 {
			warnings = append(warnings, fmt.Sprintf("the backup lacks what the removed application %s left: %s", h.Label(), listVolumes(names)))
		}
	}
	for _, name := range excluded {
		if !slices.ContainsFunc(volumes, func(volume string) bool { return name == volume || isBelow(name, volume) }) {
			warnings = append(warnings, fmt.Sprintf("excluding %s does nothing: it is neither a volume nor VOLUME/PATH; see `serviced volume list`", name))
		}
	}
	slices.SortFunc(apps, func(a, b *dao.Holdings) int { return cmp.Compare(a.ID, b.ID) })
	return apps, excluded, warnings, nil
}

// Estimate says what a backup would hold. It pauses nothing.
func (b Backups) Estimate(ctx context.Context, request api.Backup) (api.BackupEstimate, error) {
	apps, excluded, warnings, err := b.scope(ctx, request)
	if err != nil {
		return api.BackupEstimate{}, err
	}
	estimate, sizes, images := api.BackupEstimate{Apps: len(apps), Warnings: warnings}, b.sizes(), map[string]bool{}
	for _, h := range apps {
		unbacked := h.App.ExcludedFromBackups()
		for name, live := range h.Data.Volumes {
			if !unbacked[name] && !slices.Contains(excluded, name) {
				estimate.Volumes++
				estimate.Size += sizes.of(h.ID, live.Copy)
			}
		}
		for _, service := range h.App.Services {
			images[h.App.ImageOf(service).ID] = true
		}
	}
	delete(images, "")
	estimate.Images = len(images)
	return estimate, nil
}

// backup is one that is being made.
type backup struct {
	Backups
	loans    *loans
	report   Report
	excluded exclusions
	index    archive.Index
	records  archive.Records
	// These say where the index's applications and images are, in its order.
	apps   []lentApp
	images []lentImage
}

type lentApp struct {
	*loan
	trees []vault.Ref
}

type lentImage struct {
	*loan
	ref vault.Ref
}

// Write takes a snapshot of each application, and writes them with the cluster's records as one archive.
func (b Backups) Write(ctx context.Context, request api.Backup, to io.Writer, report Report) error {
	apps, excluded, warnings, err := b.scope(ctx, request)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		report.warn("%s", warning)
	}
	ctx, loans := b.borrow(ctx)
	made := &backup{Backups: b, loans: loans, report: report, excluded: excluded}
	made.index = archive.Index{ID: pki.RandomID(12), Cluster: b.store.Cluster().ID, TakenAt: now()}
	return loans.close(ctx, made.make(ctx, apps, to, request.IncludeKey))
}

func (b *backup) make(ctx context.Context, apps []*dao.Holdings, to io.Writer, includeKey bool) (err error) {
	b.report(api.BackupEvent{Progress: domain.Progress{Step: "preparing"}})
	definitions := map[string]archive.Definition{}
	for _, h := range apps {
		if definitions[h.ID], err = b.addApp(ctx, h); err != nil {
			return err
		}
	}
	// These are read last, so that they have whatever the snapshots' services name.
	if b.records, err = b.readRecords(ctx); err != nil {
		return err
	}
	b.records.Apps = definitions
	key := b.store.Cluster().Key.RecoveryKey()
	b.report(api.BackupEvent{Archive: &api.BackupArchive{TakenAt: b.index.TakenAt, Size: b.index.Size(), RecoveryKey: pki.FormatRecoveryKey(key)}})
	w, err := archive.NewWriter(to, &b.index, &b.records, key, includeKey)
	if err != nil {
		return err
	}
	w.OnProgress(b.report.counter("writing the archive", b.index.Size()))
	for i, image := range b.index.Images {
		repo, err := b.images[i].repo(ctx)
		if err == nil {
			err = w.Image(ctx, image, repo, b.images[i].ref)
		}
		if err != nil {
			return fmt.Errorf("%s: image %s: %w", b.images[i].label, image.ID, err)
		}
	}
	for i, app := range b.apps {
		if err := b.writeVolumes(ctx, w, app, b.index.Apps[i].Volumes); err != nil {
			return fmt.Errorf("%s: %w", app.label, err)
		}
	}
	return w.Finish()
}

// addApp has a snapshot taken, and enters that in the index.
func (b *backup) addApp(ctx context.Context, h *dao.Holdings) (definition archive.Definition, err error) {
	lent, step := lentApp{loan: &loan{appID: h.ID, label: h.Label()}}, "snapshot of "+h.Label()
	if lent.operation, err = (Operations{b.state}).ask(ctx, h.ID, domain.Operation{Kind: domain.OperationBackup}); err != nil {
		return definition, fmt.Errorf("%s: %w", h.Label(), err)
	}
	if err := b.loans.await(ctx, lent.loan, step, b.report); err != nil {
		return definition, err
	}
	repo, err := lent.repo(ctx)
	if err != nil {
		return definition, err
	}
	manifest, err := repo.Manifest(ctx, lent.snapshot)
	if err != nil {
		return definition, fmt.Errorf("cannot read the %s: %w", step, err)
	}
	if definition.Services, err = b.store.OpenServices(manifest.Services); err != nil {
		return definition, err
	}
	definition.Controls = cmp.Or(b.store.App(h.ID), h.App).Controls
	if isHeld(definition.Controls) {
		b.report.warn("%s: its restore has not finished, so this backup may lack its data", h.Label())
	}
	app := archive.App{ID: h.ID, Deployment: definition.Services[0].DeploymentID, Name: definition.Services[0].Name, TakenAt: manifest.TakenAt}
	for _, v := range manifest.Volumes {
		switch {
		case v.Tree == "": // it was never filled
		case v.NoBackup || slices.Contains(b.excluded, v.Name):
			app.Excluded = append(app.Excluded, v.Name)
		default:
			app.Volumes, lent.trees = append(app.Volumes, archive.Volume{Name: v.Name, PoolID: v.PoolID, Size: v.Size}), append(lent.trees, v.Tree)
		}
	}
	for _, image := range manifest.Images {
		app.Images = append(app.Images, image.ID)
		if !slices.ContainsFunc(b.index.Images, func(known archive.Image) bool { return known.ID == image.ID }) {
			b.index.Images, b.images = append(b.index.Images, archive.Image{ID: image.ID, Size: image.Size}), append(b.images, lentImage{lent.loan, image.Archive})
		}
	}
	b.index.Apps, b.apps = append(b.index.Apps, app), append(b.apps, lent)
	return definition, nil
}

func (b *backup) writeVolumes(ctx context.Context, w *archive.Writer, app lentApp, volumes []archive.Volume) error {
	repo, err := app.repo(ctx)
	if err != nil {
		return err
	}
	for i, volume := range volumes {
		if err := w.Volume(ctx, volume, repo, app.trees[i], b.excluded.within(volume.Name)); err != nil {
			return fmt.Errorf("volume %s: %w", volume.Name, err)
		}
	}
	return b.loans.end(ctx, app.loan, nil)
}

// readRecords gives all but the applications.
func (b Backups) readRecords(ctx context.Context) (records archive.Records, err error) {
	if err := b.sync(ctx); err != nil {
		return records, err
	}
	records.Secrets, records.Tokens = map[string][]byte{}, b.tokenHashes()
	records.Users, records.APITokens = b.backUpAccess()
	for _, pool := range b.store.Pools() {
		records.Pools = append(records.Pools, pool.Pool)
	}
	for _, stored := range b.store.Templates() {
		whole, err := Templates{state: b.state}.load(ctx, stored.ID)
		if err != nil {
			return records, fmt.Errorf("template %s: %w", stored.Name, err)
		}
		records.Templates = append(records.Templates, whole)
	}
	for _, secret := range b.store.Secrets() {
		if records.Secrets[secret.Name], err = b.store.Reveal(secret); err != nil {
			return records, err
		}
	}
	for _, stored := range b.store.Certificates() {
		whole, err := b.store.OpenCertificate(stored)
		if err != nil {
			return records, fmt.Errorf("certificate %s: %w", stored.Name, err)
		}
		records.Certificates = append(records.Certificates, whole)
	}
	for _, store := range b.store.SnapshotStores() {
		keys, err := b.store.StoreKeys(store.Name)
		if err != nil {
			return records, err
		}
		records.Stores = append(records.Stores, archive.Store{SnapshotStore: *store, AccessKey: keys.AccessKey, SecretKey: keys.SecretKey})
	}
	records.Schedules, err = b.readSchedules()
	return records, err
}

func sortedNames[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
