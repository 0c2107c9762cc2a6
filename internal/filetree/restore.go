package filetree

import (
	"context"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"serviced/internal/vault"
)

// Restore makes dir hold a tree, durably. Without a base, dir must be absent or empty. With one, it must
// hold exactly what a Restore of base left, and only the files that differ are written.
// After a failure dir holds neither tree, and should be removed.
func Restore(ctx context.Context, repo *vault.Repo, tree vault.Ref, dir string, base vault.Ref, progress Progress) error {
	r := &restorer{repo: repo, tree: tree, base: base, dir: filepath.Clean(dir), meter: meter{report: progress}}
	// Reading the listings through first also means that a bad one changes nothing.
	links := false
	err := r.eachChange(ctx, func(c change) error {
		if c.writesData() {
			r.meter.total += c.to.dataSize()
		}
		links = links || c.to != nil && c.to.kind == kindHardLink
		return nil
	})
	if err != nil {
		return failedAt("restore", dir, "", err)
	}
	if err := r.openTop(); err != nil {
		return failedAt("restore", dir, "", err)
	}
	defer r.top.close()
	if err := r.writeFiles(ctx); err != nil {
		return err
	}
	if links {
		if err := r.writeLinks(ctx); err != nil {
			return err
		}
	}
	if err := r.finishDirs(ctx); err != nil {
		return err
	}
	return failedAt("restore", dir, "", r.top.syncFileSystem())
}

type restorer struct {
	repo       *vault.Repo
	tree, base vault.Ref
	dir        string
	meter      meter

	top   descriptor
	mount uint64
}

// change is what base and tree have at one path. Either may be nil.
type change struct{ from, to *entry }

// keeps reports whether what is there stays. Hard links never do, since their first name may be replaced.
func (c change) keeps() bool {
	return c.from != nil && c.to != nil && c.to.kind != kindHardLink && c.to.sameData(c.from)
}

func (c change) writesData() bool { return c.to != nil && c.to.kind == kindFile && !c.keeps() }

func (r *restorer) eachChange(ctx context.Context, f func(change) error) error {
	older := entries(noEntries)
	if r.base != "" {
		next, done, err := openTree(ctx, r.repo, r.base)
		if err != nil {
			return err
		}
		defer done()
		older = next
	}
	from, err := older()
	if err != nil {
		return err
	}
	// advance passes what only base has before to, or with nil all the rest.
	advance := func(to *entry) (err error) {
		for err == nil && from != nil && (to == nil || comparePaths(from.path, to.path) < 0) {
			if err = f(change{from: from}); err == nil {
				from, err = older()
			}
		}
		return err
	}
	err = eachEntry(ctx, r.repo, r.tree, func(to *entry) (err error) {
		if err := advance(to); err != nil {
			return err
		}
		c := change{to: to}
		if from != nil && from.path == to.path {
			c.from = from
			if from, err = older(); err != nil {
				return err
			}
		}
		return f(c)
	})
	if err != nil {
		return err
	}
	return advance(nil)
}

func (r *restorer) openTop() error {
	if r.base == "" {
		if err := os.MkdirAll(r.dir, 0o700); err != nil {
			return err
		}
	} else if err := workingDir.unlock(r.dir); err != nil {
		return err
	}
	top, st, err := openTop(r.dir)
	if err != nil {
		return err
	}
	if r.base == "" {
		var names []string
		if names, err = top.names(); err == nil && len(names) > 0 {
			err = unix.ENOTEMPTY
		}
	}
	if err != nil {
		top.close()
		return err
	}
	r.top, r.mount = top, st.mount
	return nil
}

func (r *restorer) cursor() *cursor { return &cursor{mount: r.mount, open: []descriptor{r.top}} }
