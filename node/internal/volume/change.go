package volume

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"serviced/domain"
	"serviced/internal/diskfile"
)

// create makes a copy, unless another instance or host gets there first.
func (h *held) create(ctx context.Context, fill func(context.Context, string) error) error {
	select {
	case h.entry.filling <- struct{}{}:
		defer func() { <-h.entry.filling }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := h.find(ctx); !errors.Is(err, ErrMissing) {
		return err
	}
	work, err := h.newAside("fill")
	if err != nil {
		return err
	}
	defer work.drop(ctx)
	data := filepath.Join(work.copy(), dataDir)
	if err := h.label(work); err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir(data, 0o755), os.Chmod(data, 0o755)); err != nil {
		return err
	}
	if fill != nil {
		if err := fill(ctx, data); err != nil {
			return err
		}
	}
	if err := syncTree(work.copy()); err != nil {
		return err
	}
	if err := h.install(ctx, work); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return h.find(ctx)
}

func (h *held) label(work *aside) error {
	return fileFormat.WriteFile(filepath.Join(work.copy(), labelFile), h.key)
}

// install fails with fs.ErrExist if there is such a copy, since no rename replaces a directory that holds anything.
func (h *held) install(ctx context.Context, work *aside) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	parent := filepath.Dir(h.dir)
	if err := os.Mkdir(parent, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := os.Rename(work.copy(), h.dir); err != nil {
		return err
	}
	if err := errors.Join(diskfile.Sync(parent), diskfile.Sync(h.root), diskfile.Sync(work.dir)); err != nil {
		return err
	}
	h.note(true)
	return nil
}

// withdraw moves the copy to a name that sweeping removes. It makes no directory, so that a full disk can be cleared.
func (h *held) withdraw(to string) error {
	if err := os.Rename(h.dir, to); err != nil {
		return err
	}
	h.note(false)
	return diskfile.Sync(filepath.Dir(h.dir))
}

// markUsed puts a restored copy beyond the reach of further restores.
func (h *held) markUsed() error {
	path := filepath.Join(h.dir, unusedFile)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return diskfile.Sync(h.dir)
}

// Content says what was restored into a copy, and on whose order.
type Content struct {
	Operation string
	Attempt   int64
	Tree      string
}

// Restore gives a copy that content, through write, which must leave dir durable. If the same attempt has restored base there,
// which no instance has used since, dir holds it and patch is set; otherwise the copy must not exist, and neither does dir.
// If write fails, there is no such copy.
func (s *Store) Restore(ctx context.Context, appID string, c domain.Copy, content Content, base string, write func(dir string, patch bool) error) error {
	h, err := s.hold(appID, c, true)
	if err != nil {
		return err
	}
	defer h.release()
	return h.fail(h.restore(ctx, content, base, write))
}

func (h *held) restore(ctx context.Context, content Content, base string, write func(dir string, patch bool) error) error {
	var has Content
	err := h.find(ctx)
	patch := err == nil
	if patch {
		err = fileFormat.ReadFile(filepath.Join(h.dir, unusedFile), &has)
	}
	switch {
	case err != nil && !errors.Is(err, ErrMissing):
		return err
	case patch && has == content:
		return nil
	case patch && (base == "" || has != Content{Operation: content.Operation, Attempt: content.Attempt, Tree: base}):
		return domain.Errorf(domain.Conflict, "it holds other data, which a restore never overwrites")
	}
	work, err := h.newAside("restore")
	if err != nil {
		return err
	}
	defer work.drop(ctx)
	if patch {
		err = h.withdraw(work.copy())
	} else {
		err = h.label(work)
	}
	if err != nil {
		return err
	}
	if err := write(filepath.Join(work.copy(), dataDir), patch); err != nil {
		return err
	}
	if err := fileFormat.WriteFile(filepath.Join(work.copy(), unusedFile), content); err != nil {
		return err
	}
	return h.install(ctx, work)
}

// Delete removes a copy that nothing holds. It succeeds if the disk is sound and has none.
func (s *Store) Delete(ctx context.Context, appID string, c domain.Copy) error {
	h, err := s.hold(appID, c, true)
	if err != nil {
		return err
	}
	defer h.release()
	err = h.promptly(ctx, func() error {
		if err := h.verify(); err != nil {
			return err
		}
		if _, err := os.Lstat(h.dir); errors.Is(err, fs.ErrNotExist) {
			return ErrMissing
		}
		return nil
	})
	if errors.Is(err, ErrMissing) {
		h.note(false)
		return nil
	} else if err != nil {
		return h.fail(err)
	}
	trash, err := h.nameAside("delete")
	if err != nil {
		return h.fail(err)
	}
	if err := h.withdraw(trash.dir); err != nil {
		trash.leave(true)
		return h.fail(err)
	}
	if !h.shared() { // where another host may be about to put a copy in it
		h.tidy()
	}
	if err := trash.remove(ctx); err != nil {
		return h.fail(fmt.Errorf("it is deleted, but its space is not yet free: %w", err))
	}
	return nil
}

// tidy removes the application's directory if that is empty, and nobody is about to use it.
func (h *held) tidy() {
	h.store.mu.Lock()
	defer h.store.mu.Unlock()
	for k, e := range h.entries {
		if k.App == h.App && e != h.entry && (e.holds > 0 || e.exists) {
			return
		}
	}
	_ = os.Remove(filepath.Dir(h.dir)) // it stays if there is anything in it
}
