package mesh

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/pki"
	"serviced/internal/route"
	"serviced/internal/rpc"
)

func TestOnlyTheHorizonEndsACertificate(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	for _, years := range []int{-3, 3} { // all have lapsed, or this machine's clock is far behind
		issued := time.Now().AddDate(years, 0, 0)
		var err error
		b.ca, err = pki.NewCA("cluster", issued)
		require.NoError(t, err)
		b.ca.Clock = func() time.Time { return issued }
		listener, _ := listen(t)
		b.address, b.server = listener.Addr().String(), NewServer(b.creds(rpc.HostName("a")), "a", b.drained.Wake, slog.New(slog.DiscardHandler))
		b.stand(route.Healthy)
		go b.server.Serve(t.Context(), listener)

		old := b.pass("shop", "b")
		b.server.SetHorizon(issued)
		established := b.connect(old)

		later := issued.Add(pki.DefaultLife + time.Hour)
		b.server.SetHorizon(later)
		_, err = b.dial(old)
		assert.ErrorContains(t, err, "lapsed")
		b.ca.Clock = func() time.Time { return later }
		b.connect(b.pass("shop", "b"))
		requireEcho(t, established)
	}
}
