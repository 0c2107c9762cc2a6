package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

// SearchHistory reads one page of records. For the next, set After to the position of the last.
func (c *Client) SearchHistory(ctx context.Context, query domain.Query) (api.Records, error) {
	return call[api.Records](ctx, c, &request{method: http.MethodGet, path: []string{"history"}, query: historyValues(query)})
}

// HistoryStores says how the history fares on each master.
func (c *Client) HistoryStores(ctx context.Context) ([]api.HistoryStore, error) {
	return get[[]api.HistoryStore](ctx, c, "history", "stores")
}

func historyValues(query domain.Query) url.Values {
	values := url.Values{}
	addValues(values, "kind", query.Kinds...)
	addValues(values, "level", query.Levels...)
	addValues(values, "type", query.Types...)
	addValues(values, "pool", query.PoolIDs...)
	addValues(values, "host", query.HostIDs...)
	addValues(values, "service", query.ServiceIDs...)
	addValues(values, "file", query.Files...)
	addValues(values, "text", query.Text)
	addValues(values, "path", query.Path)
	addValues(values, "actor", query.Actor)
	for name, at := range map[string]time.Time{"since": query.Since, "until": query.Until} {
		if !at.IsZero() {
			values.Set(name, at.UTC().Format(time.RFC3339Nano))
		}
	}
	if query.Index != nil {
		values.Set("index", strconv.Itoa(*query.Index))
	}
	if query.OldestFirst {
		values.Set("order", "oldest")
	}
	if query.After != nil {
		values.Set("after", query.After.String())
	}
	if query.Limit != 0 {
		values.Set("limit", strconv.Itoa(query.Limit))
	}
	return values
}

func addValues[T ~string](values url.Values, name string, items ...T) {
	for _, item := range items {
		if item != "" {
			values.Add(name, string(item))
		}
	}
}
