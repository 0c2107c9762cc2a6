package cli

import (
	"cmp"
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
	shortDockerID   = 12
	maxNamedIndexes = 5
)

func serviceStatusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", ArgsUsage: "[SERVICE[/N]]",
		Usage:       "Show each instance's state and health, and why it waits or fails",
		Description: "With a SERVICE, each health check has a row.",
		Flags:       []cli.Flag{jsonFlag(), fieldsFlag(statusTable(time.Time{})), asciiFlag()},
		Action:      remote(serviceStatus),
	}
}

// statusRow is an instance, or a service that has none.
type statusRow struct {
	name     string
	service  *api.ServiceSummary
	instance *api.Instance
	check    string
}

// statusFields are the usual columns, but for the message. The original's come first, for scripts that count them.
func statusFields(eachCheck bool) string {
	checks := "HC Fail"
	if eachCheck {
		checks = "Healthcheck,Healthcheck Status"
	}
	return "Name,ServiceID,Status," + checks + ",Uptime,RAM,Cur/Max/Avg,Hostname,InSync,DockerID,Health,UsedCPU,Restarts,LastExit"
}

func statusTable(now time.Time) table[statusRow] {
	ofInstance := func(cell func(*api.Instance) string) func(statusRow) string {
		return func(r statusRow) string {
			if r.instance == nil {
				return ""
			}
			return cell(r.instance)
		}
	}
	ofPlaced := func(cell func(*api.Instance) string) func(statusRow) string {
		return ofInstance(func(i *api.Instance) string {
			if i.HostID == "" {
				return ""
			}
			return cell(i)
		})
	}
	return table[statusRow]{
		usual: statusFields(false) + ",Message",
		empty: noServices,
		columns: []column[statusRow]{
			{"Name", func(r statusRow) string { return r.name }},
			{"ServiceID", func(r statusRow) string { return r.service.ID }},
			{"Status", statusRow.state},
			{"Health", ofInstance(func(i *api.Instance) string { return string(i.Health) })},
			{"HC Fail", ofInstance(failedCheckMark)},
			{"Healthcheck", func(r statusRow) string { return r.check }},
			{"Healthcheck Status", statusRow.checkStatus},
			{"Uptime", ofInstance(func(i *api.Instance) string { return uptime(i, now) })},
			{"RAM", statusRow.memory},
			{"UsedRAM", ofInstance(func(i *api.Instance) string { return usedMemory(i.Used) })},
			{"Cur/Max/Avg", ofInstance(func(i *api.Instance) string { return recentMemory(i.Used, i.Recent) })},
			{"UsedCPU", ofInstance(func(i *api.Instance) string { return usedCores(i.Used) })},
			{"Hostname", ofPlaced(func(i *api.Instance) string { return i.HostName })},
			{"GPUs", ofPlaced(func(i *api.Instance) string { return grantText(i.Cards) })},
			{"InSync", ofPlaced(func(i *api.Instance) string { return yesNo(i.InSync) })},
			{"DockerID", ofPlaced(func(i *api.Instance) string { return fmt.Sprintf("%.*s", shortDockerID, i.ContainerID) })},
			{"Restarts", ofPlaced(func(i *api.Instance) string { return strconv.Itoa(i.Restarts) })},
			{"LastExit", ofInstance(func(i *api.Instance) string { return lastExit(i.LastExit, now) })},
			{"HostID", ofPlaced(func(i *api.Instance) string { return i.HostID })},
			{"Path", func(r statusRow) string { return r.service.Path }},
			{"Message", func(r statusRow) string {
				return cmp.Or(serviceNote(*r.service), ofInstance(func(i *api.Instance) string { return i.Message })(r))
			}},
		},
	}
}

// state is one word. It adds what the whole service is going through, where the instance's own state hides that.
func (r statusRow) state() string {
	whole := serviceState(*r.service)
	if r.instance == nil {
		return whole
	}
	state := instanceState(r.instance)
	if whole == api.ServiceUpdating || whole == api.ServiceEmergencyStopping || whole == api.ServicePausing && r.instance.State == domain.InstanceStarted {
		state += "," + whole
	}
	return state
}

// instanceState names the troubles that a reported state leaves to the agent's message.
func instanceState(i *api.Instance) string {
	down, looping := i.State == domain.InstanceRestarting, strings.Contains(i.Message, domain.CrashLoopPrefix)
	switch {
	case (down || looping) && i.LastExit != nil && i.LastExit.OutOfMemory:
		return "out-of-memory"
	case looping:
		return "crash-loop"
	case i.State == domain.InstanceFailed && strings.HasPrefix(i.Message, "pull "),
		i.State == domain.InstancePulling && strings.Contains(i.Message, ": pull "):
		return "pull-failed"
	default:
		return string(i.State)
	}
}

func failedCheckMark(i *api.Instance) string {
	for _, status := range i.Checks {
		if status == domain.CheckFailed || status == domain.CheckTimeout {
			return "X"
		}
	}
	return ""
}

func (r statusRow) checkStatus() string {
	if r.instance == nil {
		return ""
	}
	return string(r.instance.Checks[r.check])
}

// perCheck repeats each instance's row for each of its health checks.
func perCheck(rows []statusRow) []statusRow {
	var all []statusRow
	for _, row := range rows {
		if row.instance == nil || len(row.instance.Checks) == 0 {
			all = append(all, row)
			continue
		}
		for _, row.check = range sortedKeys(row.instance.Checks) {
			all = append(all, row)
		}
	}
	return all
}

func (r statusRow) memory() string {
	if r.service.Request.Memory == 0 {
		return ""
	}
	return r.service.Request.Memory.String()
}

func uptime(i *api.Instance, now time.Time) string {
	if i.State != domain.InstanceStarted || i.StartedAt.IsZero() {
		return ""
	}
	return age(now.Sub(i.StartedAt))
}

func lastExit(exit *domain.Exit, now time.Time) string {
	switch {
	case exit == nil:
		return ""
	case exit.OutOfMemory:
		return fmt.Sprintf("%d (out of memory), %s ago", exit.Code, age(now.Sub(exit.At)))
	default:
		return fmt.Sprintf("%d, %s ago", exit.Code, age(now.Sub(exit.At)))
	}
}

func serviceStatus(s *session) error {
	s.warnUnlessTable(!s.Bool("json"))
	var target api.Match
	if s.NArg() > 0 {
		var err error
		if target, err = s.findTarget(s.arg(0)); err != nil {
			return err
		}
	}
	services, err := s.cluster.ServiceStatus(s.ctx, target.ID)
	if err == nil && target.Index != nil {
		services, err = onlyInstance(services, target)
	}
	if err != nil || s.Bool("json") {
		return s.show(services, err)
	}

	// Messages are long. A terminal gets them below the table, and a script one line for each instance.
	t, below := statusTable(time.Now()), isTerminal(s.App.Writer) && !s.IsSet("show-fields")
	if t.usual = statusFields(s.NArg() > 0); !below {
		t.usual += ",Message"
	}
	if slices.ContainsFunc(services, usesCards) {
		t.usual = strings.Replace(t.usual, ",Health,", ",Health,GPUs,", 1)
	}
	columns, err := t.pick(s.String("show-fields"))
	if err != nil {
		return err
	}
	rows := statusRows(services, s.treeStyle())
	if slices.ContainsFunc(titles(columns), func(title string) bool { return strings.HasPrefix(title, "Healthcheck") }) {
		rows = perCheck(rows)
	}
	if err := t.print(s, rows); err != nil {
		return err
	}
	if notes := statusNotes(services); below && len(notes) > 0 {
		s.write("\n")
		for _, note := range notes {
			s.linef("%s", note)
		}
	}
	return nil
}

func onlyInstance(services []api.ServiceStatus, target api.Match) ([]api.ServiceStatus, error) {
	for _, service := range services {
		if service.ID != target.ID {
			continue
		}
		service.Status = slices.DeleteFunc(service.Status, func(i api.Instance) bool { return i.Index != *target.Index })
		if len(service.Status) > 0 || *target.Index < service.Instances {
			return []api.ServiceStatus{service}, nil
		}
	}
	return nil, domain.Errorf(domain.NotFound, "%s has no instance %d", target.Path, *target.Index)
}

func statusRows(services []api.ServiceStatus, style treeStyle) []statusRow {
	var rows []statusRow
	for i := range services {
		service := &services[i]
		if len(service.Status) == 0 {
			rows = append(rows, statusRow{name: service.Name, service: &service.ServiceSummary})
		}
		for j := range service.Status {
			row := statusRow{name: service.Name, service: &service.ServiceSummary, instance: &service.Status[j]}
			if service.Instances > 1 || service.EveryHost || service.Workers.Max > 0 || len(service.Status) > 1 || row.instance.Index > 0 {
				row.name += "/" + strconv.Itoa(row.instance.Index)
			}
			rows = append(rows, row)
		}
	}
	link := func(r statusRow) (string, string) { return r.service.ID, r.service.ParentServiceID }
	for i, indent := range treeIndents(style, rows, link) {
		rows[i].name = indent + rows[i].name
	}
	return rows
}

// serviceNote is said of a whole service, in place of its instances' messages.
func serviceNote(s api.ServiceSummary) string {
	if serviceState(s) == forJobs {
		return "it holds the pool's jobs that name no application; see: serviced job list"
	}
	return s.HeldBack
}

// statusNotes gives each of a service's messages once, with the instances that share it.
func statusNotes(services []api.ServiceStatus) []string {
	var notes []string
	for _, service := range services {
		if note := serviceNote(service.ServiceSummary); note != "" {
			notes = append(notes, service.Path+": "+note)
			continue
		}
		var messages []string
		indexes := map[string][]string{}
		for _, instance := range service.Status {
			if instance.Message == "" {
				continue
			}
			message := string(instance.State) + ": " + instance.Message
			if indexes[message] == nil {
				messages = append(messages, message)
			}
			indexes[message] = append(indexes[message], strconv.Itoa(instance.Index))
		}
		for _, message := range messages {
			all := slices.Compact(indexes[message])
			named := strings.Join(all[:min(len(all), maxNamedIndexes)], ",")
			if len(all) > maxNamedIndexes {
				named += fmt.Sprintf(" and %d more", len(all)-maxNamedIndexes)
			}
			notes = append(notes, fmt.Sprintf("%s/%s: %s", service.Path, named, message))
		}
	}
	return notes
}
