package history

import (
	"strconv"
	"strings"
	"time"

	"serviced/domain"
)

const (
	day = 24 * time.Hour
	// upkeepInterval is how often an engine looks for what to remove.
	upkeepInterval = time.Minute
)

// usage is the room that each kind of record takes.
type usage map[domain.RecordKind]domain.Bytes

func (u usage) total() domain.Bytes {
	return u[domain.RecordAudit] + u[domain.RecordEvent] + u[domain.RecordLog]
}

// allowance is the room that a kind may take. Events and audit have a quarter each and logs
// have all that those leave, so only its own kind pushes an event or an audit record out.
func (u usage) allowance(kind domain.RecordKind, maxSize domain.Bytes) domain.Bytes {
	quarter := maxSize / 4
	if kind != domain.RecordLog {
		return quarter
	}
	return maxSize - min(u[domain.RecordAudit], quarter) - min(u[domain.RecordEvent], quarter)
}

// FormatAge spells an age in days if it is a whole number of them, and otherwise without trailing zeros.
func FormatAge(age time.Duration) string {
	if age%day == 0 {
		return strconv.Itoa(int(age/day)) + "d"
	}
	return strings.Replace(strings.Replace(age.String(), "m0s", "m", 1), "h0m", "h", 1)
}
