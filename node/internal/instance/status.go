package instance

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"syscall"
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
	// UnderWay is set from just before a task's command starts until it ends or is asked to. It differs each time in one life.
	UnderWay int64 `json:",omitempty"`
	// Outcome is a task's, and stays in every later status.
	Outcome *domain.Outcome `json:",omitempty"`
	// Registered and ResumeFailed are as in domain.InstanceReport.
	Registered   int  `json:",omitempty"`
	ResumeFailed bool `json:",omitempty"`
	// StopSeconds is the plan's, for an agent that finds a stop half done and the plan withdrawn.
	StopSeconds int `json:",omitempty"`
}

// WriteStatus replaces the status.
func (d Dir) WriteStatus(status Status) error {
	status.Message = shorten(status.Message)
	if status.Outcome != nil {
		status.Outcome = &domain.Outcome{Failure: shorten(status.Outcome.Failure)}
	}
	if checks, _ := json.Marshal(status.Checks); len(checks) > maxLine/2 {
		status.Checks = nil // the verdict and the message must still get through
	}
	return writeLine(d.StatusFile(), status)
}

func shorten(message string) string {
	if len(message) <= domain.MaxMessageBytes {
		return message
	}
	return strings.ToValidUTF8(message[:domain.MaxMessageBytes], "")
}

// SyncStatus makes the status outlast a loss of power.
func (d Dir) SyncStatus() error {
	file, err := os.OpenFile(d.StatusFile(), os.O_WRONLY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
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
	case domain.InstanceFinished:
		if s.Outcome == nil {
			return false
		}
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
	return s.Life > 0 && s.Runs >= 0 && (s.Registered == 0 || s.Registered == s.Runs) && encodable(s.StartedAt)
}

// encodable guards the host's whole report: JSON reads some times that it refuses to write.
func encodable(t time.Time) bool {
	_, err := t.MarshalJSON()
	return err == nil
}
