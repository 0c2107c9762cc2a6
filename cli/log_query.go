package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

const (
	allRecords = -1
	lineTime   = "2006-01-02T15:04:05.000Z07:00"
)

// recordFlags are those of every command that lists records.
func recordFlags(noun string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "since", Usage: "start at this `TIME`: an age such as 90m or 2d, a date, or a date and time"},
		&cli.StringFlag{Name: "until", Usage: "end before this `TIME`"},
		&cli.StringSliceFlag{Name: "host", Usage: "only what concerns this `HOST`; may be repeated"},
		&cli.StringSliceFlag{Name: "pool", Usage: "only what concerns this `POOL`; may be repeated"},
		&cli.StringFlag{Name: "tail", Aliases: []string{"n"}, Value: "100", DefaultText: "100", Usage: "print the last `N` " + noun + ", or all"},
		jsonFlag(),
	}
}

// recordQuery reads recordFlags, and narrows the query to a service if one is named.
func (s *session) recordQuery(service string, named bool) (query domain.Query, tail int, err error) {
	var faults []error
	now := time.Now()
	moment := func(text string) (time.Time, error) { return parseMoment(text, now) }
	if since := optional(s, "since", moment, &faults); since != nil {
		query.Since = *since
	}
	if until := optional(s, "until", moment, &faults); until != nil {
		query.Until = *until
	}
	tail, err = s.tail()
	if err := errors.Join(append(faults, err)...); err != nil {
		return query, 0, err
	}
	if named {
		match, err := s.findRecorded(service)
		if err != nil {
			return query, 0, err
		}
		query.Path, query.Index = match.Path, match.Index
	}
	if query.HostIDs, err = findEach(s.StringSlice("host"), s.findRecordedHost); err != nil {
		return query, 0, err
	}
	query.PoolIDs, err = findEach(s.StringSlice("pool"), s.findRecordedPool)
	return query, tail, err
}

// tail reads --tail, which may be allRecords.
func (s *session) tail() (int, error) {
	if s.String("tail") == "all" {
		return allRecords, nil
	}
	tail, err := parseCount(s.String("tail"))
	if err != nil {
		return 0, usageErrorf("--tail: %w", err)
	}
	return tail, nil
}

// parseMoment reads an age, or a time, which is local unless it names its zone.
func parseMoment(text string, now time.Time) (time.Time, error) {
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	if digits, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseUint(digits, 10, 16); err == nil {
			return now.AddDate(0, 0, -int(days)), nil
		}
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04", "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is neither an age, such as 90m or 2d, nor a time, such as 2026-01-31 or 2026-01-31T09:30", text)
}

func findEach[T any](names []string, find func(string) (T, error)) ([]T, error) {
	found := make([]T, len(names))
	for i, name := range names {
		var err error
		if found[i], err = find(name); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// findRecorded is findTarget, but a path that the history knows wins over a part of a live service's name. Such a match has no ID.
func (s *session) findRecorded(name string) (api.Match, error) {
	path := strings.Trim(name, "/")
	if !strings.Contains(path, "/") {
		return s.findTarget(name)
	}
	candidates := []api.Match{{Path: path}}
	slash := strings.LastIndex(path, "/")
	if index, err := parseCount(path[slash+1:]); err == nil && strings.Contains(path[:slash], "/") {
		candidates = append(candidates, api.Match{Path: path[:slash], Index: &index})
	}
	for _, candidate := range candidates {
		if known, err := s.recorded(domain.Query{Path: candidate.Path}); known || err != nil {
			return candidate, err
		}
	}
	return s.findTarget(name)
}

// findRecordedHost also takes the ID of a host that was removed.
func (s *session) findRecordedHost(name string) (string, error) {
	if name == "" {
		return "", usageErrorf("--host is empty")
	}
	host, err := s.cluster.Host(s.ctx, name)
	return cmp.Or(host.ID, name), s.unlessRecorded(err, domain.Query{HostIDs: []string{name}})
}

func (s *session) findRecordedPool(id string) (string, error) {
	if id == "" {
		return "", usageErrorf("--pool is empty")
	}
	_, err := s.cluster.Pool(s.ctx, id)
	return id, s.unlessRecorded(err, domain.Query{PoolIDs: []string{id}})
}

// unlessRecorded forgives a thing for not being found if the history knows it.
func (s *session) unlessRecorded(err error, query domain.Query) error {
	if domain.KindOf(err) != domain.NotFound {
		return err
	}
	if known, searchErr := s.recorded(query); known || searchErr != nil {
		return searchErr
	}
	return err
}

func (s *session) recorded(query domain.Query) (bool, error) {
	query.Limit = 1
	page, err := s.cluster.SearchHistory(s.ctx, query)
	return len(page.Records) > 0, err
}

// eachPage reads all that matches, or stops once it has enough records.
func (s *session) eachPage(query domain.Query, enough int, each func(api.Records) error) error {
	for count := 0; enough == allRecords || count < enough; {
		if query.Limit = api.MaxPageRecords; enough != allRecords {
			query.Limit = min(query.Limit, enough-count)
		}
		page, err := s.cluster.SearchHistory(s.ctx, query)
		if err != nil {
			return err
		}
		s.warn(page.Warnings...)
		if err := each(page); err != nil || page.Next == "" {
			return err
		}
		next, err := domain.ParsePosition(page.Next)
		if err != nil {
			return err
		}
		query.After, count = &next, count+len(page.Records)
	}
	return nil
}

// printRecords prints the last tail records, oldest first. It says how many those were, and gives the newest that it left out.
func (s *session) printRecords(query domain.Query, tail int, show func(domain.Record) error) (count int, leftOut *domain.Record, err error) {
	printAll := func(page api.Records) error {
		count += len(page.Records)
		return printEach(page.Records, show)
	}
	if tail == allRecords {
		query.OldestFirst = true
		err = s.eachPage(query, allRecords, printAll)
		return count, nil, err
	}
	var last []domain.Record
	if err := s.eachPage(query, max(tail, tail+1), func(page api.Records) error { // the sum may overflow
		last = append(last, page.Records...)
		return nil
	}); err != nil {
		return 0, nil, err
	}
	if len(last) > tail {
		last, leftOut = last[:tail], &last[tail]
	}
	slices.Reverse(last)
	err = printAll(api.Records{Records: last})
	return count, leftOut, err
}

func printEach(records []domain.Record, show func(domain.Record) error) error {
	for _, record := range records {
		if err := show(record); err != nil {
			return err
		}
	}
	return nil
}

// listRecords is printRecords, with a word on what is not there.
func (s *session) listRecords(query domain.Query, tail int, noun string) error {
	count, leftOut, err := s.printRecords(query, tail, s.printRecord)
	switch {
	case err != nil:
	case leftOut != nil && !s.IsSet("tail"):
		s.notef("These are the last %d %s. For more, give -n N or -n all.", count, noun)
	case leftOut == nil && count == 0:
		s.notef("no %s found", noun)
	}
	return err
}

// printRecord prints one line, of text or of JSON.
func (s *session) printRecord(record domain.Record) error {
	if !s.Bool("json") {
		s.linef("%s", strings.ReplaceAll(recordLine(record, time.Local), "\t", "    "))
		return s.writeErr
	}
	text, err := formatJSON(record)
	if err != nil {
		return err
	}
	var line bytes.Buffer
	if err := json.Compact(&line, []byte(text)); err != nil {
		return err
	}
	s.write(line.String() + "\n")
	return s.writeErr
}

func recordLine(r domain.Record, zone *time.Location) string {
	switch at := r.At.In(zone); r.Kind {
	case domain.RecordLog:
		return fmt.Sprintf("%s %s %s | %s", at.Format(lineTime), instanceOf(r), sourceOf(r), r.Message)
	case domain.RecordAudit:
		return fmt.Sprintf("%s  %-7s  %-18s  %s: %s", at.Format(time.RFC3339), r.Level, r.Type, cmp.Or(r.Actor, "-"), r.Message)
	default:
		return fmt.Sprintf("%s  %-7s  %-18s  %s", at.Format(time.RFC3339), r.Level, r.Type, r.Message)
	}
}

func instanceOf(r domain.Record) string {
	if r.Index == nil {
		return cmp.Or(r.Path, r.ServiceID)
	}
	return domain.Slot(cmp.Or(r.Path, r.ServiceID), *r.Index)
}

// sourceOf is the file or the stream that a line came from.
func sourceOf(r domain.Record) string { return cmp.Or(r.File, r.Type) }
