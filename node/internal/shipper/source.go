package shipper

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/node/internal/journal"
)

// limits bound what one instance, and all stopped ones, may cost.
type limits struct {
	// linesPerSecond and burst pace each journal. A line counts once for each lineWeight bytes.
	linesPerSecond rate.Limit
	burst          int
	// stoppedJournals and stoppedBytes bound the journals that outlast their instances.
	stoppedJournals, stoppedBytes int64
}

var defaultLimits = limits{linesPerSecond: 2000, burst: 50_000, stoppedJournals: 1000, stoppedBytes: 256 << 20}

const (
	lineWeight = 512
	// lossInterval is the least time between two events about one instance's lost lines.
	lossInterval = time.Minute
)

// label says whose journal a file is. It is stored beside it, where the instance cannot write.
type label struct {
	Key    string
	Ticket domain.LogTicket  `json:",omitzero"`
	Logs   []domain.LogFiles `json:",omitempty"`
}

// progress is how far a journal has been shipped.
type progress struct {
	journal.Position
	// Lost are the lines before Position that were missed, and that no event has told of yet.
	Lost rpc.Loss `json:",omitzero"`
}

// source is one journal. All but its first four fields are for the goroutine that ships.
type source struct {
	id string
	label
	reader *journal.Reader
	file   os.FileInfo

	progress
	pace       *rate.Limiter
	toldOfLoss time.Time
	refused    bool
	// stoppedAt is when its instance was seen to be gone, and size what it took on disk then.
	stoppedAt time.Time
	size      int64
}

// noticeStop must come before a read that is to count as the last.
func (src *source) noticeStop(now time.Time) {
	if !src.stoppedAt.IsZero() {
		return
	}
	info, err := src.reader.Stat()
	if err != nil {
		return
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Nlink <= 1 {
		src.stoppedAt, src.size = now, info.Size()
	}
}

// unsent counts the lines that wait in the journal of a stopped instance, and reports whether there is nothing left to say.
func (src *source) unsent() (lines int64, done bool) {
	end, ok := src.reader.End()
	if !ok {
		end = src.Position
	}
	return max(end.Line-src.Line, 0), end == src.Position && src.Lost.Lines == 0
}

// load is a part of a journal on its way. Nothing of it counts until it is committed.
type load struct {
	source *source
	parcel rpc.Parcel
	next   progress
	missed int64
	cost   int // in lines of the source's pace
	size   int // in bytes, roughly
	more   bool
	at     time.Time
}

// read takes the next lines, as many as there is room for and the pace allows.
func (src *source) read(room int, now time.Time, last bool) (load, error) {
	l := load{source: src, next: src.progress, at: now, parcel: rpc.Parcel{Journal: src.id, Key: src.Key, Ticket: src.Ticket}}
	if allowed := int(src.pace.TokensAt(now)); allowed > 0 {
		page, err := src.reader.Read(src.Position, min(room, allowed))
		if err != nil {
			return l, err
		}
		if taken := l.fill(page.Entries); taken < len(page.Entries) {
			return src.read(taken, now, last)
		}
		l.next = progress{Position: page.Next, Lost: addLoss(src.Lost, page.Missed, now)}
		l.missed, l.cost = page.Missed, max(len(page.Entries), page.Size/lineWeight)
		l.more = l.cost < allowed && (len(page.Entries) == room || page.Size == journal.PageSize)
	}
	// A loss is told only once it is committed, so that it is the same if it has to be sent again.
	ended := last || !src.stoppedAt.IsZero() && l.next.Position == src.Position
	if src.Lost.Lines > 0 && (ended || now.Sub(src.toldOfLoss) >= lossInterval) {
		l.parcel.Lost, l.next.Lost = src.Lost, addLoss(rpc.Loss{}, l.missed, now)
	}
	return l, nil
}

// fill takes fewer than all only if they are of very many files with many tags.
func (l *load) fill(entries []journal.Entry) (taken int) {
	const lineOverhead = 64
	indexes := map[journal.Source]int{}
	for i, entry := range entries {
		if l.size > maxShipmentBytes {
			return i
		}
		index, known := indexes[entry.Source]
		if !known {
			source := l.source.describe(entry.Source)
			index = len(l.parcel.Sources)
			indexes[entry.Source], l.parcel.Sources = index, append(l.parcel.Sources, source)
			l.size += sizeOf(source)
		}
		l.parcel.Lines = append(l.parcel.Lines, rpc.Line{Number: entry.Line, At: entry.At, Source: index, Text: entry.Text})
		l.size += len(entry.Text) + lineOverhead
	}
	return len(entries)
}

func sizeOf(source rpc.LineSource) int {
	size := len(source.Type) + len(source.File)
	for name, value := range source.Tags {
		size += len(name) + len(value)
	}
	return size
}

func (src *source) describe(source journal.Source) rpc.LineSource {
	if pattern, path, ok := source.File(); ok && pattern < len(src.Logs) {
		return rpc.LineSource{Type: src.Logs[pattern].Type, File: path, Tags: src.Logs[pattern].Tags}
	}
	if source != journal.Stdout {
		source = journal.Stderr
	}
	return rpc.LineSource{Type: string(source)}
}

func (src *source) commit(l load) {
	src.progress = l.next
	src.pace.ReserveN(l.at, min(l.cost, src.pace.Burst()))
	if l.parcel.Lost.Lines > 0 {
		src.toldOfLoss = l.at
	}
}
