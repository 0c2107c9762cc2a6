package history

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"serviced/domain"
)

const (
	dayLayout = "2006.01.02"

	fieldID    = "ID"
	fieldNanos = "Nanos"
	fieldWords = "Words"
)

// document is a record with what it is found by. The server indexes those fields, and does not store them.
type document struct {
	domain.Record
	Nanos  int64
	Words  string
	Within []string `json:",omitempty"`
}

func (e *elastic) indexOf(r domain.Record) string {
	return e.prefix + "-" + string(r.Kind) + "-" + r.At.UTC().Format(dayLayout)
}

// putTemplate tells the server how to make the indices. It changes nothing if that is known.
func (e *elastic) putTemplate(ctx context.Context) error {
	properties := object{
		"At": object{"type": "date_nanos"}, fieldNanos: object{"type": "long"}, fieldID: object{"type": "keyword"},
		fieldWords: object{"type": "text", "analyzer": "whitespace", "norms": false},
	}
	for field := range facetsOf(domain.Record{}) {
		properties[field] = object{"type": "keyword", "ignore_above": maxValueBytes}
	}
	var reply struct{ Acknowledged bool }
	return e.client.call(ctx, requestTimeout, esapi.IndicesPutIndexTemplateRequest{Name: e.prefix, Body: body(object{
		"index_patterns": []string{e.prefix + "-*"},
		"priority":       500, // above any that the server has for all indices
		"template": object{
			"settings": object{"number_of_shards": 1, "auto_expand_replicas": "0-1", "codec": "best_compression"},
			"mappings": object{"dynamic": false, "properties": properties, "_source": object{"excludes": []string{fieldNanos, fieldWords, fieldWithin}}},
		},
	})}, &reply)
}

// sendNext sends the front of the buffer, which stays there unless all of it has been dealt with.
func (e *elastic) sendNext(ctx context.Context) error {
	load, records, err := e.buffer.next()
	if err != nil {
		return err
	}
	cutoff := e.cfg.cutoff()
	records = slices.DeleteFunc(records, func(r domain.Record) bool { return r.At.Before(cutoff) })
	if len(records) > 0 {
		if err := e.send(ctx, records); err != nil {
			return err
		}
	}
	e.buffer.delivered(load)
	return nil
}

func (e *elastic) send(ctx context.Context, records []domain.Record) error {
	var lines bytes.Buffer
	out := json.NewEncoder(&lines)
	for _, r := range records {
		at := r.At.UnixNano()
		for _, line := range []any{
			object{"create": object{"_index": e.indexOf(r), "_id": strconv.FormatInt(at, 36) + "-" + r.ID}},
			document{Record: r, Nanos: at, Words: words(r.Message), Within: lineage(r.Path)},
		} {
			if err := out.Encode(line); err != nil {
				return err
			}
		}
	}
	var reply struct {
		Items []struct {
			Create struct {
				Status int
				Error  refusal
			}
		}
	}
	request := esapi.BulkRequest{Body: &lines, FilterPath: []string{"items.*.status", "items.*.error"}}
	if err := e.client.call(ctx, requestTimeout, request, &reply); err != nil {
		return err
	}
	if len(reply.Items) != len(records) {
		return e.client.errorf("answered for %d of %d records", len(reply.Items), len(records))
	}
	var unfit []*refusal
	for _, item := range reply.Items {
		switch outcome := item.Create; {
		case outcome.Status == http.StatusCreated, outcome.Status == http.StatusConflict:
		case outcome.Error.Type == "mapper_parsing_exception", outcome.Error.Type == "document_parsing_exception":
			unfit = append(unfit, &outcome.Error) // it would hold up all the others for ever
		default:
			return e.client.errorf("takes no records for now: %s", &outcome.Error)
		}
	}
	if len(unfit) > 0 {
		e.cfg.Log.Error("records that do not fit their index are dropped", "count", len(unfit), "error", unfit[0].String())
		e.buffer.countDropped(int64(len(unfit)))
	}
	return nil
}
