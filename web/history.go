package web

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
)

func historyRoutes(f *facade.Facade) []route {
	return []route{
		{get, "/history", "history.search", viewer, "Search events, the audit record and instances' output", withQuery(historyQuery, f.History.Search,
			choiceParam("kind", "The audit record needs the role operator", domain.RecordEvent, domain.RecordAudit, domain.RecordLog).repeatable(),
			choiceParam("level", "Lines of logs have none", domain.LevelInfo, domain.LevelWarning, domain.LevelError).repeatable(),
			textParam("type", "Such as instance.exited, service.stop or stderr").repeatable(),
			textParam("pool", "A pool's ID").repeatable(),
			textParam("host", "A host's ID").repeatable(),
			textParam("service", "A service's ID, which leaves out those below it").repeatable(),
			textParam("file", "A log file, as the instance names it").repeatable(),
			textParam("text", `Words, "phrases" and prefix* that the message holds, and -words that it does not`),
			timeParam("since", "The first moment that matches"),
			timeParam("until", "The first moment that does not match"),
			textParam("path", "A service's path, with all below it"),
			numberParam("index", "An instance's number"),
			textParam("actor", "Who made a change"),
			choiceParam("order", "Which comes first; the newest by default", "newest", "oldest"),
			textParam("after", "The Next of the page before"),
			numberParam("limit", fmt.Sprintf("The most records on the page: %d by default, and at most %d", api.DefaultPageRecords, api.MaxPageRecords)),
		)},
		{get, "/history/stores", "history.stores", viewer | clusterWide, "Say how the history fares on each master", plain(f.History.Stores)},
	}
}

func historyQuery(r *request) (domain.Query, error) {
	query := domain.Query{
		Kinds: allOf[domain.RecordKind](r, "kind"), Levels: allOf[domain.Level](r, "level"), Types: allOf[string](r, "type"),
		PoolIDs: allOf[string](r, "pool"), HostIDs: allOf[string](r, "host"), ServiceIDs: allOf[string](r, "service"), Files: allOf[string](r, "file"),
		Text: r.query.Get("text"), Path: r.query.Get("path"), Actor: r.query.Get("actor"), OldestFirst: r.query.Get("order") == "oldest",
	}
	const aTime = "a time such as 2026-01-31T09:30:00Z"
	moment := func(text string) (time.Time, error) { return time.Parse(time.RFC3339, text) }
	err := errors.Join(
		readParam(r, "since", aTime, &query.Since, moment),
		readParam(r, "until", aTime, &query.Until, moment),
		readParam(r, "limit", fmt.Sprintf("from 1 to %d", api.MaxPageRecords), &query.Limit, func(text string) (int, error) {
			return numberFrom(1, text)
		}),
		readParam(r, "index", "a whole number of 0 or more", &query.Index, func(text string) (*int, error) {
			index, err := numberFrom(0, text)
			return &index, err
		}),
		readParam(r, "after", "the Next of an earlier page", &query.After, func(text string) (*domain.Position, error) {
			position, err := domain.ParsePosition(text)
			return &position, err
		}),
	)
	return query, err
}

// allOf is every value of a repeatable parameter. Empty ones, as a form's blank fields send, do not count.
func allOf[T ~string](r *request, name string) (values []T) {
	for _, value := range r.query[name] {
		if value != "" {
			values = append(values, T(value))
		}
	}
	return values
}

// readParam leaves target as it is if the parameter is absent or empty.
func readParam[T any](r *request, name, wanted string, target *T, parse func(string) (T, error)) (err error) {
	text := r.query.Get(name)
	if text == "" {
		return nil
	}
	if *target, err = parse(text); err != nil {
		return domain.Errorf(domain.Invalid, "%s must be %s, not %q", name, wanted, text)
	}
	return nil
}

func numberFrom(least int, text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err == nil && n < least {
		err = strconv.ErrRange
	}
	return n, err
}
