// Package tail follows an instance's log files into its journal. It runs in the supervisor, which sees them as the command does.
package tail

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

	"serviced/node/internal/journal"
)

const (
	// Interval is how often Poll is to be called.
	Interval = 500 * time.Millisecond
	// lingerPolls is how long a file that was renamed or deleted is still read, after its last write.
	lingerPolls = 10
	maxFiles    = journal.MaxBookmarks
)

// compressed are the endings that rotation gives to what is no longer text.
var compressed = []string{".gz", ".bz2", ".xz", ".zst", ".zip"}

// Tree is where files are looked for. Names are relative to its top.
type Tree interface {
	Stat(name string) (fs.FileInfo, error)
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
}

// treeFS lets fs.Glob search a Tree, without ever waiting at a named pipe.
type treeFS struct{ Tree }

func (t treeFS) Open(name string) (fs.File, error) {
	return t.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NONBLOCK, 0)
}

// Pattern picks files of a tree, which the instance knows as Top.
type Pattern struct {
	Tree      Tree
	Top, Glob string
}

// Config is what a Follower needs.
type Config struct {
	Patterns []Pattern
	// User is the command's, or nil for the supervisor's own. A file that it may not read is left alone.
	User    *syscall.Credential
	Journal *journal.Writer
	// Note tells the operator of a trouble.
	Note func(string)
}

// Follower follows the files that match some patterns. It is for one goroutine at a time.
type Follower struct {
	Config
	files    []*file // oldest first, so that a rotated file is finished before its successor is begun
	saved    []journal.Bookmark
	troubles map[string]bool // those of the last search, which have been noted
	buffer   []byte
}

// Open finds the files that exist before the command starts. They are read from where the last supervisor
// of the instance left off. For the first they are the image's or a predecessor's, and what they hold is not news.
func Open(cfg Config) *Follower {
	f := &Follower{Config: cfg, buffer: make([]byte, 16<<10)}
	marks, resuming := cfg.Journal.Bookmarks()
	f.search()
	for _, file := range f.files {
		if !resuming {
			file.skipAll()
		} else if i := slices.IndexFunc(marks, func(m journal.Bookmark) bool { return m.Inode == file.mark.Inode }); i >= 0 {
			file.mark = marks[i]
		}
	}
	f.save(!resuming)
	return f
}

// Poll copies what is new.
func (f *Follower) Poll() {
	f.search()
	f.files = slices.DeleteFunc(f.files, func(file *file) bool {
		if file.copy(f.Journal, f.buffer) {
			file.unheard = 0
		}
		if file.unheard++; file.unheard <= lingerPolls {
			return false
		}
		file.close()
		return true
	})
	f.save(false)
}

// Close copies the last lines.
func (f *Follower) Close() {
	f.Poll()
	for _, file := range f.files {
		file.close()
	}
}

func (f *Follower) save(evenIfSame bool) {
	marks := make([]journal.Bookmark, 0, len(f.files))
	for _, file := range slices.Backward(f.files) {
		marks = append(marks, file.mark)
	}
	if (evenIfSame || !slices.Equal(marks, f.saved)) && f.Journal.SaveBookmarks(marks) == nil {
		f.saved = marks
	}
}

type match struct {
	pattern int
	name    string
	info    fs.FileInfo
}

// search opens the files that are new. A file is known by its identity, so one that is renamed within a pattern is not read twice.
func (f *Follower) search() {
	troubles := map[string]bool{}
	matches := f.matches()
	if len(matches) > maxFiles {
		troubles[fmt.Sprintf("LogConfigs match over %d files, so only those written last are collected", maxFiles)] = true
		matches = matches[len(matches)-maxFiles:]
	}
	for _, m := range matches {
		if i := slices.IndexFunc(f.files, func(known *file) bool { return os.SameFile(known.info, m.info) }); i >= 0 {
			f.files[i].unheard = 0
			continue
		}
		pattern := f.Patterns[m.pattern]
		name := path.Join(pattern.Top, m.name)
		file, err := openFile(pattern.Tree, m, f.User)
		if err != nil {
			troubles[fmt.Sprintf("cannot collect the log file %q: %v", name, err)] = true
		} else if file != nil {
			file.lines = f.Journal.Lines(journal.FileSource(m.pattern, name))
			f.files = append(f.files, file)
		}
	}
	for trouble := range troubles {
		if !f.troubles[trouble] {
			f.Note(trouble)
		}
	}
	f.troubles = troubles
}

// matches are the regular files, with the one written last at the end. A log that is a link to /dev/stdout is not among them.
func (f *Follower) matches() (found []match) {
	for i, pattern := range f.Patterns {
		names, _ := fs.Glob(treeFS{pattern.Tree}, pattern.Glob) // a deploy refuses a bad pattern
		for _, name := range names {
			if info, err := pattern.Tree.Stat(name); err == nil && info.Mode().IsRegular() && !slices.Contains(compressed, path.Ext(name)) {
				found = append(found, match{pattern: i, name: name, info: info})
			}
		}
	}
	slices.SortStableFunc(found, func(a, b match) int { return a.info.ModTime().Compare(b.info.ModTime()) })
	return found
}
