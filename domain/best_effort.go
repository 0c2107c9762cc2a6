package domain

// ShedCause is why a best-effort instance was told to stop.
type ShedCause string

// The causes.
const (
	ShedForPressure ShedCause = "pressure"
	ShedForRoom     ShedCause = "room"
)

// Reason puts a cause in an operator's words.
func (c ShedCause) Reason() string {
	if c == ShedForPressure {
		return "it is best-effort, and its host is short of memory"
	}
	return "it is best-effort, and other work needs the room"
}
