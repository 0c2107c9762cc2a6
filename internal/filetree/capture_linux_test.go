package filetree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"serviced/internal/testbed"
	"serviced/internal/vault"
)

func mountTmpfs(t *testing.T, dir string) string {
	require.NoError(t, os.MkdirAll(dir, 0o755))
	require.NoError(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=32m")) // it goes with the disk that it is on
	return dir
}

// coarseDisk has inodes that are too small for fractions of a second.
func coarseDisk(t *testing.T, parent string) string {
	mkfs, err := testbed.Program("mkfs.ext4", "e2fsprogs")
	testbed.Require(t, err)
	image, dir := parent+"/coarse.img", parent+"/coarse"
	require.NoError(t, os.Mkdir(dir, 0o755))
	for _, command := range [][]string{{mkfs, "-q", "-I128", image, "8M"}, {"mount", "-o", "loop", image, dir}} {
		output, err := exec.Command(command[0], command[1:]...).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	return dir
}

func TestWritesThroughAMappingAreNeverMissed(t *testing.T) {
	t.Parallel()
	ext4 := testbed.Disk(t, testbed.Ext4, 64<<20)
	for name, disk := range map[string]string{
		"ext4": ext4, "btrfs": testbed.Disk(t, testbed.Btrfs, 64<<20),
		"tmpfs": mountTmpfs(t, ext4+"/tmpfs"), "whole seconds": coarseDisk(t, testbed.Disk(t, testbed.Ext4, 64<<20)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, dir := newStore(t), disk+"/v"
			write(t, dir+"/db", make([]byte, 4096))
			f, err := os.OpenFile(dir+"/db", os.O_RDWR, 0)
			require.NoError(t, err)
			defer f.Close()
			page, err := unix.Mmap(int(f.Fd()), 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
			require.NoError(t, err)
			defer func() { require.NoError(t, unix.Munmap(page)) }()

			var tree vault.Ref
			// The page is dirty each time, so only a sync lets the next write be seen.
			for round, during := range []bool{true, false} {
				page[0]++
				c := s.begin(t, dir, tree)
				if during {
					page[1]++
				}
				require.NoError(t, c.Take(t.Context()))
				want := bytes.Clone(page)
				page[2]++
				tree = s.finish(t, c)
				require.Equal(t, want, read(t, s.restore(t, tree, fmt.Sprint(dir, round), "")+"/db"))
			}
		})
	}
}

// opened returns a function that lists the files in dir that have been read since its last call.
func opened(t *testing.T, dir string) func() []string {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	require.NoError(t, err)
	t.Cleanup(func() { unix.Close(fd) })
	_, err = unix.InotifyAddWatch(fd, dir, unix.IN_CLOSE_NOWRITE)
	require.NoError(t, err)
	return func() (names []string) {
		events := make([]byte, 1<<16)
		n, _ := unix.Read(fd, events)
		for events = events[:max(n, 0)]; len(events) > 0; {
			end := unix.SizeofInotifyEvent + int(events[12])
			if name := strings.TrimRight(string(events[unix.SizeofInotifyEvent:end]), "\x00"); name != "" {
				names = append(names, name)
			}
			events = events[end:]
		}
		return names
	}
}

func TestOnlyWhatChangedIsReadOrWritten(t *testing.T) {
	t.Parallel()
	s, dir := newStore(t), testbed.Disk(t, testbed.Ext4, 64<<20)+"/v"
	for _, name := range []string{"a", "b", "c"} {
		write(t, dir+"/"+name, []byte(name))
		require.NoError(t, os.Chtimes(dir+"/"+name, time.Unix(1, 0), time.Unix(2, 0)))
	}
	require.NoError(t, errors.Join(unix.Mkfifo(dir+"/fifo", 0o600), os.Chtimes(dir, time.Unix(1, 0), time.Unix(2, 0))))
	reads := opened(t, dir)
	base := s.save(t, dir, "")
	require.NotContains(t, reads(), "fifo")
	for _, path := range []string{dir, dir + "/a"} {
		var st unix.Stat_t
		require.NoError(t, unix.Stat(path, &st))
		require.EqualValues(t, 1, st.Atim.Sec)
	}
	require.Equal(t, base, s.save(t, dir, base))
	require.Empty(t, reads())

	write(t, dir+"/b", []byte("B"))
	c := s.begin(t, dir, base)
	require.Equal(t, []string{"b"}, reads())
	write(t, dir+"/c", []byte("C"))
	require.NoError(t, c.Take(t.Context()))
	require.Equal(t, []string{"c"}, reads())
	tree := s.finish(t, c)

	restored := s.restore(t, base, dir+"2", "")
	write(t, restored+"/a", []byte("!"))
	s.restore(t, tree, restored, base)
	require.Equal(t, "!BC", string(read(t, restored+"/a"))+string(read(t, restored+"/b"))+string(read(t, restored+"/c")))
	require.NoError(t, os.Remove(restored+"/a"))
	require.ErrorIs(t, Restore(t.Context(), s.repo, base, restored, tree, nil), errNotBase)

	// A parent whose listing is there, but not its data.
	var listing []*entry
	require.NoError(t, eachEntry(t.Context(), s.repo, base, func(e *entry) error { listing = append(listing, e); return nil }))
	bare := newStore(t)
	require.Equal(t, "a", string(read(t, bare.restore(t, bare.save(t, dir, bare.forge(t, listing...)), dir+"3", "")+"/a")))
}

// meanwhile repeats a change until stop is called.
func meanwhile(change func(round int)) (stop func()) {
	var running sync.WaitGroup
	var stopped atomic.Bool
	running.Go(func() {
		for round := 0; !stopped.Load(); round++ {
			change(round)
			time.Sleep(100 * time.Microsecond)
		}
	})
	return func() {
		stopped.Store(true)
		running.Wait()
	}
}

func TestABusyBigFileIsClonedOrPatched(t *testing.T) {
	t.Parallel()
	for _, kind := range []testbed.FileSystem{testbed.Ext4, testbed.Btrfs} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			disk, s := testbed.Disk(t, kind, 64<<20), newStore(t)
			dir := disk + "/v"
			require.NoError(t, os.Mkdir(dir, 0o755))
			if kind == testbed.Btrfs {
				d, _, err := openTop(dir)
				require.NoError(t, err)
				require.NoError(t, unix.IoctlSetPointerInt(int(d), unix.FS_IOC_SETFLAGS, noCOWFlag))
				d.close()
			}
			write(t, dir+"/db", noise(1, 12<<20))
			c, err := Begin(t.Context(), s.repo, s.w, Source{Dir: dir, Scratch: dir + ".scratch"}, func(done, _ int64) {
				writeAt(t, dir+"/db", noise(uint64(done), 100), done/2)
			})
			require.NoError(t, err)
			writeAt(t, dir+"/db", noise(2, 9000), 12<<20-100)

			// There is no room for a copy now.
			fs, err := c.scratch.dir.fileSystem()
			require.NoError(t, err)
			filler, err := os.Create(disk + "/filler")
			require.NoError(t, err)
			require.NoError(t, errors.Join(unix.Fallocate(int(filler.Fd()), 0, 0, fs.free-10<<20), filler.Close()))
			require.NoError(t, c.Take(t.Context()))
			want := read(t, dir+"/db")
			writeAt(t, dir+"/db", []byte("later"), 0)
			require.True(t, bytes.Equal(want, read(t, s.restore(t, s.finish(t, c), t.TempDir(), "")+"/db")))
		})
	}
}

func TestAFullDiskIsAClearError(t *testing.T) {
	t.Parallel()
	disk, s := testbed.Disk(t, testbed.Ext4, 32<<20), newStore(t)
	dir := disk + "/v"
	write(t, dir+"/small", []byte("x"))
	c := s.begin(t, dir, "")
	write(t, dir+"/db", noise(1, 16<<20))
	err := c.Take(t.Context())
	require.ErrorIs(t, err, unix.ENOSPC)
	require.ErrorContains(t, err, `v/db"`)
	require.ErrorContains(t, err, "kept for live data")
	_, _, err = c.Finish(t.Context(), nil)
	require.Error(t, err)
	c.Close()

	// What is at rest needs no room.
	err = Restore(t.Context(), s.repo, s.save(t, dir, ""), dir+"2", "", nil)
	require.ErrorIs(t, err, unix.ENOSPC)
	require.ErrorContains(t, err, `v2/db"`)
	require.True(t, bytes.Equal(noise(1, 16<<20), read(t, dir+"/db")))
}

func TestADirectoryInTurmoil(t *testing.T) {
	t.Parallel()
	disk, s := testbed.Disk(t, testbed.Ext4, 64<<20), newStore(t)
	dir := disk + "/v"
	write(t, disk+"/outside/file", []byte("secret"))
	for i := range 500 {
		write(t, fmt.Sprint(dir, "/many/", i), []byte("x"))
	}
	write(t, dir+"/x/file", []byte("x"))
	write(t, dir+"/y", []byte("y"))
	require.NoError(t, errors.Join(os.Symlink(disk+"/outside", dir+"/x2"), os.Symlink(disk+"/outside/file", dir+"/y2")))
	leaks := opened(t, disk+"/outside")
	stop := meanwhile(func(round int) {
		for _, name := range []string{"/x", "/y"} {
			_ = unix.Renameat2(unix.AT_FDCWD, dir+name, unix.AT_FDCWD, dir+name+"2", unix.RENAME_EXCHANGE)
		}
		_ = os.Remove(fmt.Sprint(dir, "/many/", round*7%500))
		_ = os.WriteFile(fmt.Sprint(dir, "/many/", round*11%500), noise(uint64(round), round%9000), 0o600)
	})
	defer stop()
	c := s.begin(t, dir, "")
	var err error
	for err == nil {
		err = c.Take(t.Context())
	}
	require.ErrorIs(t, err, errChanged)
	stop()
	require.NoError(t, c.Take(t.Context()))
	require.Equal(t, picture(t, dir), picture(t, s.restore(t, s.finish(t, c), dir+"2", "")))
	require.Empty(t, leaks())
}

func TestMountsAreNotCrossed(t *testing.T) {
	t.Parallel()
	disk, s := testbed.Disk(t, testbed.Ext4, 32<<20), newStore(t)
	dir := disk + "/v"
	write(t, disk+"/outside/file", []byte("secret"))
	write(t, dir+"/file", nil)
	require.NoError(t, os.Mkdir(dir+"/bound", 0o755))
	require.NoError(t, unix.Mount(disk+"/outside", dir+"/bound", "", unix.MS_BIND, ""))
	require.NoError(t, unix.Mount(disk+"/outside/file", dir+"/file", "", unix.MS_BIND, ""))
	tree := s.save(t, dir, "")
	restored := s.restore(t, tree, dir+"2", "")
	require.Equal(t, []string{restored, restored + "/bound"}, paths(t, restored))

	require.NoError(t, unix.Mount(disk+"/outside", restored+"/bound", "", unix.MS_BIND, ""))
	require.ErrorIs(t, Restore(t.Context(), s.repo, s.forge(t, &entry{kind: kindDir}), restored, tree, nil), errMount)
	require.FileExists(t, disk+"/outside/file")
}

func TestPathsLongerThanTheKernelTakes(t *testing.T) {
	t.Parallel()
	s, dir := newStore(t), t.TempDir()
	deep := strings.Repeat(strings.Repeat("d", 200)+"/", 40)
	root, err := os.OpenRoot(dir)
	require.NoError(t, err)
	defer root.Close()
	require.NoError(t, errors.Join(root.MkdirAll("v/"+deep, 0o755), root.WriteFile("v/"+deep+"f", []byte("x"), 0o600), root.Link("v/"+deep+"f", "v/z")))
	tree, err := s.unpack(NewTarReader(bytes.NewReader(s.archive(t, s.save(t, dir+"/v", ""), nil))))
	require.NoError(t, err)
	write(t, s.restore(t, tree, dir+"/copy", "")+"/z", []byte("shared"))
	data, err := root.ReadFile("copy/" + deep + "f")
	require.NoError(t, err)
	require.Equal(t, "shared", string(data))
}

func TestFailuresOfBeginLeaveNothing(t *testing.T) {
	t.Parallel()
	s, dir := newStore(t), testbed.Disk(t, testbed.Ext4, 64<<20)+"/v"
	write(t, dir+"/db", noise(1, 1<<20))
	for _, scratch := range []string{"", dir, dir + "/in", filepath.Dir(dir)} {
		_, err := Begin(t.Context(), s.repo, s.w, Source{Dir: dir, Scratch: scratch}, nil)
		require.ErrorContains(t, err, "cannot be the scratch directory")
	}
	source := Source{Dir: dir, Scratch: dir + ".scratch"}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Begin(ctx, s.repo, s.w, source, func(int64, int64) { cancel() })
	require.ErrorIs(t, err, context.Canceled)

	// The store's "no such file" must not pass for a file that has gone.
	ctx, fail := context.WithCancelCause(t.Context())
	fail(unix.ENOENT)
	broken := s.repo.NewWriter(ctx)
	defer broken.Close()
	_, err = Begin(t.Context(), s.repo, broken, source, nil)
	require.ErrorContains(t, err, "store it")
	require.NoDirExists(t, source.Scratch)
}

func TestWithoutRoot(t *testing.T) {
	t.Parallel()
	if os.Geteuid() == 0 {
		disk := testbed.Disk(t, testbed.Ext4, 32<<20)
		require.NoError(t, os.Chmod(disk, 0o777))
		cmd := exec.Command("/proc/self/exe", "-test.v", "-test.run=^TestWithoutRoot$")
		cmd.Dir, cmd.Env = disk, append(os.Environ(), "TMPDIR="+disk)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), "--- PASS: TestWithoutRoot")
		return
	}
	s, work := newStore(t), t.TempDir()
	dir := work + "/v"
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwx", work).Run() })
	write(t, dir+"/locked/gone/file", []byte("x"))
	write(t, dir+"/locked/file", []byte("x"))
	require.NoError(t, errors.Join(unix.Setxattr(dir+"/locked/file", "user.a", []byte("1"), 0), os.Link(dir+"/locked/file", dir+"/z"),
		os.Chmod(dir+"/z", 0o400), os.Chmod(dir+"/locked/gone", 0o500), os.Chmod(dir+"/locked", 0o500), os.Chmod(dir, 0o500)))
	base := s.save(t, dir, "")
	require.Equal(t, picture(t, dir), picture(t, s.restore(t, base, dir+"2", "")))
	require.NoError(t, errors.Join(os.Chmod(dir+"/locked", 0o700), os.Chmod(dir+"/locked/gone", 0o700), os.RemoveAll(dir+"/locked/gone"), os.Chmod(dir+"/z", 0o440)))
	require.Equal(t, picture(t, dir), picture(t, s.restore(t, s.save(t, dir, base), dir+"2", base)))

	err := Restore(t.Context(), s.repo, s.forge(t, &entry{kind: kindDir}), dir+"3", "", nil)
	require.ErrorContains(t, err, "give it to user 0 and group 0: operation not permitted; only an agent that runs as root")

	require.NoError(t, os.Chmod(dir+"/z", 0))
	c, err := Begin(t.Context(), s.repo, s.w, Source{Dir: dir, Scratch: work + "/scratch"}, nil)
	if err == nil {
		defer c.Close()
		err = c.Take(t.Context())
	}
	require.ErrorContains(t, err, `locked/file": permission denied`)
}
