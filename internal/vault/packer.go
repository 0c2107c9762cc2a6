package vault

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"
)

const (
	// packBytes is the size at which a pack is closed, its table included.
	packBytes = 8 << 20
	// packBuffers is how many packs are held at once: one that is being filled, and others on their way.
	packBuffers = 3
)

// packer gathers blobs into packs, uploads those in the background, and indexes them once they are durable.
type packer struct {
	repo *Repo
	ctx  context.Context
	fail context.CancelCauseFunc

	// filling guards the open pack, and is held while waiting for a free buffer.
	filling sync.Mutex
	open    *openPack
	free    chan []byte
	uploads sync.WaitGroup

	mu sync.Mutex
	// claimed are the blobs that have been or will be added, and are not in written.
	claimed   map[ID]struct{}
	unindexed []entry
	written   contents // the parts of the next index
	added     int64
}

type openPack struct {
	pack    *pack
	data    []byte
	entries []entry
}

// newPacker makes a packer that reports a failure by ending ctx with fail.
func newPacker(ctx context.Context, fail context.CancelCauseFunc, r *Repo) *packer {
	p := &packer{repo: r, ctx: ctx, fail: fail, free: make(chan []byte, packBuffers), claimed: map[ID]struct{}{}}
	for range packBuffers {
		p.free <- nil
	}
	return p
}

// claim reports whether the caller is the first to bring a blob, and so must add it.
func (p *packer) claim(id ID) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, ok := p.claimed[id]; ok || hasDependable(p.written.tables, id) {
		return false
	}
	p.claimed[id] = struct{}{}
	return true
}

// add has appendTo append a blob's stored form to the open pack.
func (p *packer) add(id ID, appendTo func(pack []byte) []byte) {
	p.filling.Lock()
	defer p.filling.Unlock()
	if p.ctx.Err() != nil {
		return
	}
	if p.open == nil {
		buffer := <-p.free
		if buffer == nil {
			buffer = make([]byte, 0, packBytes+maxChunk+blobSlack)
		}
		p.open = &openPack{pack: &pack{name: randomName(packsDir)}, data: p.repo.codec.appendHeader(buffer[:0])}
	}
	o := p.open
	start := len(o.data)
	o.data = appendTo(o.data)
	o.entries = append(o.entries, entry{id: id, pack: o.pack, offset: uint32(start), length: uint32(len(o.data) - start)})
	if len(o.data)+len(o.entries)*entrySize >= packBytes || len(o.entries) >= partEntries {
		p.send()
	}
}

// send starts to upload the open pack. The caller holds filling.
func (p *packer) send() {
	o := p.open
	p.open = nil
	p.uploads.Go(func() {
		defer func() { p.free <- o.data }()
		start := len(o.data)
		o.data = p.repo.codec.appendRecord(o.data, o.pack.name, appendEntries(nil, o.entries))
		o.data = binary.BigEndian.AppendUint32(o.data, uint32(len(o.data)-start))
		o.pack.size = int64(len(o.data))
		if err := p.repo.backend.Put(p.ctx, o.pack.name, o.data); err != nil {
			p.fail(fmt.Errorf("store a pack: %w", err))
			return
		}
		p.list(o.entries, o.pack.size)
	})
}

// list enters blobs that are durable in the next index, and writes a part of that if it has grown large.
func (p *packer) list(entries []entry, added int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unindexed, p.added = append(p.unindexed, entries...), p.added+added
	if len(p.unindexed) >= partEntries {
		p.written.parts = append(p.written.parts, p.index(nil))
	}
}

// index writes an index object. The caller holds mu.
func (p *packer) index(parts []string) string {
	name, size, err := p.repo.putIndex(p.ctx, parts, p.unindexed)
	if err != nil {
		p.fail(err)
	}
	for _, e := range p.unindexed {
		delete(p.claimed, e.id)
	}
	p.written.tables = append(p.written.tables, newTable(p.unindexed))
	p.unindexed, p.added = nil, p.added+size
	return name
}

// drain uploads the open pack, and waits for all.
func (p *packer) drain() error {
	p.filling.Lock()
	defer p.filling.Unlock()
	if p.open != nil {
		p.send()
	}
	p.uploads.Wait()
	return context.Cause(p.ctx)
}

// flush writes one index of all that was added since the last flush, if anything was. Nothing may be added meanwhile.
func (p *packer) flush() (written contents, added int64, err error) {
	if err := p.drain(); err != nil {
		return contents{}, 0, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.unindexed) > 0 || len(p.written.parts) > 0 {
		p.written.indexes = []string{p.index(p.written.parts)}
	}
	if err := context.Cause(p.ctx); err != nil {
		return contents{}, 0, err
	}
	written, added = p.written, p.added
	p.written, p.added = contents{}, 0
	return written, added, nil
}
