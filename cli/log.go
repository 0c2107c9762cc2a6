package cli

import (
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/web/client"
)

func logCommand() *cli.Command {
	return &cli.Command{
		Name:  "log",
		Usage: "Search and export what instances have written, even those that are gone",
		Subcommands: []*cli.Command{{
			Name: "search", ArgsUsage: "[TEXT...]",
			Usage: "Print the lines that hold all the words of TEXT",
			Description: "Letter case does not matter. '\"two words\"' is a phrase, and 'time*' a prefix.\n" +
				"A word with a minus sign must be absent; put -- before it: serviced log search -- error -timeout",
			Flags: append([]cli.Flag{
				&cli.StringFlag{Name: "service", Usage: "only this `SERVICE` and those below it, or with /N one instance"},
				&cli.StringSliceFlag{Name: "file", Usage: "only this log `FILE`, as the instance names it; may be repeated"},
			}, recordFlags("lines")...),
			Action: remote(searchLogs),
		}, logExportCommand(), {
			Name:   "status",
			Usage:  "Say where each master keeps the history, how much it holds and what was dropped",
			Flags:  listFlags(historyStoreTable()),
			Action: listAll(historyStoreTable(), (*client.Client).HistoryStores),
		}},
	}
}

func searchLogs(s *session) error {
	query, tail, err := s.recordQuery(s.String("service"), s.IsSet("service"))
	if err != nil {
		return err
	}
	query.Kinds, query.Text, query.Files = []domain.RecordKind{domain.RecordLog}, strings.Join(s.Args().Slice(), " "), s.StringSlice("file")
	return s.listRecords(query, tail, "lines")
}

func historyStoreTable() table[api.HistoryStore] {
	// A master that did not answer has no figures, which is not the same as zeros.
	known := func(cell func(api.HistoryStore) string) func(api.HistoryStore) string {
		return func(h api.HistoryStore) string {
			if h.Engine == "" {
				return ""
			}
			return cell(h)
		}
	}
	return table[api.HistoryStore]{columns: []column[api.HistoryStore]{
		{"Master", func(h api.HistoryStore) string { return h.Master }},
		{"Engine", func(h api.HistoryStore) string { return h.Engine }},
		{"Size", known(func(h api.HistoryStore) string { return h.Size.String() + "/" + h.MaxSize.String() })},
		{"MaxAge", func(h api.HistoryStore) string { return h.MaxAge }},
		{"Oldest", func(h api.HistoryStore) string {
			if h.Oldest.IsZero() {
				return ""
			}
			return timestamp(h.Oldest)
		}},
		{"Buffered", func(h api.HistoryStore) string {
			if h.MaxBuffered == 0 {
				return ""
			}
			return h.Buffered.String() + "/" + h.MaxBuffered.String()
		}},
		{"Dropped", known(func(h api.HistoryStore) string { return strconv.FormatInt(h.Dropped, 10) })},
		{"Problem", func(h api.HistoryStore) string { return h.Problem }},
	}}
}
