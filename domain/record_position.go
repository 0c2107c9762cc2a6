package domain

import (
	"cmp"
	"strings"
	"time"
)

// Position is the record's place in the history.
func (r *Record) Position() Position { return Position{At: r.At, ID: r.ID} }

// Compare orders positions, oldest first.
func (p Position) Compare(other Position) int {
	return cmp.Or(p.At.Compare(other.At), cmp.Compare(p.ID, other.ID))
}

// String is the time in RFC 3339, a comma and the ID.
func (p Position) String() string { return p.At.UTC().Format(time.RFC3339Nano) + "," + p.ID }

// ParsePosition undoes Position.String.
func ParsePosition(text string) (Position, error) {
	stamp, id, whole := strings.Cut(text, ",")
	at, err := time.Parse(time.RFC3339, stamp)
	if err != nil || !whole {
		return Position{}, Errorf(Invalid, "%q is no place in the history; give the Next of an earlier page", text)
	}
	return Position{At: at, ID: id}, nil
}
