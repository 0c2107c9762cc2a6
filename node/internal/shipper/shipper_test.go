package shipper

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/node/internal/journal"
)

// host is a shipper with a master that keeps what it is sent. Its tests run on synctest's clock.
type host struct {
	*Shipper
	t      *testing.T
	dir    string
	err    error
	refuse bool
	taken  []rpc.Shipment
}

func onHost(t *testing.T, test func(*testing.T, *host)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		h := &host{t: t, dir: t.TempDir()}
		h.boot()
		test(t, h)
		h.Close(t.Context())
	})
}

func (h *host) boot() {
	var err error
	h.Shipper, err = Open(h.dir, h, slog.New(slog.NewTextHandler(h.t.Output(), nil)))
	require.NoError(h.t, err)
}

func (h *host) Ship(_ context.Context, shipment rpc.Shipment) (*rpc.Receipt, error) {
	var receipt rpc.Receipt
	switch {
	case h.err != nil:
		return nil, h.err
	case h.refuse:
		receipt.Refused = []string{shipment.Parcels[0].Journal}
	default:
		h.taken = append(h.taken, shipment)
	}
	return &receipt, nil
}

func (h *host) run(d time.Duration) {
	ctx, cancel := context.WithTimeout(h.t.Context(), d)
	defer cancel()
	h.Run(ctx)
}

// lines are those that the master has of an instance.
func (h *host) lines(key string) (texts []string) {
	for _, parcel := range h.parcels(key) {
		for _, line := range parcel.Lines {
			texts = append(texts, line.Text)
		}
	}
	return texts
}

func (h *host) losses(key string) (counts []int64) {
	for _, parcel := range h.parcels(key) {
		if parcel.Lost.Lines > 0 {
			counts = append(counts, parcel.Lost.Lines)
		}
	}
	return counts
}

func (h *host) parcels(key string) (parcels []rpc.Parcel) {
	for _, shipment := range h.taken {
		for _, parcel := range shipment.Parcels {
			if parcel.Key == key {
				parcels = append(parcels, parcel)
			}
		}
	}
	return parcels
}

func (h *host) journals() []string {
	names, err := filepath.Glob(filepath.Join(h.dir, "*"+journalSuffix))
	require.NoError(h.t, err)
	return names
}

type running struct {
	*journal.Writer
	path string
}

func (h *host) start(key string, logs ...domain.LogFiles) running {
	path := filepath.Join(h.t.TempDir(), "journal")
	require.NoError(h.t, os.WriteFile(path, nil, 0o600))
	require.NoError(h.t, h.Follow(key, path, &domain.InstanceSpec{Logs: logs, LogTicket: domain.LogTicket{Proof: "of " + key}}))
	w, err := journal.OpenWriter(path)
	require.NoError(h.t, err)
	h.t.Cleanup(func() { _ = w.Close() })
	return running{Writer: w, path: path}
}

func (r running) print(text string, times int) {
	_, _ = r.Lines(journal.Stdout).Write(bytes.Repeat([]byte(text+"\n"), times))
}

func (h *host) stop(r running) { require.NoError(h.t, os.Remove(r.path)) }

var errAway = domain.Errorf(domain.Unavailable, "no master takes them")

func TestLinesCarryTheirSource(t *testing.T) {
	onHost(t, func(t *testing.T, h *host) {
		tags := map[string]string{"shard": "1"}
		web := h.start("web", domain.LogFiles{Glob: "/log/*", Type: "access", Tags: tags})
		h.run(time.Minute)
		assert.Empty(t, h.taken, "a quiet host sends nothing")

		for _, source := range []journal.Source{journal.Stdout, journal.FileSource(0, "/log/a"), journal.FileSource(9, "/made-up")} {
			fmt.Fprintln(web.Lines(source), "text")
		}
		h.run(time.Second)
		parcel := h.parcels("web")[0]
		assert.Equal(t, "of web", parcel.Ticket.Proof)
		assert.Equal(t, []rpc.LineSource{{Type: "stdout"}, {Type: "access", File: "/log/a", Tags: tags}, {Type: "stderr"}}, parcel.Sources)
		assert.Equal(t, Stats{Sent: 3}, h.Stats())
	})
}

func TestAnOutageAndARestartLoseNothingAndRepeatNothing(t *testing.T) {
	onHost(t, func(t *testing.T, h *host) {
		web, job := h.start("web"), h.start("job")
		web.print("before", 1)
		h.run(time.Second)
		h.err = errAway
		web.print("during", 1)
		job.print("last words", 1)
		h.stop(job)
		h.run(time.Minute)
		h.Close(t.Context())

		web.print("with no agent", 1)
		h.err = nil
		h.boot()
		require.NoError(t, h.Follow("web", web.path, &domain.InstanceSpec{}))
		h.run(time.Second)
		assert.Equal(t, []string{"before", "during", "with no agent"}, h.lines("web"))
		assert.Equal(t, []string{"last words"}, h.lines("job"))
		assert.Len(t, h.journals(), 1)
	})
}

func TestWhatIsSentAgainAfterACrashIsTheSame(t *testing.T) {
	onHost(t, func(t *testing.T, h *host) {
		h.start("web").print("line", 3)
		h.run(time.Second)
		require.NoError(t, os.WriteFile(h.path(positionsFile), []byte("{torn"), 0o600))
		require.NoError(t, os.WriteFile(h.path("unlabelled"+journalSuffix), nil, 0o600))
		h.boot()
		h.run(time.Second)
		require.Len(t, h.taken, 2)
		assert.Equal(t, h.taken[0], h.taken[1])
		assert.Len(t, h.journals(), 1)
	})
}

func TestANoisyInstanceIsPacedAndHoldsUpNoOther(t *testing.T) {
	onHost(t, func(t *testing.T, h *host) {
		h.limits.linesPerSecond, h.limits.burst = 1000, 5000
		noisy, quiet := h.start("noisy"), h.start("quiet")
		noisy.print("noise", 10_000)
		quiet.print("word", 1)
		h.run(1250 * time.Millisecond)
		assert.InDelta(t, 6000, len(h.lines("noisy")), 1)
		assert.True(t, h.taken[0].Parcels[len(h.taken[0].Parcels)-1].Key == "quiet" || h.taken[1].Parcels[0].Key == "quiet")
		h.run(10 * time.Second)
		assert.Equal(t, Stats{Sent: 10_001}, h.Stats())
	})
}

func TestLossesAreCountedAndToldOnceAMinute(t *testing.T) {
	onHost(t, func(t *testing.T, h *host) {
		web := h.start("web")
		const lines = 2 * journal.Capacity / 16_000
		web.print(strings.Repeat("x", 16_000), lines)
		h.run(10 * time.Second)
		lost := int64(lines - len(h.lines("web")))
		assert.Equal(t, []int64{lost}, h.losses("web"))

		for range 5 {
			web.Skip(10)
			web.print("more", 1)
			h.run(time.Second)
		}
		assert.Len(t, h.losses("web"), 1)
		h.stop(web)
		h.run(time.Second)
		assert.Equal(t, []int64{lost, 50}, h.losses("web"))
		assert.Equal(t, lost+50, h.Stats().Dropped)
		assert.Empty(t, h.journals())
	})
}

func TestStoppedInstancesJournalsAreBounded(t *testing.T) {
	onHost(t, func(t *testing.T, h *host) {
		h.limits.stoppedJournals, h.err = 2, errAway
		for i := range 5 {
			job := h.start(fmt.Sprint("job", i))
			job.print("line", 10)
			h.stop(job)
			h.run(time.Second)
		}
		assert.Len(t, h.journals(), 2)
		h.err = nil
		h.run(time.Minute)
		require.Len(t, h.taken, 1)
		assert.EqualValues(t, 30, h.taken[0].Abandoned.Lines)
		assert.Len(t, h.lines("job4"), 10)
		assert.Equal(t, Stats{Sent: 20, Dropped: 30}, h.Stats())
	})
}

func TestWhatIsRefusedBlocksNothing(t *testing.T) {
	onHost(t, func(t *testing.T, h *host) {
		web := h.start("web")
		web.print("unknown", 1)
		h.refuse = true
		h.run(time.Second)
		web.print("invalid", 1)
		h.refuse, h.err = false, domain.Errorf(domain.Invalid, "no")
		h.run(time.Second)
		web.print("fine", 1)
		h.err = nil
		h.run(time.Second)
		assert.Equal(t, []string{"fine"}, h.lines("web"))
		assert.Equal(t, Stats{Sent: 1, Dropped: 2}, h.Stats())
	})
}

func TestManyFilesWithManyTagsMakeSmallerShipments(t *testing.T) {
	onHost(t, func(t *testing.T, h *host) {
		web := h.start("web", domain.LogFiles{Tags: map[string]string{"all": strings.Repeat("v", 8000)}})
		for i := range 200 {
			fmt.Fprintln(web.Lines(journal.FileSource(0, fmt.Sprint("/", i))), "line")
		}
		h.run(time.Second)
		assert.Len(t, h.lines("web"), 200)
		assert.Len(t, h.taken, 4)
	})
}

// BenchmarkQuietHost is one look at 100 journals with nothing new, of which an agent takes two a second.
func BenchmarkQuietHost(b *testing.B) {
	s, err := Open(b.TempDir(), &host{}, slog.New(slog.DiscardHandler))
	require.NoError(b, err)
	defer s.Close(b.Context())
	for i := range 100 {
		path := filepath.Join(b.TempDir(), "journal")
		require.NoError(b, os.WriteFile(path, nil, 0o600))
		require.NoError(b, s.Follow(fmt.Sprint(i), path, &domain.InstanceSpec{}))
		w, err := journal.OpenWriter(path)
		require.NoError(b, err)
		running{Writer: w}.print("ready", 1)
		require.NoError(b, w.Close())
	}
	for b.Loop() {
		_, _ = s.ship(b.Context(), false)
	}
}
