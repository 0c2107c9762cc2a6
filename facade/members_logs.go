package facade

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/clip"
	"serviced/internal/rpc"
)

const (
	// clockTolerance is how far a host's clock may be from a master's before its times are corrected.
	clockTolerance = 5 * time.Minute
	// oldestLine is the greatest age that is believed of a line.
	oldestLine      = 365 * 24 * time.Hour
	maxLogFileBytes = 1 << 10
	eventLinesLost  = "log.lost"
)

// logTicket lets the host that runs a spec send its lines.
func (s state) logTicket(hostID string, spec *domain.InstanceSpec) domain.LogTicket {
	ticket := domain.LogTicket{AppID: spec.AppID, ServiceID: spec.ServiceID, Path: spec.Path, Index: spec.Index}
	ticket.Proof = s.proofOf(hostID, ticket)
	return ticket
}

func (s state) proofOf(hostID string, t domain.LogTicket) string {
	return s.store.Cluster().Key.Name(fmt.Appendf(nil, "log ticket %q %q %q %q %d", hostID, t.AppID, t.ServiceID, t.Path, t.Index))
}

// TakeShipment adds a host's lines to the history, and returns once they are on this master's disk.
// It works from the cache, so that lines keep coming while the coordinator is away.
func (m Members) TakeShipment(ctx context.Context, hostID string, shipment rpc.Shipment) (*rpc.Receipt, error) {
	if err := checkShipment(shipment); err != nil {
		return nil, err
	}
	records, refused := m.unpack(hostID, shipment)
	if len(refused) > 0 || m.store.Host(hostID) == nil {
		// This master may be behind the one that admitted the host, or placed the instance.
		if err := m.sync(ctx); err != nil {
			return nil, err
		}
		if m.store.Host(hostID) == nil {
			return nil, domain.Errorf(domain.NotFound, "the cluster has no host %s", hostID)
		}
		records, refused = m.unpack(hostID, shipment)
	}
	if m.archive != nil && len(records) > 0 {
		if err := m.archive.Append(ctx, records); err != nil {
			return nil, domain.Errorf(domain.Unavailable, "add to the history: %v", err)
		}
	}
	return &rpc.Receipt{Refused: refused}, nil
}

func checkShipment(shipment rpc.Shipment) error {
	lines := 0
	for _, parcel := range shipment.Parcels {
		lines += len(parcel.Lines)
		if slices.ContainsFunc(parcel.Lines, func(l rpc.Line) bool { return l.Number < 0 || l.Source < 0 || l.Source >= len(parcel.Sources) }) {
			return domain.Errorf(domain.Invalid, "a line of %.200q has no number or no source", parcel.Key)
		}
		if slices.ContainsFunc(parcel.Sources, func(s rpc.LineSource) bool { return len(s.Tags) > domain.MaxLogTags }) {
			return domain.Errorf(domain.Invalid, "a log file of %.200q has over %d tags", parcel.Key, domain.MaxLogTags)
		}
	}
	if lines > rpc.MaxShippedLines || len(shipment.Parcels) > rpc.MaxParcels {
		return domain.Errorf(domain.Invalid, "a shipment holds at most %d lines of %d instances, not %d of %d",
			rpc.MaxShippedLines, rpc.MaxParcels, lines, len(shipment.Parcels))
	}
	return nil
}

// unpack makes records of a shipment, and names the journals that the host has no right to.
func (m Members) unpack(hostID string, shipment rpc.Shipment) (records []domain.Record, refused []string) {
	host := m.store.Host(hostID)
	if host == nil {
		return nil, nil
	}
	clock := newHostClock(shipment.SentAt, now())
	onHost := domain.Record{PoolID: host.PoolID, HostID: host.ID, HostName: host.Report.Name}
	if loss := shipment.Abandoned; loss.Lines > 0 {
		records = append(records, lossEvent(onHost, "", loss, clock, fmt.Sprintf(
			"host %s gave up %s of stopped instances, which no master had taken in time; see `serviced log status`", onHost.HostName, lineCount(loss))))
	}
	for _, parcel := range shipment.Parcels {
		ticket, ok := m.senderOf(host, parcel)
		if !ok {
			refused = append(refused, parcel.Journal)
			continue
		}
		base := onHost
		base.AppID, base.ServiceID, base.Path, base.Index = ticket.AppID, ticket.ServiceID, ticket.Path, &ticket.Index
		if app := m.store.AppOf(ticket.ServiceID); app != nil {
			base.Path = app.Tree.Path(ticket.ServiceID) // it may have been renamed
		} else if job := m.store.Job(ticket.ServiceID); job != nil {
			base.Path = job.Path
		}
		records = appendParcel(records, base, parcel, clock)
	}
	return records, refused
}

// senderOf says which instance a parcel is from, if the host has a ticket for it or is assigned it now.
func (m Members) senderOf(host *dao.Host, parcel rpc.Parcel) (domain.LogTicket, bool) {
	if subtle.ConstantTimeCompare([]byte(parcel.Ticket.Proof), []byte(m.proofOf(host.ID, parcel.Ticket))) == 1 {
		return parcel.Ticket, true
	}
	for _, a := range assignments(host) {
		if a.Key() == parcel.Key {
			return domain.LogTicket{AppID: a.App, ServiceID: a.Service, Index: a.Index}, true
		}
	}
	return domain.LogTicket{}, false
}

func appendParcel(records []domain.Record, base domain.Record, parcel rpc.Parcel, clock hostClock) []domain.Record {
	if loss := parcel.Lost; loss.Lines > 0 {
		records = append(records, lossEvent(base, parcel.Journal, loss, clock, fmt.Sprintf(
			"the history lacks %s of %s/%d on %s, which wrote faster than its lines were collected; make it log less, or see `serviced log status`",
			lineCount(loss), base.Path, *base.Index, base.HostName)))
	}
	models := make([]domain.Record, len(parcel.Sources))
	for i, source := range parcel.Sources {
		models[i] = lineModel(base, source)
	}
	prefix := idPrefix(base.HostID, parcel.Journal)
	for _, line := range parcel.Lines {
		record := models[line.Source]
		// Lines of one moment sort by number. The time tells apart those that were given one number, before and after a power cut.
		record.ID = fmt.Sprintf("%s%010x%04x", prefix, line.Number, line.At.Nanosecond()&0xffff)
		record.At, record.Message = clock.correct(line.At), storable(line.Text, domain.MaxRecordBytes)
		records = append(records, record)
	}
	return records
}

// lineModel is what all the records of a source share.
func lineModel(record domain.Record, source rpc.LineSource) domain.Record {
	record.Kind = domain.RecordLog
	record.Type, record.File = storable(cmp.Or(source.Type, "file"), domain.MaxLogLabelSize), storable(source.File, maxLogFileBytes)
	if len(source.Tags) > 0 {
		record.Fields = make(map[string]string, len(source.Tags))
	}
	for name, value := range source.Tags {
		record.Fields[storable(name, domain.MaxLogLabelSize)] = storable(value, domain.MaxLogLabelSize)
	}
	return record
}

func lossEvent(record domain.Record, journal string, loss rpc.Loss, clock hostClock, message string) domain.Record {
	record.ID = fmt.Sprintf("%s-%x", idPrefix(record.HostID, journal), uint64(loss.At.UnixNano()))
	record.At, record.Kind, record.Level, record.Type = clock.correct(loss.At), domain.RecordEvent, domain.LevelWarning, eventLinesLost
	record.Message, record.Fields = message, map[string]string{"lines": strconv.FormatInt(loss.Lines, 10)}
	return record
}

func lineCount(loss rpc.Loss) string {
	if loss.Lines == 1 {
		return "a line"
	}
	return fmt.Sprintf("about %d lines", loss.Lines)
}

// idPrefix is made here, so that no host can choose an ID that another's record has.
func idPrefix(hostID, journal string) string {
	sum := sha256.Sum256([]byte(hostID + "/" + journal))
	return fmt.Sprintf("%x", sum[:8])
}

// storable is text with no NUL and no broken character, of at most size bytes.
func storable(text string, size int) string {
	text = strings.ReplaceAll(text, "\x00", "\uFFFD")
	return clip.Bytes(text, size)
}

// hostClock turns a host's times into a master's. It works in whole minutes, so that a line which is sent again keeps its time.
type hostClock struct {
	now    time.Time
	behind time.Duration
}

func newHostClock(hostNow, now time.Time) hostClock {
	clock := hostClock{now: now}
	if behind := now.Sub(hostNow); behind.Abs() > clockTolerance {
		clock.behind = behind.Round(time.Minute)
	}
	return clock
}

// correct gives the present minute for a time that cannot be right, which retention would keep for ever or not at all.
func (c hostClock) correct(at time.Time) time.Time {
	at = at.Add(c.behind).UTC()
	if age := c.now.Sub(at); age < -clockTolerance || age > oldestLine {
		return c.now.Truncate(time.Minute)
	}
	return at
}
