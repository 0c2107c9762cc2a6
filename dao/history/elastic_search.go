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
	searchTimeout = 20 * time.Second
	// siftedPage is the least that is fetched at once when some of it will be thrown away.
	siftedPage = 1000
)

func (e *elastic) find(ctx context.Context, s search) ([]domain.Record, error) {
	found, err := e.gather(ctx, s)
	switch {
	case err == nil:
		return found, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, domain.Errorf(domain.Unavailable, "cannot search the history: %v. New records wait on the masters' disks until it takes them", err)
}

func (e *elastic) gather(ctx context.Context, s search) (found []domain.Record, err error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	query, unchecked := translate(s)
	order, size := "desc", s.query.Limit
	if s.query.OldestFirst {
		order = "asc"
	}
	if len(unchecked) > 0 {
		size = max(size, siftedPage)
	}
	request := object{"query": query, "size": size, "track_total_hits": false, "sort": []object{{fieldNanos: order}, {fieldID: order}}}
	for after := s.query.After; ; {
		if after != nil {
			request["search_after"] = []any{nanos(after.At), after.ID}
		}
		var reply struct {
			Hits *struct {
				Hits []struct {
					Source domain.Record `json:"_source"`
				}
			}
		}
		if err := e.query(ctx, e.patterns(s.kinds), request, &reply); err != nil {
			return nil, err
		}
		if reply.Hits == nil {
			return nil, e.client.errorf("gave an answer that is not Elasticsearch's; check the URL")
		}
		for _, hit := range reply.Hits.Hits {
			r := hit.Source
			after = &domain.Position{At: r.At, ID: r.ID}
			if !slices.ContainsFunc(unchecked, func(t term) bool { return !t.admits(words(r.Message)) }) {
				found = append(found, r)
			}
		}
		if len(found) >= s.query.Limit || len(reply.Hits.Hits) < size {
			return found[:min(len(found), s.query.Limit)], nil
		}
	}
}

func (e *elastic) query(ctx context.Context, indices []string, request object, reply any) error {
	return e.client.call(ctx, searchTimeout, esapi.SearchRequest{
		Index: indices, Body: body(request), IgnoreUnavailable: new(true), AllowPartialSearchResults: new(false),
	}, reply)
}

func (e *elastic) patterns(kinds []domain.RecordKind) []string {
	var patterns []string
	for _, kind := range kinds {
		patterns = append(patterns, e.prefix+"-"+string(kind)+"-*")
	}
	return patterns
}

// translate gives the server's query for a search, and the terms that its hits must still be checked for.
// Those are phrases that end in a prefix, for which the server would try only a few of the words that begin so.
func translate(s search) (query object, unchecked []term) {
	wanted := []object{{"range": object{fieldNanos: object{"gte": s.from, "lte": s.to}}}}
	unwanted := []object{}
	for field, values := range s.facets {
		wanted = append(wanted, object{"terms": object{field: values}})
	}
	phrase := func(words string) object { return object{"match_phrase": object{fieldWords: words}} }
	prefix := func(word string) object { return object{"prefix": object{fieldWords: word}} }
	for _, t := range s.terms {
		clause := phrase(t.words)
		if space := strings.LastIndexByte(t.words, ' '); t.prefix && space >= 0 {
			if unchecked = append(unchecked, t); !t.absent {
				wanted = append(wanted, phrase(t.words[:space]), prefix(t.words[space+1:]))
			}
			continue
		} else if t.prefix {
			clause = prefix(t.words)
		}
		if t.absent {
			unwanted = append(unwanted, clause)
		} else {
			wanted = append(wanted, clause)
		}
	}
	return object{"bool": object{"filter": wanted, "must_not": unwanted}}, unchecked
}
