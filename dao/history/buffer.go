package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/diskfile"
	"serviced/internal/format"
)

const (
	bufferFormat format.Version = 1
	// parcelRecords and loadBytes keep a request to a size that servers accept.
	parcelRecords = 500
	loadBytes     = 2 << 20
	// blockSize is what a small file really takes. Counting it also bounds the number of files.
	blockSize = 4096

	parcelPattern = "%020d %d %s"
	tallyName     = "dropped.json"
)

// parcel is one file of records of one kind. Its name says all but its size, so a restart reads no content.
type parcel struct {
	kind     domain.RecordKind
	sequence int64
	count    int64
	size     domain.Bytes
}

func (p parcel) name() string {
	return strings.ReplaceAll(fmt.Sprintf(parcelPattern, p.sequence, p.count, p.kind), " ", "-")
}

func parseParcelName(name string) (p parcel, ok bool) {
	_, err := fmt.Sscanf(strings.ReplaceAll(name, "-", " "), parcelPattern, &p.sequence, &p.count, &p.kind)
	return p, err == nil && slices.Contains(kinds(), p.kind) && p.name() == name
}

func roomFor(length int64) domain.Bytes {
	return domain.Bytes((length + blockSize - 1) / blockSize * blockSize)
}

type parcelContent struct{ Records []domain.Record }

type tally struct{ Dropped int64 }

// buffer holds records on disk until they are sent. Many may put, and one may take.
type buffer struct {
	dir      string
	limit    domain.Bytes
	troubles *troubles
	filled   await.Signal

	saving sync.Mutex // held while the tally is written

	mu       sync.Mutex                     // never held during I/O
	queues   map[domain.RecordKind][]parcel // oldest first
	sequence int64
	size     domain.Bytes
	dropped  int64
}

func openBuffer(dir string, limit domain.Bytes, troubles *troubles) (*buffer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	b := &buffer{dir: dir, limit: limit, troubles: troubles, filled: await.NewSignal(), queues: map[domain.RecordKind][]parcel{}}
	var saved tally
	if err := bufferFormat.ReadFile(filepath.Join(dir, tallyName), &saved); err != nil {
		troubles.log.Warn("the count of dropped records starts again from 0", "error", err)
	}
	b.dropped = saved.Dropped
	for _, entry := range entries {
		p, isParcel := parseParcelName(entry.Name())
		if info, err := entry.Info(); isParcel && err == nil {
			p.size = roomFor(info.Size())
			b.queues[p.kind] = append(b.queues[p.kind], p)
			b.sequence, b.size = max(b.sequence, p.sequence), b.size+p.size
		} else if strings.HasPrefix(entry.Name(), ".") { // a crash cut its writing short
			b.remove(entry.Name())
		}
	}
	b.trim()
	return b, nil
}

// put returns once the records are on disk, or have been dropped and counted.
func (b *buffer) put(kind domain.RecordKind, records []domain.Record) error {
	for chunk := range slices.Chunk(records, parcelRecords) {
		data := bufferFormat.Encode(parcelContent{Records: chunk})
		b.mu.Lock()
		b.sequence++
		p := parcel{kind: kind, sequence: b.sequence, count: int64(len(chunk)), size: roomFor(int64(len(data)))}
		b.mu.Unlock()
		err := diskfile.Write(filepath.Join(b.dir, p.name()), data, 0o600)
		if b.troubles.note("buffering", wrap(err, "cannot buffer records")); err != nil {
			return err
		}
		b.mu.Lock()
		b.queues[kind], b.size = append(b.queues[kind], p), b.size+p.size
		b.mu.Unlock()
		b.trim()
		b.filled.Wake()
	}
	return nil
}

// trim drops the oldest parcels of the least precious kind until the rest fit.
func (b *buffer) trim() {
	var victims []parcel
	b.mu.Lock()
	for _, kind := range slices.Backward(kinds()) {
		for queue := b.queues[kind]; b.size > b.limit && len(queue) > 0; queue = queue[1:] {
			victims = append(victims, queue[0])
			b.queues[kind], b.size = queue[1:], b.size-queue[0].size
		}
	}
	b.mu.Unlock()
	var count int64
	for _, p := range victims {
		b.remove(p.name())
		count += p.count
	}
	b.countDropped(count)
}

// next returns the parcels to send first, and their records. They stay in the buffer until released.
func (b *buffer) next() (load []parcel, records []domain.Record, err error) {
	for _, p := range b.front() {
		data, err := os.ReadFile(filepath.Join(b.dir, p.name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, nil, wrap(err, "cannot read buffered records")
		}
		var content parcelContent
		if err == nil {
			err = bufferFormat.Decode(data, &content)
		}
		switch {
		case err == nil:
			load, records = append(load, p), append(records, content.Records...)
		case json.Valid(data): // it is whole, and the release that wrote it can send it
			return nil, nil, wrap(err, "cannot read "+filepath.Join(b.dir, p.name()))
		case b.release(p): // else it has just been dropped
			b.troubles.log.Error("buffered records are unreadable, and dropped", "file", p.name(), "error", err)
			b.countDropped(p.count)
		}
	}
	return load, records, nil
}

func (b *buffer) front() (load []parcel) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var size domain.Bytes
	for _, kind := range kinds() {
		for _, p := range b.queues[kind] {
			if size += p.size; size > loadBytes && len(load) > 0 {
				return load
			}
			load = append(load, p)
		}
	}
	return load
}

// release removes a parcel, and reports whether the buffer still had it.
func (b *buffer) release(p parcel) bool {
	b.mu.Lock()
	queue := b.queues[p.kind]
	i := slices.Index(queue, p)
	if i >= 0 {
		copy(queue[1:], queue[:i]) // it is at the front or near it
		b.queues[p.kind], b.size = queue[1:], b.size-p.size
	}
	b.mu.Unlock()
	if i >= 0 {
		b.remove(p.name())
	}
	return i >= 0
}

// delivered releases parcels that were sent. One that was dropped while on its way was not lost after all.
func (b *buffer) delivered(load []parcel) {
	for _, p := range load {
		if !b.release(p) {
			b.countDropped(-p.count)
		}
	}
}

func (b *buffer) remove(name string) {
	err := os.Remove(filepath.Join(b.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	b.troubles.note("removing", wrap(err, "cannot remove buffered records"))
}

func (b *buffer) countDropped(count int64) {
	if count == 0 {
		return
	}
	b.saving.Lock()
	defer b.saving.Unlock()
	b.mu.Lock()
	b.dropped += count
	total := tally{Dropped: b.dropped}
	b.mu.Unlock()
	b.troubles.note("counting", wrap(bufferFormat.WriteFile(filepath.Join(b.dir, tallyName), total), "cannot save the count of dropped records"))
}

func (b *buffer) status() (size domain.Bytes, dropped int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.size, b.dropped
}
