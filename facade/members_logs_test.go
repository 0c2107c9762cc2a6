package facade_test

import (
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao/history"
	"serviced/domain"
	"serviced/facade"
	"serviced/internal/rpc"
	"serviced/scheduler/strategy"
)

// dock is a master with a history of its own, and a host that has been given the second instance of web.
type dock struct {
	*host
	archive *history.Archive
	parcel  rpc.Parcel
}

func newDock(t *testing.T) *dock {
	t.Parallel()
	m := newMaster(t)
	archive, err := history.Open(history.Config{Dir: t.TempDir(), ClusterID: m.cluster.ID, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = archive.Close() })
	m.Facade = facade.New(facade.Config{Store: m.store, Strategies: strategy.Builtin(), History: archive, ZooKeeper: []string{"zk:2181"}})
	m.deploy("prod", shop, false)
	h := m.addHost("alpha")
	a := h.place("web", 1)
	spec, err := m.Members.Spec(m.ctx, h.id, a.SpecRequest())
	require.NoError(t, err)
	return &dock{host: h, archive: archive, parcel: rpc.Parcel{
		Journal: "j1", Key: a.Key(), Ticket: spec.LogTicket,
		Sources: []rpc.LineSource{{Type: "stdout"}, {File: "/log/a", Tags: map[string]string{"shard": "1"}}},
	}}
}

func (d *dock) carrying(lines ...rpc.Line) rpc.Shipment {
	parcel := d.parcel
	parcel.Lines = lines
	return rpc.Shipment{SentAt: time.Now(), Parcels: []rpc.Parcel{parcel}}
}

func (d *dock) take(hostID string, shipment rpc.Shipment) (refused []string) {
	receipt, err := d.Members.TakeShipment(d.ctx, hostID, shipment)
	require.NoError(d.t, err)
	return receipt.Refused
}

func (d *dock) stored(kind domain.RecordKind) []domain.Record {
	records, err := d.archive.Search(d.ctx, domain.Query{Kinds: []domain.RecordKind{kind}, OldestFirst: true, Limit: 100})
	require.NoError(d.t, err)
	return records
}

func TestShippedLinesAreStoredOnceByWhicheverMasterAnswers(t *testing.T) {
	d := newDock(t)
	dead, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() {
		for conn, err := dead.Accept(); err == nil; conn, err = dead.Accept() {
			_ = conn.Close()
		}
	}()
	defer dead.Close()
	creds := d.credentials(d.id)
	masters := rpc.NewMasters(creds, []string{dead.Addr().String()})
	defer masters.Close()

	at := time.Now().UTC().Truncate(time.Second)
	shipment := d.carrying(rpc.Line{Number: 15, At: at, Text: "a\x00b"}, rpc.Line{Number: 16, At: at, Source: 1, Text: strings.Repeat("€", 30_000)})
	shipment.Parcels[0].Lost, shipment.Abandoned = rpc.Loss{Lines: 15, At: at}, rpc.Loss{Lines: 1, At: at.Add(time.Second)}
	d.refused(domain.Unavailable, "no master takes them")(masters.Ship(d.ctx, shipment))
	masters.SetAddresses([]string{dead.Addr().String(), d.serveCalls()})
	for range 2 {
		_, err := masters.Ship(d.ctx, shipment)
		require.NoError(t, err)
	}

	lines, events := d.stored(domain.RecordLog), d.stored(domain.RecordEvent)
	require.Len(t, lines, 2)
	assert.Equal(t, domain.Record{
		ID: lines[0].ID, At: at, Kind: domain.RecordLog, Type: "stdout", Message: "a\uFFFDb", PoolID: domain.DefaultPool, HostID: d.id, HostName: "alpha",
		AppID: d.master.id("shop"), ServiceID: d.master.id("web"), Path: "prod/shop/web", Index: new(1),
	}, lines[0])
	assert.Equal(t, []any{"file", "/log/a", map[string]string{"shard": "1"}}, []any{lines[1].Type, lines[1].File, lines[1].Fields})
	assert.Equal(t, strings.Repeat("€", domain.MaxRecordBytes/3), lines[1].Message)
	require.Len(t, events, 2)
	assert.Equal(t, domain.LevelWarning, events[0].Level)
	assert.Contains(t, events[0].Message, "lacks about 15 lines of prod/shop/web/1 on alpha")
	assert.Contains(t, events[1].Message, "host alpha gave up a line")
}

func TestAHostShipsOnlyForInstancesThatItWasGiven(t *testing.T) {
	d := newDock(t)
	line := func(number int64) rpc.Line { return rpc.Line{Number: number, At: time.Now(), Text: "text"} }
	assert.Equal(t, []string{"j1"}, d.take(d.addHost("beta").id, d.carrying(line(0))))
	d.refused(domain.NotFound, "no host")(d.Members.TakeShipment(d.ctx, "stranger", d.carrying(line(0))))

	ticketless := d.carrying(line(1))
	ticketless.Parcels[0].Ticket = domain.LogTicket{Path: "made/up"}
	assert.Empty(t, d.take(d.id, ticketless), "its assignment is enough")

	d.work.Assignments = nil
	d.write()
	d.ok(d.Services.Remove(d.ctx, d.master.id("shop")))
	d.sync()
	assert.Empty(t, d.take(d.id, d.carrying(line(2))), "the last lines come after the removal")
	assert.NotEmpty(t, d.take(d.id, ticketless))
	d.parcel.Ticket.Index = 0
	assert.NotEmpty(t, d.take(d.id, d.carrying(line(3))))

	stored := d.stored(domain.RecordLog)
	require.Len(t, stored, 2)
	assert.Equal(t, []string{"prod/shop/web", "prod/shop/web"}, []string{stored[0].Path, stored[1].Path})
}

func TestAShipmentIsCheckedAndItsClockCorrected(t *testing.T) {
	d := newDock(t)
	d.refused(domain.Invalid, "no source")(d.Members.TakeShipment(d.ctx, d.id, d.carrying(rpc.Line{Source: 2})))
	d.refused(domain.Invalid, "at most 2000 lines")(d.Members.TakeShipment(d.ctx, d.id, d.carrying(make([]rpc.Line, 2001)...)))

	epoch := time.Unix(86400, 0)
	shipment := d.carrying(rpc.Line{At: epoch.Add(-time.Hour)}, rpc.Line{Number: 1, At: epoch.AddDate(100, 0, 0)})
	shipment.SentAt = epoch
	d.take(d.id, shipment)
	stored := d.stored(domain.RecordLog)
	require.Len(t, stored, 2)
	assert.WithinDuration(t, time.Now().Add(-time.Hour), stored[0].At, 10*time.Minute)
	assert.WithinDuration(t, time.Now(), stored[1].At, 10*time.Minute)

	require.NoError(t, d.archive.Close())
	d.refused(domain.Unavailable, "add to the history")(d.Members.TakeShipment(d.ctx, d.id, d.carrying(rpc.Line{Number: 2})))
}
