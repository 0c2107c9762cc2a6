package filetree

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
	"serviced/internal/vault"
)

// BenchmarkSnapshot saves 1 GiB in 10,000 files, and again with 1% changed between Begin and Take.
// If restic is installed it does the same. Run it with -benchtime=1x.
func BenchmarkSnapshot(b *testing.B) {
	const files, size = 10_000, 1 << 30 / 10_000
	for _, kind := range []testbed.FileSystem{testbed.Ext4, testbed.Btrfs} {
		b.Run(string(kind), func(b *testing.B) {
			dir := testbed.Disk(b, kind, 4<<30) + "/v"
			fill := func(step, seed int) {
				for i := 0; i < files; i += step {
					write(b, fmt.Sprintf("%s/%d/%d", dir, i%97, i), noise(uint64(seed+i), size))
				}
			}
			fill(1, 0)
			for b.Loop() {
				s, restic := newStore(b), resticFor(b)
				var tree vault.Ref
				measure(b, "first", func() { tree = s.save(b, dir, "") })
				measure(b, "restic-first", func() { restic("backup", dir) })
				var added int64
				measure(b, "repeat", func() {
					c := s.begin(b, dir, tree)
					defer c.Close()
					fill(100, files)
					measure(b, "take", func() { require.NoError(b, c.Take(b.Context())) })
					var err error
					tree, _, err = c.Finish(b.Context(), nil)
					require.NoError(b, err)
					added = s.flush(b)
				})
				measure(b, "restic-repeat", func() { restic("backup", dir) })
				measure(b, "restore", func() { s.restore(b, tree, dir+"2", "") })
				require.NoError(b, os.RemoveAll(dir+"2"))
				b.ReportMetric(100*float64(added)/(1<<30), "repeat-%")
			}
			var usage syscall.Rusage
			require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
			b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MiB")
		})
	}
}

func resticFor(b *testing.B) func(args ...string) {
	b.Helper()
	program, err := testbed.Program("restic", "restic")
	if err != nil {
		return func(...string) {}
	}
	work := b.TempDir()
	run := func(args ...string) {
		cmd := exec.Command(program, append([]string{"--quiet", "--repo", work + "/repo", "--cache-dir", work + "/cache"}, args...)...)
		cmd.Env = append(os.Environ(), "RESTIC_PASSWORD=bench")
		output, err := cmd.CombinedOutput()
		require.NoError(b, err, "%s", output)
	}
	run("init")
	return run
}

func measure(b *testing.B, name string, work func()) {
	b.Helper()
	cpu := func() (total time.Duration) {
		for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
			var usage syscall.Rusage
			require.NoError(b, syscall.Getrusage(who, &usage))
			total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		}
		return total
	}
	start, used := time.Now(), cpu()
	work()
	b.ReportMetric(time.Since(start).Seconds(), name+"-s")
	b.ReportMetric((cpu() - used).Seconds(), name+"-cpu-s")
}
