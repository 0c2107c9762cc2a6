//go:build sim

package sim

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"serviced/node/internal/selfcopy"
)

var (
	seeds     = flag.String("seeds", "1-200", "the `seed`, or the range of them, to run")
	replays   = flag.Uint64("replays", 10, "how many seeds to play twice")
	showTrace = flag.Bool("story", false, "print all that happens in each run")
)

const storyEnd = "\n-----\n"

// scratch is in memory where that can be had, since agents sync what they write.
var scratch string

// supervisors is shared, to spare each host a copy of the test's binary.
var supervisors *selfcopy.Store

func TestMain(m *testing.M) {
	// With one thread and no collector, nothing interrupts a goroutine.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(-1)
	check(os.Setenv("GODEBUG", os.Getenv("GODEBUG")+",tracebacklabels=1"))
	var err error
	if scratch, err = os.MkdirTemp("/dev/shm", "serviced-sim-"); err != nil {
		scratch = must(os.MkdirTemp("", "serviced-sim-"))
	}
	defer os.RemoveAll(scratch)
	copies := must(os.MkdirTemp("", "serviced-sim-")) // too large for a container's /dev/shm
	defer os.RemoveAll(copies)
	supervisors = selfcopy.NewStore(copies)
	must(supervisors.Current())
	m.Run()
}

// simulate plays one seed. The label names it in the stack of a panic.
func simulate(t *testing.T, seed uint64) (story string, broken *violation) {
	defer runtime.GC()
	dir := filepath.Join(scratch, "world")
	defer os.RemoveAll(dir)
	cryptotest.SetGlobalRandom(t, seed)
	pprof.Do(context.Background(), pprof.Labels("seed", fmt.Sprint(seed)), func(context.Context) {
		synctest.Test(t, func(*testing.T) {
			w := newWorld(seed, dir, supervisors)
			broken = w.play()
			story = strings.Join(w.trace.lines, "\n")
		})
	})
	return story, broken
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	from, to, _ := strings.Cut(*seeds, "-")
	first, err := strconv.ParseUint(from, 10, 63)
	require.NoError(t, err, "-seeds takes a number, or two as in 1-200")
	last, err := strconv.ParseUint(cmp.Or(to, from), 10, 63)
	require.NoError(t, err, "-seeds takes a number, or two as in 1-200")
	require.LessOrEqual(t, first, last, "-seeds names no seed")
	unseen := landmarks()
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			story, broken := simulate(t, seed)
			unseen = slices.DeleteFunc(unseen, func(text string) bool { return strings.Contains(story, text) })
			if *showTrace {
				fmt.Print(story, storyEnd)
			}
			if broken != nil {
				t.Errorf("broken: %s\n%s\nreplay it with: make sim ARGS='-run Promises -seeds %d -story'", broken.promise, broken.detail, seed)
			}
		})
	}
	if last-first >= 99 {
		require.Empty(t, unseen, "no seed came this far")
	}
}

// landmarks are what any hundred stories must have between them, or the faults and requests no longer land.
func landmarks() []string {
	return []string{
		"FAULT: crashed", "FAULT: stopped", "FAULT: frozen", "FAULT: cut off", "FAULT: deaf", "FAULT: slow", "FAULT: its session expires",
		"FAULT: the reply is lost", "FAULT: down", "FAULT: the seat", "FAULT: its agent is crashed", "FAULT: its agent restarts",
		"FAULT: shut down", "FAULT: without power", "FAULT: with a failing engine", "FAULT: without its engine", "FAULT: it is killed",
		"will never return", "its lease has run out", ":revoked", "state=reverted",
		"to d0`: <nil>", "web to 4`: <nil>", "`stop d0/web`: <nil>", "`restart d0/db`: <nil>", "`drain h0`: <nil>", "gone`: <nil>",
	}
}

func needPatches(t *testing.T) {
	if os.Getenv("SERVICED_SIM_PATCHED") == "" {
		t.Skip("this needs the build that `make sim` makes")
	}
}

// A failure comes after many other seeds, and its replay in a new process.
func TestASeedReplaysExactly(t *testing.T) {
	needPatches(t)
	output, err := os.Create(filepath.Join(t.TempDir(), "stories"))
	require.NoError(t, err)
	defer output.Close()
	replay := exec.Command(must(os.Executable()), "-test.run", "Promises", "-story", "-seeds", fmt.Sprint("1-", *replays))
	replay.Stdout = output // not a pipe, which the one thread could not read while it waits
	require.NoError(t, replay.Run())
	replayed := strings.Split(string(must(os.ReadFile(output.Name()))), storyEnd)
	require.Len(t, replayed, int(*replays)+1)
	for seed := *replays; seed > 0; seed-- {
		story, _ := simulate(t, seed)
		if again := replayed[seed-1]; again != story {
			require.Equal(t, strings.Split(story, "\n"), strings.Split(again, "\n"), "seed %d", seed)
		}
	}
}
