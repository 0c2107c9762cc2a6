package facade

import (
	"fmt"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// fewAlike is the most problems of one kind that are each worth a line, and the most names in a line.
const fewAlike = 3

// silent reports whether a host's silence is a problem in its own right, which explains that of its instances.
func silent(host *dao.Host) bool { return hostState(host) == api.HostSilent }

// addSilence has a line for each of a pool's silent hosts with what it ran, or for many of them a single line.
func (p *problems) addSilence(poolID string, hosts []*dao.Host) {
	hosts = slices.DeleteFunc(slices.Clone(hosts), func(host *dao.Host) bool { return host.PoolID != poolID || !silent(host) })
	if len(hosts) <= fewAlike {
		for _, host := range hosts {
			p.fail(aboutHost(host), "is silent%s; check the machine, its agent and its way to ZooKeeper%s", stranded(host), awaitedAdvice("if it is off", host.ID, host))
		}
		return
	}
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = host.Report.Name
	}
	p.fail(aboutPool(poolID), "%d hosts are silent (%s)%s; check their network and their way to ZooKeeper%s",
		len(hosts), firstOf(names, fewAlike), stranded(hosts...), awaitedAdvice("for each that is off", "HOST", hosts...))
}

func stranded(hosts ...*dao.Host) string {
	count := 0
	for _, host := range hosts {
		count += len(assignments(host))
	}
	switch count {
	case 0:
		return ""
	case 1:
		return ", with 1 instance"
	default:
		return fmt.Sprintf(", with %d instances", count)
	}
}

// awaitedAdvice is for hosts with instances that nothing replaces unless an operator says so.
func awaitedAdvice(when, argument string, hosts ...*dao.Host) string {
	if !slices.ContainsFunc(hosts, func(host *dao.Host) bool { return hasMode(host, domain.DisconnectWait) }) {
		return ""
	}
	return fmt.Sprintf("; a service waits rather than move, so %s, run `serviced host declare-gone %s`", when, argument)
}

// merged makes one line of many subjects of a kind that have the same trouble in one pool. It keeps the links of the first.
func (p *problems) merged() *problems {
	type trouble struct{ kind, poolID, message string }
	troubleOf := func(problem *api.Problem) (_ trouble, name string) {
		kind, name, _ := strings.Cut(problem.Subject, " ")
		return trouble{kind, problem.PoolID, problem.Message}, name
	}
	sufferers := map[trouble][]string{}
	for i := range *p {
		if t, name := troubleOf(&(*p)[i]); t.kind == "host" || t.kind == "service" || t.kind == "application" {
			sufferers[t] = append(sufferers[t], name)
		}
	}
	var lines problems
	for _, problem := range *p {
		t, name := troubleOf(&problem)
		switch names := sufferers[t]; {
		case len(names) <= fewAlike:
			lines = append(lines, problem)
		case name == names[0]:
			problem.Subject = t.kind + "s " + firstOf(names, fewAlike)
			lines = append(lines, problem)
		}
	}
	return &lines
}
