package history

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"

	"serviced/domain"
)

const selectRecords = `SELECT r.at, r.id, r.message, o.json
	FROM lookup CROSS JOIN records r ON r.key = lookup.rowid CROSS JOIN origins o ON o.id = r.origin
	WHERE lookup MATCH ? AND lookup.rowid BETWEEN ? AND ? ORDER BY lookup.rowid`

// tags stand for a field's values in the text index, which thereby serves any mix of filters and words.
// No word begins with an underscore.
func tags(field string, values []string) []string {
	all := make([]string, len(values))
	for i, value := range values {
		digest := sha256.Sum256([]byte(field + "=" + value))
		all[i] = "_" + hex.EncodeToString(digest[:12])
	}
	return all
}

// matchExpression is a search in the language of FTS5. Neither tags nor words can hold a quote.
func matchExpression(s search, kind domain.RecordKind) string {
	var wanted, unwanted []string
	for field, values := range s.facets {
		wanted = append(wanted, "("+strings.Join(tags(field, values), " OR ")+")")
	}
	for _, t := range s.terms {
		phrase := `"` + t.words + `"`
		if t.prefix {
			phrase += "*"
		}
		if t.absent {
			unwanted = append(unwanted, phrase)
		} else {
			wanted = append(wanted, phrase)
		}
	}
	if len(wanted) == 0 {
		wanted = tags(fieldKind, some(kind)) // which every record of a segment has
	}
	expression := "(" + strings.Join(wanted, " AND ") + ")"
	if len(unwanted) > 0 {
		expression += " NOT (" + strings.Join(unwanted, " OR ") + ")"
	}
	return expression
}

// find returns, in no order, records among which are the segment's first matches.
func (s *segment) find(ctx context.Context, wanted search) ([]domain.Record, error) {
	statement := selectRecords
	if !wanted.query.OldestFirst {
		statement += " DESC"
	}
	rows, err := s.db.QueryContext(ctx, statement, matchExpression(wanted, s.kind), firstKey(wanted.from), firstKey(wanted.to)+lastSlot)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var found []domain.Record
	var millisecond int64
	for rows.Next() {
		var r domain.Record
		var at int64
		var id, message string
		var origin []byte
		if err := rows.Scan(&at, &id, &message, &origin); err != nil {
			return nil, err
		}
		// Within a millisecond keys are in order of arrival, so one that was begun is read to its end.
		if firstKey(at) != millisecond && len(found) >= wanted.query.Limit {
			break
		}
		millisecond = firstKey(at)
		if err := json.Unmarshal(origin, &r); err != nil {
			return nil, err
		}
		if r.At, r.ID, r.Message = time.Unix(0, at).UTC(), id, message; wanted.covers(r) {
			found = append(found, r)
		}
		if len(found) > 2*wanted.query.Limit {
			found = Merge(wanted.query, found)
		}
	}
	return found, rows.Err()
}
