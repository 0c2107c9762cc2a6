package checkup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

// The checks.
const (
	Cluster      = "cluster"
	ZooKeeper    = "zookeeper"
	Engines      = "engine"
	Ports        = "ports"
	Clocks       = "clocks"
	Disks        = "disks"
	Certificates = "certificates"
	Snapshots    = "snapshots"
)

// maxPerCheck bounds the diagnoses of one check.
const maxPerCheck = 50

// Report gathers diagnoses. Its zero value is empty.
type Report struct {
	found []api.Diagnosis
	index map[likeness]int
	// well has what to say of each check if nothing is found.
	well map[string]string
}

type likeness struct {
	check, message string
	level          domain.Level
}

// Add makes one diagnosis of all that differ only in their subject, which may be empty.
func (r *Report) Add(check string, level domain.Level, subject, message, remedy string) {
	if r.index == nil {
		r.index = map[likeness]int{}
	}
	key := likeness{check, message, level}
	i, known := r.index[key]
	if !known {
		i, r.index[key] = len(r.found), len(r.found)
		r.found = append(r.found, api.Diagnosis{Check: check, Level: level, Message: message, Remedy: remedy})
	}
	if d := &r.found[i]; subject != "" && !slices.Contains(d.Subjects, subject) {
		d.Subjects = append(d.Subjects, subject)
	}
}

// AddProblem takes one of the status's, whose remedy follows a semicolon if it has one.
func (r *Report) AddProblem(check string, problem api.Problem, otherwise string) {
	message, remedy, _ := strings.Cut(problem.Message, "; ")
	r.Add(check, problem.Level, problem.Subject, message, cmp.Or(remedy, otherwise))
}

// Well sets what is said of a check that finds nothing wrong.
func (r *Report) Well(check, format string, args ...any) {
	if r.well == nil {
		r.well = map[string]string{}
	}
	r.well[check] = fmt.Sprintf(format, args...)
}

func (r *Report) fail(check string, m Machine, message, remedy string) {
	r.Add(check, domain.LevelError, m.Name, message, remedy)
}

func (r *Report) warn(check string, m Machine, message, remedy string) {
	r.Add(check, domain.LevelWarning, m.Name, message, remedy)
}

// Judge adds what the machines' facts show, and gives the whole: by check, and in each the worst first.
func (r *Report) Judge(machines []Machine, now time.Time) api.Checkup {
	var heard []Machine
	for _, m := range machines {
		if m.Facts != nil {
			heard = append(heard, m)
			continue
		}
		r.fail(Ports, m, fmt.Sprintf("cannot be examined at %s: %s", m.Address, m.Failure),
			"check that the machine and its serviced run, and that masters may reach that TCP port; then run `serviced doctor --local` there")
	}
	r.judgeZooKeeper(heard)
	r.judgeEngines(heard)
	r.judgePorts(heard)
	r.judgeClocks(heard)
	r.judgeDisks(heard)
	r.judgeCertificates(heard, now)

	checkup := api.Checkup{Machines: len(machines)}
	for _, check := range []string{Cluster, ZooKeeper, Engines, Ports, Clocks, Disks, Certificates, Snapshots} {
		checkup.Diagnoses = append(checkup.Diagnoses, r.of(check)...)
	}
	return checkup
}

func (r *Report) of(check string) (list []api.Diagnosis) {
	for _, level := range []domain.Level{domain.LevelError, domain.LevelWarning, domain.LevelInfo} {
		for _, d := range r.found {
			if d.Check == check && d.Level == level {
				list = append(list, d)
			}
		}
	}
	switch more := len(list) - maxPerCheck; {
	case len(list) == 0:
		return []api.Diagnosis{{Check: check, Level: domain.LevelInfo, Message: cmp.Or(r.well[check], "there was nothing to check")}}
	case more > 0:
		list[maxPerCheck] = api.Diagnosis{Check: check, Level: list[maxPerCheck].Level, Message: fmt.Sprint(more, " more are not listed"), Remedy: "mend these, and ask again"}
		return list[:maxPerCheck+1]
	default:
		return list
	}
}
