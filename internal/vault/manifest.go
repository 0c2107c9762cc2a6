package vault

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// PutManifest stores a manifest. Whatever it refers to must have been flushed.
func (r *Repo) PutManifest(ctx context.Context, m *Manifest) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	name := manifestsDir + m.ID
	if err := r.backend.Put(ctx, name, r.codec.appendRecord(nil, name, body)); err != nil {
		return fmt.Errorf("store the manifest of %s: %w", m.ID, err)
	}
	return nil
}

// Manifest reads a snapshot's manifest. An absent one is fs.ErrNotExist.
func (r *Repo) Manifest(ctx context.Context, id string) (*Manifest, error) {
	body, err := r.getRecord(ctx, manifestsDir+id)
	if err != nil {
		return nil, err
	}
	var m Manifest
	if err := json.Unmarshal(body, &m); err != nil {
		return nil, damaged("%s is not a well-formed manifest: %w", manifestsDir+id, err)
	}
	return &m, nil
}

// Manifests lists the IDs of the snapshots that the store has, in order, whether or not the coordinator knows them.
func (r *Repo) Manifests(ctx context.Context) ([]string, error) {
	listing, err := r.backend.List(ctx, manifestsDir)
	if err != nil {
		return nil, fmt.Errorf("list the snapshot store: %w", err)
	}
	ids := make([]string, len(listing))
	for i, object := range listing {
		ids[i] = strings.TrimPrefix(object.Name, manifestsDir)
	}
	slices.Sort(ids)
	return ids, nil
}

// DeleteManifest succeeds if the manifest is absent.
func (r *Repo) DeleteManifest(ctx context.Context, id string) error {
	return r.backend.Delete(ctx, manifestsDir+id)
}
