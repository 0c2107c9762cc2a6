package filetree

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"serviced/internal/testbed"
)

const (
	// An ACL that lets user 7 read, and the capability to bind low ports.
	someACL = "\x02\x00\x00\x00" + "\x01\x00\x06\x00\xff\xff\xff\xff" + "\x02\x00\x04\x00\x07\x00\x00\x00" +
		"\x04\x00\x04\x00\xff\xff\xff\xff" + "\x10\x00\x04\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"
	someCapability = "\x01\x00\x00\x02\x00\x04\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
)

func paths(t require.TestingT, dir string) (all []string) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		all = append(all, path)
		return err
	}))
	return all
}

// picture describes a directory, with none of the code under test.
func picture(t require.TestingT, dir string) (lines []string) {
	first := map[uint64]string{}
	for _, path := range paths(t, dir) {
		var st unix.Stat_t
		require.NoError(t, unix.Lstat(path, &st))
		name := strings.TrimPrefix(path, dir)
		line := fmt.Sprintf("%q mode %o owner %d:%d time %v device %d", name, st.Mode, st.Uid, st.Gid, st.Mtim, st.Rdev)
		switch st.Mode & unix.S_IFMT {
		case unix.S_IFSOCK:
			continue
		case unix.S_IFREG:
			line += fmt.Sprintf(" size %d data %x", st.Size, sha256.Sum256(read(t, path)))
		case unix.S_IFLNK:
			target, err := os.Readlink(path)
			require.NoError(t, err)
			line += fmt.Sprintf(" to %q", target)
		}
		if other, seen := first[st.Ino]; seen {
			line += fmt.Sprintf(" also %q", other)
		} else {
			first[st.Ino] = name
		}
		buffer := make([]byte, 4096)
		n, err := unix.Llistxattr(path, buffer)
		require.NoError(t, err)
		for _, key := range slices.Sorted(strings.SplitSeq(string(buffer[:n]), "\x00"))[1:] {
			n, err := unix.Lgetxattr(path, key, buffer)
			require.NoError(t, err)
			line += fmt.Sprintf(" %q=%q", key, buffer[:n])
		}
		lines = append(lines, line)
	}
	return lines
}

// disturb makes random changes. Those that do not apply to what they hit fail, and that is ignored.
func disturb(t *rapid.T, dir string, most int) {
	for range most - rapid.IntRange(0, most).Draw(t, "spared") {
		var dirs, files []string
		all := paths(t, dir)
		for _, path := range all {
			if info, err := os.Lstat(path); err == nil && info.IsDir() {
				dirs = append(dirs, path)
			} else if err == nil && info.Mode().IsRegular() {
				files = append(files, path)
			}
		}
		old := rapid.SampledFrom(all).Draw(t, "old")
		fresh := filepath.Join(rapid.SampledFrom(dirs).Draw(t, "dir"),
			rapid.SampledFrom([]string{"a", "a.b", "a-", "b", "\xff\x01 \n", "é*\\", strings.Repeat("n", 200)}).Draw(t, "name"))
		size := rapid.SampledFrom([]int{5, 4096, 0, 70_000, smallFile + 1, bigFile + 5}).Draw(t, "size")
		seed := rapid.Uint64().Draw(t, "seed")
		if _, err := os.Lstat(fresh); err != nil && rapid.Bool().Draw(t, "create") {
			create(t, fresh, old, noise(seed, size))
		} else if len(files) > 0 && rapid.Bool().Draw(t, "edit") {
			edit(t, rapid.SampledFrom(files).Draw(t, "file"), noise(seed, min(size, 70_000)))
		} else {
			alter(t, dir, old, fresh)
		}
	}
}

func create(t *rapid.T, path, other string, data []byte) {
	switch rapid.SampledFrom([]string{"file", "dir", "link", "file", "symlink", "special", "dir"}).Draw(t, "kind") {
	case "file":
		write(t, path, data)
	case "dir":
		_ = os.Mkdir(path, 0o755)
	case "link":
		_ = os.Link(other, path)
	case "symlink":
		_ = os.Symlink(other, path)
	case "special":
		_ = unix.Mknod(path, rapid.SampledFrom([]uint32{unix.S_IFIFO, unix.S_IFCHR, unix.S_IFBLK, unix.S_IFSOCK}).Draw(t, "type")|0o640, int(unix.Mkdev(240, 300)))
	}
}

// edit changes a file's data and puts its mtime back.
func edit(t *rapid.T, path string, data []byte) {
	info, err := os.Stat(path)
	require.NoError(t, err)
	offset := rapid.SampledFrom([]int64{0, 3, 8192, 1 << 20, 5 << 20}).Draw(t, "offset")
	switch rapid.SampledFrom([]string{"write", "truncate", "punch"}).Draw(t, "edit") {
	case "write":
		writeAt(t, path, data, offset)
	case "truncate":
		require.NoError(t, os.Truncate(path, offset))
	case "punch":
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		require.NoError(t, err)
		require.NoError(t, unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, 20_000))
		require.NoError(t, f.Close())
	}
	require.NoError(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
}

func alter(t *rapid.T, top, path, other string) {
	switch rapid.SampledFrom([]string{"xattr", "rename", "mode", "owner", "time", "remove", "swap"}).Draw(t, "change") {
	case "xattr":
		x := rapid.SampledFrom([]xattr{
			{"user.a=%3D", "\x00\n\xff"}, {"system.posix_acl_default", someACL}, {"system.posix_acl_access", someACL},
			{"security.capability", someCapability}, {"user.empty", ""}, {"trusted.t", "1"},
		}).Draw(t, "xattr")
		if unix.Lremovexattr(path, x.name) != nil {
			_ = unix.Lsetxattr(path, x.name, []byte(x.value), 0)
		}
	case "rename":
		_ = unix.Rename(path, other)
	case "swap":
		_ = unix.Renameat2(unix.AT_FDCWD, path, unix.AT_FDCWD, other, unix.RENAME_EXCHANGE)
	case "mode":
		_ = workingDir.chmod(path, rapid.SampledFrom([]uint32{0o7777, 0, 0o555, 0o2750}).Draw(t, "mode"))
	case "owner":
		_ = os.Lchown(path, rapid.SampledFrom([]int{999, 4_000_000_000}).Draw(t, "owner"), 70_000)
	case "time":
		at := unix.Timespec{Sec: rapid.SampledFrom([]int64{-5, 0, 1e9, 1e10}).Draw(t, "time"), Nsec: rapid.Int64Range(0, 999_999_999).Draw(t, "ns")}
		_ = unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW)
	case "remove":
		if path != top {
			_ = os.RemoveAll(path)
		}
	}
}

func TestRandomTreesComeBackAsTheyWereInThePause(t *testing.T) {
	t.Parallel()
	for _, kind := range []testbed.FileSystem{testbed.Ext4, testbed.Btrfs} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			disk, s := testbed.Disk(t, kind, 2<<30), newStore(t)
			rapid.Check(t, func(t *rapid.T) {
				work, err := os.MkdirTemp(disk, "")
				require.NoError(t, err)
				defer os.RemoveAll(work)
				dir := work + "/v"
				require.NoError(t, os.Mkdir(dir, 0o755))
				disturb(t, dir, 60)
				before, base := picture(t, dir), s.save(t, dir, "")
				require.Equal(t, before, picture(t, s.restore(t, base, work+"/copy", "")))

				disturb(t, dir, 10)
				c := s.begin(t, dir, base)
				defer c.Close()
				disturb(t, dir, 20)
				require.NoError(t, c.Take(t.Context()))
				want := picture(t, dir)
				disturb(t, dir, 10)
				tree := s.finish(t, c)
				require.Equal(t, want, picture(t, s.restore(t, tree, work+"/copy", base)))

				archive := bytes.NewReader(s.archive(t, tree, nil))
				var from members = NewTarReader(archive)
				if rapid.Bool().Draw(t, "plain reader") {
					from = tar.NewReader(archive)
				}
				imported, err := s.unpack(from)
				require.NoError(t, err)
				require.Equal(t, want, picture(t, s.restore(t, imported, work+"/imported", "")))
			})
		})
	}
}

func TestGNUTarAndWeUnderstandEachOther(t *testing.T) {
	t.Parallel()
	program, err := testbed.Program("tar", "tar")
	testbed.Require(t, err)
	disk, s := testbed.Disk(t, testbed.Ext4, 64<<20), newStore(t)
	dir, long := disk+"/v", "/"+strings.Repeat("\xfe", 150)
	write(t, dir+long+long, noise(1, 5000))
	writeAt(t, dir+"/holes", noise(2, 5000), 1<<20)
	writeAt(t, dir+"/huge", noise(3, 5000), 1<<39)
	for _, err := range []error{
		os.Truncate(dir+"/holes", 3<<20), os.Truncate(dir+"/huge", 1<<40),
		os.Link(dir+long+long, dir+"/link"), os.Symlink(long, dir+"/symlink"), unix.Mkfifo(dir+"/fifo", 0o600),
		unix.Mknod(dir+"/device", unix.S_IFCHR|0o600, int(unix.Mkdev(240, 300))),
		os.Chown(dir+"/link", 4_000_000_000, 5), unix.Chmod(dir+"/link", 0o6750), os.Chown(dir, 9, 9),
		unix.Setxattr(dir+"/holes", "user.a=%", []byte("\x00\n"), 0), unix.Setxattr(dir+"/holes", "system.posix_acl_access", []byte(someACL), 0),
		unix.Setxattr(dir+"/link", "security.capability", []byte(someCapability), 0),
	} {
		require.NoError(t, err)
	}
	archive := s.archive(t, s.save(t, dir, ""), nil)
	require.Less(t, len(archive), 64<<10)
	gnu := func(stdin []byte, args ...string) []byte {
		cmd := exec.Command(program, append([]string{"-C", disk, "--xattrs", "--xattrs-include=*", "--numeric-owner"}, args...)...)
		var complaints bytes.Buffer
		cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &complaints
		output, err := cmd.Output()
		require.Empty(t, complaints.String())
		require.NoError(t, err)
		return output
	}
	require.Contains(t, string(gnu(archive, "-tvf", "-")), "1099511627776")
	gnu(archive, "-xpf", "-", "--delay-directory-restore")
	copies := []string{disk + "/volumes/v"}
	for i, archive := range [][]byte{archive, gnu(nil, "-cf", "-", "--format=pax", "--sparse", "--sort=name", "volumes/v")} {
		tree, err := s.unpack(NewTarReader(bytes.NewReader(archive)))
		require.NoError(t, err)
		copies = append(copies, s.restore(t, tree, fmt.Sprint(dir, i), ""))
	}

	// picture would read the terabyte.
	shrink := func(dir string) string {
		f, err := os.OpenFile(dir+"/huge", os.O_RDWR, 0)
		require.NoError(t, err)
		defer f.Close()
		info, err := f.Stat()
		require.NoError(t, err)
		data := make([]byte, 5000)
		_, err = f.ReadAt(data, 1<<39)
		require.NoError(t, err)
		require.Equal(t, noise(3, 5000), data)
		require.EqualValues(t, 1<<40, info.Size())
		require.NoError(t, f.Truncate(0))
		require.NoError(t, os.Chtimes(f.Name(), info.ModTime(), info.ModTime()))
		return dir
	}
	want := picture(t, shrink(dir))
	for _, copied := range copies {
		require.Equal(t, want, picture(t, shrink(copied)), copied)
	}
}
