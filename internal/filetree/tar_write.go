package filetree

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"serviced/internal/vault"
)

// TarWriter is a tar.Writer to which WriteTar can add sparse files, as package tar cannot.
type TarWriter struct {
	*tar.Writer
	raw io.Writer
}

// NewTarWriter starts an archive. Its writes are small, so w should be buffered.
func NewTarWriter(w io.Writer) *TarWriter { return &TarWriter{tar.NewWriter(w), w} }

// WriteTar adds a tree to an archive, with prefix as the name of its top directory.
// exclude may be nil. It is asked, more than once, about paths below the top, such as "a/b";
// with a directory goes all that is in it.
func WriteTar(ctx context.Context, repo *vault.Repo, tree vault.Ref, prefix string, to *TarWriter, exclude func(path string) bool, progress Progress) error {
	prefix = path.Clean(prefix)
	if prefix != "." {
		if err := checkPath(prefix); err != nil {
			return err
		}
	}
	s := &selection{repo: repo, tree: tree, exclude: exclude}
	if err := s.findOrphans(ctx); err != nil {
		return err
	}
	m := meter{report: progress}
	if err := s.each(ctx, func(e *entry) error {
		m.total += e.dataSize()
		return nil
	}); err != nil {
		return err
	}
	if err := to.Flush(); err != nil {
		return err
	}
	data := newFeed(ctx, repo, func(want func(*entry) error) error { return s.each(ctx, want) })
	defer data.stop()
	return s.each(ctx, func(e *entry) error {
		return failedAt("archive", prefix, e.path, writeMember(to.raw, prefix, e, data, &m))
	})
}

func writeMember(out io.Writer, prefix string, e *entry, data *feed, m *meter) error {
	regions := sparseRegions(e.extents, maxRegions)
	head, err := memberHead(prefix, e, regions)
	if err != nil {
		return err
	}
	if _, err := out.Write(head); err != nil {
		return err
	}
	var at int64
	rest := regions
	err = data.read(e, func(piece []byte, offset int64) error {
		for rest[0].end() <= offset {
			rest = rest[1:]
		}
		if err := writeZeros(out, offset-max(at, rest[0].offset)); err != nil {
			return err
		}
		at = offset + int64(len(piece))
		m.add(int64(len(piece)))
		_, err := out.Write(piece)
		return err
	})
	if err != nil {
		return err
	}
	return writeZeros(out, padding(sumExtents(regions)))
}

func writeZeros(out io.Writer, n int64) error {
	for zeros := make([]byte, min(max(n, 0), 64<<10)); n > 0; n -= int64(len(zeros)) {
		if _, err := out.Write(zeros[:min(n, int64(len(zeros)))]); err != nil {
			return err
		}
	}
	return nil
}

// sparseRegions joins extents across the smallest holes, if that is needed to have no more than limit.
func sparseRegions(extents []extent, limit int) []extent {
	if len(extents) <= limit {
		return extents
	}
	holes := make([]int64, len(extents)-1)
	for i := range holes {
		holes[i] = extents[i+1].offset - extents[i].end()
	}
	slices.Sort(holes)
	fill := holes[:len(extents)-limit]
	widest := fill[len(fill)-1]
	ties := len(fill) - slices.Index(fill, widest)
	regions := []extent{extents[0]}
	for _, x := range extents[1:] {
		last := &regions[len(regions)-1]
		hole := x.offset - last.end()
		if hole == widest {
			ties--
		}
		if hole < widest || hole == widest && ties >= 0 {
			last.length = x.end() - last.offset
		} else {
			regions = append(regions, x)
		}
	}
	return regions
}

// selection is a tree less what is excluded.
type selection struct {
	repo    *vault.Repo
	tree    vault.Ref
	exclude func(string) bool
	// heirs has, for an excluded file that has other names, the first of them that is not excluded.
	heirs map[string]string
}

func (s *selection) excluded(path string) bool {
	for ; s.exclude != nil && path != ""; path, _ = splitPath(path) {
		if s.exclude(path) {
			return true
		}
	}
	return false
}

func (s *selection) findOrphans(ctx context.Context) error {
	if s.exclude == nil {
		return nil
	}
	s.heirs = map[string]string{}
	return eachEntry(ctx, s.repo, s.tree, func(e *entry) error {
		if e.kind == kindHardLink && s.heirs[e.target] == "" && s.excluded(e.target) && !s.excluded(e.path) {
			s.heirs[strings.Clone(e.target)] = e.path
		}
		return nil
	})
}

func (s *selection) each(ctx context.Context, f func(*entry) error) error {
	bequests := map[string]*entry{}
	return eachEntry(ctx, s.repo, s.tree, func(e *entry) error {
		if s.excluded(e.path) {
			if heir := s.heirs[e.path]; heir != "" {
				e.path = heir
				bequests[heir] = e
			}
			return nil
		}
		if heir := s.heirs[e.target]; e.kind == kindHardLink && heir == e.path {
			if e = bequests[heir]; e == nil {
				return fmt.Errorf("%w: %q is a hard link to nothing", errGarbled, heir)
			}
			delete(bequests, heir)
		} else if e.kind == kindHardLink && heir != "" {
			e.target = heir
		}
		return f(e)
	})
}
