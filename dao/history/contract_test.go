package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestRecordsComeBackWholeAndOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		full := domain.Record{
			ID: `a/"b" c`, At: noon.Add(-123456789), Kind: domain.RecordAudit, Level: domain.LevelWarning, Type: "service.stop",
			Message: "<b>x</b> \x00 \x1b[0m\n'; DROP TABLE records; -- 日本", PoolID: "p", HostID: "h", HostName: "east-1", AppID: "a", ServiceID: "s",
			Path: "prod/shop/web", Index: new(0), File: "/var/log/x.log", Actor: "oncall", Fields: map[string]string{"a.b": "1", "a": "", "": "x"},
		}
		bare := domain.Record{ID: "bare", At: noon, Kind: domain.RecordAudit}
		long := domain.Record{ID: "long", At: noon.Add(1).In(time.FixedZone("", 3600)), Kind: domain.RecordAudit, Message: "\xffx" + strings.Repeat("語", 6000)}
		a := start(t, cfg)
		assert.Empty(t, a.search(domain.Query{}))
		a.append(full, long, full)
		a.append(bare, full)
		a.stop()

		a = start(t, cfg)
		a.append(long, bare)
		a.settle()
		long.At, long.Message = long.At.UTC(), "\uFFFDx"+strings.Repeat("語", (domain.MaxRecordBytes-4)/3)
		assert.Equal(t, []domain.Record{long, bare, full}, a.search(domain.Query{}))
		assert.Empty(t, a.Status().Problem)
	})
}

func TestTextIsFound(t *testing.T) {
	digest := strings.Repeat("0123456789abcdef", 4)
	messages := map[string]string{
		"refused": "Connection REFUSED by 10.0.0.12:5432",
		"order":   "refused a connection from 10.0.12.0",
		"path":    `GET /api/v3/pools?x=1 - 200 "curl/8"`,
		"id":      "image sha256:" + digest + " for user_id=7f3a-99bc",
		"color":   "\x1b[1;31merror\x1b[0m disk full 🔥",
		"cjk":     "データベース接続に失敗しました",
		"cased":   "Ошибка ΟΔΟΣ Überlast",
		"syntax":  "a AND b OR NOT c NEAR(d) tokens:e --force",
		"huge":    strings.Repeat("z", 5000) + " tail",
	}
	for i := range 200 { // more than a server tries for the prefix at the end of a phrase
		messages[fmt.Sprint("noise", i)] = fmt.Sprintf("noise 1%03d", i)
	}
	searches := map[string][]string{
		"connection refused":       {"order", "refused"},
		`"connection refused"`:     {"refused"},
		`"connection refused`:      {"refused"},
		"refused -by":              {"order"},
		`refused -"a connection"`:  {"refused"},
		"conn":                     nil,
		"CONN*":                    {"order", "refused"},
		`"a conn"*`:                {"order"},
		"10.0.0.12":                {"refused"},
		"10.0.1*":                  {"order"},
		"refused -10.0.1*":         {"refused"},
		"refused -54*":             {"order"},
		"/api/v3/pools":            {"path"},
		messages["path"]:           {"path"},
		digest:                     {"id"},
		digest[:12] + "*":          {"id"},
		"7f3a-99bc user_id":        {"id"},
		"error 🔥":                  {"color"},
		"接続":                       {"cjk"},
		"続接":                       nil,
		"ошибка οδος überlast":     {"cased"},
		"NOT":                      {"syntax"},
		"refused OR disk":          nil,
		"NEAR(d) tokens:e ^a":      {"syntax"},
		"--force":                  {"syntax"},
		`Words:/.*/ {"match":1} \`: nil,
		strings.Repeat("z", 300):   {"huge"},
		"-noise -a -200 -for -by":  {"cased", "cjk", "color", "huge"},
	}
	onBoth(t, func(t *testing.T, cfg Config) {
		var records []domain.Record
		for id, message := range messages {
			records = append(records, domain.Record{ID: id, At: noon, Kind: domain.RecordLog, Message: message})
		}
		a := start(t, cfg)
		a.append(records...)
		a.settle()
		for text, want := range searches {
			assert.Equal(t, want, ids(a.search(domain.Query{Text: text, OldestFirst: true})), text)
		}
	})
}

// matches is what a query means, put as plainly as can be.
func matches(q domain.Query, r domain.Record) bool {
	among := func(values []string, value string) bool { return len(values) == 0 || slices.Contains(values, value) }
	terms, _ := parseTerms(q.Text)
	return among(asStrings(q.Kinds), string(r.Kind)) && among(asStrings(q.Levels), string(r.Level)) && among(q.Types, r.Type) &&
		among(q.PoolIDs, r.PoolID) && among(q.HostIDs, r.HostID) && among(q.ServiceIDs, r.ServiceID) && among(q.Files, r.File) &&
		(q.Actor == "" || q.Actor == r.Actor || strings.HasPrefix(r.Actor, q.Actor+" (token ")) && (q.Index == nil || r.Index != nil && *q.Index == *r.Index) &&
		(q.Path == "" || strings.HasPrefix(r.Path+"/", q.Path+"/")) && !r.At.Before(q.Since) && (q.Until.IsZero() || r.At.Before(q.Until)) &&
		!slices.ContainsFunc(terms, func(t term) bool { return !t.admits(words(r.Message)) })
}

// dice makes records and queries from few enough values that they often meet.
type dice struct{ *rand.Rand }

func pick[T any](d dice, values ...T) T { return values[d.IntN(len(values))] }

func (d dice) name() string { return pick(d, "a", "A", "a b", `"*`) }
func (d dice) path() string { return pick(d, "p", "p/s", "p/s/w", "p/s2", "p/%", "q") }
func (d dice) word() string { return pick(d, "red", "read", "Reader", "blue", "b") }
func (d dice) at() time.Time {
	return noon.Add(-pick(d, 0, 1, time.Microsecond, time.Millisecond, time.Second, 13*time.Hour) * time.Duration(d.IntN(3)))
}

func (d dice) record() domain.Record {
	return domain.Record{
		ID: fmt.Sprintf("%x", d.Uint64()), At: d.at(), Kind: pick(d, kinds()...), Level: pick(d, "", domain.LevelInfo, domain.LevelError),
		Type: d.name(), PoolID: pick(d, "", d.name()), HostID: d.name(), ServiceID: d.name(), File: d.name(), Actor: d.name() + pick(d, "", " (token ci)"),
		Path: d.path(), Index: pick(d, nil, new(0), new(1)), Message: strings.Join([]string{d.word(), d.word(), d.word()}, pick(d, " ", "/")),
	}
}

func (d dice) query() domain.Query {
	q := domain.Query{OldestFirst: d.IntN(2) == 0, Limit: 15 + d.IntN(60)}
	names := func() []string { return []string{d.name(), d.name()} }
	text := func() {
		q.Text += " " + pick(d, "", "-") + pick(d, d.word(), d.word()+"."+d.word()) + pick(d, "", "*")
	}
	for range 1 + d.IntN(3) {
		pick(d, text, text, text,
			func() { q.Kinds = append(q.Kinds, pick(d, kinds()...)) }, func() { q.Levels = []domain.Level{domain.LevelError} },
			func() { q.Types = names() }, func() { q.PoolIDs = names() }, func() { q.HostIDs = names() },
			func() { q.ServiceIDs = names() }, func() { q.Files = names() }, func() { q.Actor = d.name() },
			func() { q.Path = d.path() }, func() { q.Index = new(d.IntN(2)) },
			func() { q.Since, q.Until = d.at(), time.Time{} }, func() { q.Since, q.Until = time.Time{}, d.at() },
		)()
	}
	return q
}

func TestAnswersAreThoseOfAPlainScan(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		if cfg.Elastic.URL == "" {
			cfg.MaxSize = 3 << 20 // which spreads the records over several files
		}
		d := dice{rand.New(rand.NewPCG(1, 2))}
		a := start(t, cfg)
		var all []domain.Record
		for range 4 {
			for range 25 {
				all = append(all, d.record())
			}
			a.append(all...)
		}
		a.settle()
		slices.SortFunc(all, compareRecords)
		for range 30 {
			q := d.query()
			want := slices.DeleteFunc(slices.Clone(all), func(r domain.Record) bool { return !matches(q, r) })
			if !q.OldestFirst {
				slices.Reverse(want)
			}
			require.Equal(t, ids(want), ids(a.all(q)), "%+v", q)
		}
		many := []string{"a"}
		for i := range 1100 {
			many = append(many, fmt.Sprint(i))
		}
		assert.Equal(t, a.search(domain.Query{ServiceIDs: many[:1]}), a.search(domain.Query{ServiceIDs: many}))
		assert.Empty(t, a.search(domain.Query{PoolIDs: []string{""}}))
	})
}

func TestPagingPassesTenThousand(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		count := 10_100
		if cfg.Elastic.URL == "" { // SQLite has no such window, and is slow under the race detector
			count = 100
		}
		records := series(domain.RecordLog, 0, count)
		for i := range records {
			records[i].Message = "served"
		}
		a := start(t, cfg)
		a.append(records...)
		a.settle()
		assert.Equal(t, ids(records), ids(a.all(domain.Query{Text: "served", OldestFirst: true, Limit: count / 3})))
	})
}

func TestOldRecordsGo(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		event := func(id string, age time.Duration) domain.Record {
			return domain.Record{ID: id, At: noon.Add(-age), Kind: domain.RecordEvent}
		}
		clock := cfg.now
		cfg.now = func() time.Time { return noon.Add(-40 * day) }
		a := start(t, cfg)
		a.append(event("ancient", 40*day))
		a.settle()
		a.stop()
		cfg.now = func() time.Time { return noon.Add(-29 * day) }
		a = start(t, cfg)
		a.append(event("just too old", 30*day+1), event("just kept", 30*day))
		a.settle()
		a.stop()

		cfg.now, cfg.AgeTime = func() time.Time { return noon.Add(1000 * day) }, clock
		a = start(t, cfg)
		a.prune()
		assert.Equal(t, []string{"just kept"}, ids(a.search(domain.Query{})), "a clock that leaps ages nothing")
		a.stop()

		cfg.now, cfg.AgeTime = clock, nil
		a = start(t, cfg)
		a.append(event("late", 35*day))
		a.prune()
		assert.Equal(t, []string{"just kept"}, ids(a.search(domain.Query{})))
		assert.Equal(t, noon.Add(-30*day), a.Status().Oldest)
		a.stop()

		cfg.MaxAge = 100 * day
		assert.Empty(t, start(t, cfg).search(domain.Query{Until: noon.Add(-31 * day)}), "they are gone, not hidden")
	})
}

func TestAFloodOfLogsPushesOutOnlyOldLogs(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		cfg.MaxSize = 512 << 10
		a := start(t, cfg)
		a.append(slices.Concat(series(domain.RecordAudit, 0, 3), series(domain.RecordEvent, 0, 3))...)
		logs := series(domain.RecordLog, 0, 600)
		for i := range logs {
			for range 150 {
				logs[i].Message += fmt.Sprintf(".%x", rand.Uint32N(256))
			}
			logs[i].Fields = map[string]string{"trace": fmt.Sprintf("%x", rand.Perm(200))}
		}
		for batch := range slices.Chunk(logs, 30) {
			a.append(batch...)
		}
		a.prune()
		a.prune() // which measures what the first left

		status := a.Status()
		assert.LessOrEqual(t, status.Size, cfg.MaxSize)
		assert.Greater(t, status.Size, cfg.MaxSize/2)
		assert.Len(t, a.search(domain.Query{Kinds: []domain.RecordKind{domain.RecordAudit, domain.RecordEvent}}), 6)
		kept := a.search(domain.Query{Kinds: []domain.RecordKind{domain.RecordLog}, OldestFirst: true, Limit: maxLimit})
		require.NotEmpty(t, kept)
		require.Less(t, len(kept), len(logs))
		assert.Equal(t, ids(logs[len(logs)-len(kept):]), ids(kept))
		if !a.Shared() {
			assert.LessOrEqual(t, sizeOnDisk(t, cfg.Dir), cfg.MaxSize)
		}
	})
}
