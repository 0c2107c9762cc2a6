package instance

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"serviced/domain"
)

// Status is what a supervisor says of its command.
type Status struct {
	// Life counts the supervisors that the instance has had. It tells a new one's words from a dead one's.
	Life      int
	State     domain.InstanceState
	Health    domain.Health                 `json:",omitempty"`
	Checks    map[string]domain.CheckStatus `json:",omitempty"`
	Message   string                        `json:",omitempty"`
	StartedAt time.Time                     `json:",omitzero"`
	// Runs counts the starts of the command, over all lives.
	Runs     int
	LastExit *domain.Exit `json:",omitempty"`
	Crashes  Crashes      `json:",omitzero"`
	// ResumeFailed is as in domain.InstanceReport.
	ResumeFailed bool `json:",omitempty"`
	// StopSeconds is the plan's, for an agent that finds a stop half done and the plan withdrawn.
	StopSeconds int `json:",omitempty"`
}

// WriteStatus replaces the status.
func (d Dir) WriteStatus(status Status) error {
	if len(status.Message) > domain.MaxMessageBytes {
		status.Message = strings.ToValidUTF8(status.Message[:domain.MaxMessageBytes], "")
	}
	if checks, _ := json.Marshal(status.Checks); len(checks) > maxLine/2 {
		status.Checks = nil // the verdict and the message must still get through
	}
	return writeLine(d.StatusFile(), status)
}

// ReadStatus returns the status if it is whole and makes sense. A container may have written anything.
func (d Dir) ReadStatus() (Status, error) {
	var status Status
	if err := readLine(d.StatusFile(), &status); err != nil {
		return Status{}, err
	}
	if !status.plausible() {
		return Status{}, errors.New("the status is not one that a supervisor writes")
	}
	return status, nil
}

func (s *Status) plausible() bool {
	switch s.State {
	case domain.InstanceStarting, domain.InstanceStarted, domain.InstanceRestarting, domain.InstanceFailed,
		domain.InstanceFenced, domain.InstanceStopping, domain.InstanceStopped,
		domain.InstancePausing, domain.InstancePaused, domain.InstanceResuming:
	default:
		return false
	}
	if s.Health != "" && s.Health != domain.Healthy && s.Health != domain.Unhealthy {
		return false
	}
	for _, result := range s.Checks {
		switch result {
		case domain.CheckPassed, domain.CheckFailed, domain.CheckTimeout, domain.CheckUnknown:
		default:
			return false
		}
	}
	if exit := s.LastExit; exit != nil && (exit.Code < 0 || exit.Code > 255 || !encodable(exit.At)) {
		return false
	}
	return s.Life > 0 && s.Runs >= 0 && encodable(s.StartedAt)
}

// encodable guards the host's whole report: JSON reads some times that it refuses to write.
func encodable(t time.Time) bool {
	_, err := t.MarshalJSON()
	return err == nil
}
