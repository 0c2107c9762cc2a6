package history

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"serviced/domain"
)

const (
	thinningTimeout = 10 * time.Minute
	// headroom is the part of an index that thinning removes beyond need, so that it is not due again at once.
	headroom = 0.1
)

// index is one day's records of one kind.
type index struct {
	name    string
	kind    domain.RecordKind
	day     time.Time
	size    domain.Bytes
	records float64
}

// cut is the oldest share of an index that has to go. 1 is all of it.
type cut struct {
	index
	share float64
}

// planCuts says what to remove from indices that are in order of their days, and how much room the rest takes.
func planCuts(indices []index, cutoff time.Time, maxSize domain.Bytes) (cuts []cut, left domain.Bytes) {
	used := usage{}
	for _, x := range indices {
		used[x.kind] += x.size
	}
	for _, kind := range kinds() {
		for _, x := range indices {
			excess := used[kind] - used.allowance(kind, maxSize)
			switch {
			case x.kind != kind:
			case !x.day.Add(day).After(cutoff):
				cuts, used[kind] = append(cuts, cut{x, 1}), used[kind]-x.size
			case excess > 0 && x.size > 0:
				share := min(1, float64(excess)/float64(x.size)+headroom)
				cuts, used[kind] = append(cuts, cut{x, share}), used[kind]-domain.Bytes(share*float64(x.size))
			}
		}
	}
	return cuts, used.total()
}

// prune applies the limits, and notes what is left. Every master does so.
func (e *elastic) prune(ctx context.Context) error {
	indices, err := e.indices(ctx)
	if err != nil {
		return err
	}
	cuts, size := planCuts(indices, e.cfg.cutoff(), e.cfg.MaxSize)
	for _, c := range cuts {
		if c.share < 1 {
			err = e.thin(ctx, c)
		} else {
			err = e.client.call(ctx, requestTimeout, esapi.IndicesDeleteRequest{Index: []string{c.name}, IgnoreUnavailable: new(true)}, nil)
		}
		if err != nil {
			return err
		}
	}
	first, err := e.gather(ctx, search{query: domain.Query{OldestFirst: true, Limit: 1}, kinds: kinds(), to: lastNano})
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.size, e.oldest = size, (time.Time{}); len(first) > 0 {
		e.oldest = first[0].At
	}
	return nil
}

// indices lists the cluster's indices by day. A size is that of the live records in one copy. The server's own
// figure includes files that it is about to delete, and acting on that would remove too much.
func (e *elastic) indices(ctx context.Context) ([]index, error) {
	var reply struct {
		Indices map[string]struct {
			Shards map[string][]struct {
				Routing  struct{ Primary bool }
				Segments map[string]struct {
					Live    float64 `json:"num_docs"`
					Deleted float64 `json:"deleted_docs"`
					Bytes   float64 `json:"size_in_bytes"`
					Search  bool
				}
			}
		}
	}
	if err := e.client.call(ctx, requestTimeout, esapi.IndicesSegmentsRequest{Index: e.patterns(kinds())}, &reply); err != nil {
		return nil, err
	}
	var indices []index
	for name, content := range reply.Indices {
		kind, date, _ := strings.Cut(strings.TrimPrefix(name, e.prefix+"-"), "-")
		day, err := time.Parse(dayLayout, date)
		if err != nil { // someone else made it
			continue
		}
		x := index{name: name, kind: domain.RecordKind(kind), day: day}
		for _, copies := range content.Shards {
			for _, shard := range copies {
				for _, s := range shard.Segments {
					if shard.Routing.Primary && s.Search && s.Live > 0 {
						x.size += domain.Bytes(s.Bytes * s.Live / (s.Live + s.Deleted))
						x.records += s.Live
					}
				}
			}
		}
		indices = append(indices, x)
	}
	slices.SortFunc(indices, func(a, b index) int { return a.day.Compare(b.day) })
	return indices, nil
}

// thin deletes the oldest records of an index, and has the server rewrite the files that held them.
// It goes by how many are to stay, so that a cut which another master has just made is not made twice.
func (e *elastic) thin(ctx context.Context, c cut) error {
	var reply struct {
		Hits         struct{ Total struct{ Value float64 } }
		Aggregations struct {
			Times struct{ Values []struct{ Value float64 } }
		}
	}
	percents := make([]int, 100)
	for i := range percents {
		percents[i] = i
	}
	names := []string{c.name}
	times := object{"percentiles": object{"field": fieldNanos, "percents": percents, "keyed": false}}
	if err := e.query(ctx, names, object{"size": 0, "track_total_hits": true, "aggs": object{"times": times}}, &reply); err != nil {
		return err
	}
	percentiles, staying := reply.Aggregations.Times.Values, c.records*(1-c.share)
	going := int(100 * (1 - staying/max(1, reply.Hits.Total.Value)))
	if going <= 0 || going >= len(percentiles) {
		return nil
	}
	// The microsecond makes up for the precision of a float.
	older := object{"range": object{fieldNanos: object{"lte": int64(percentiles[going].Value) + int64(time.Microsecond)}}}
	err := e.client.call(ctx, thinningTimeout, esapi.DeleteByQueryRequest{
		Index: names, Body: body(object{"query": older}), Conflicts: "proceed", Refresh: new(true), IgnoreUnavailable: new(true),
	}, nil)
	if err != nil {
		return err
	}
	return e.client.call(ctx, thinningTimeout, esapi.IndicesForcemergeRequest{Index: names, OnlyExpungeDeletes: new(true), IgnoreUnavailable: new(true)}, nil)
}
