package plan

import (
	"fmt"
	"strings"

	"serviced/domain"
)

// A taint is a cordon that some services are exempt from: what a host has stays, also through restarts and updates.
// A class is like a constraint: an instance leaves a host that falls below it.

// repels reports whether a host has a taint that a service does not tolerate.
func (h *host) repels(s *service) bool {
	return len(h.Taints) > 0 && domain.Untolerated(h.Taints, s.Tolerations) != ""
}

// repelledBy is repels, but lets an instance stay on its host, and go to its volume.
func (a *ask) repelledBy(h *host) bool {
	if !h.repels(a.service) {
		return false
	}
	return (a.home == nil || a.home.host != h) && (!a.berth.entered || a.berth.hostID != h.ID)
}

func (h *host) outclassedBy(s *service) bool { return h.CPUClass < s.CPUClass }

// describeStanding words ruleTaints and ruleClass.
func (s *service) describeStanding(rule rules, example *host) string {
	switch {
	case rule == ruleTaints:
		return fmt.Sprintf("tainted (%s has %s, which it does not tolerate)", example.Name, domain.Untolerated(example.Taints, s.Tolerations))
	case example.CPUClass == 0:
		return fmt.Sprintf("below CPU class %d (%s reports no class)", s.CPUClass, example.Name)
	default:
		return fmt.Sprintf("below CPU class %d (%s has class %d)", s.CPUClass, example.Name, example.CPUClass)
	}
}

func (s *service) standingRules() (rules []string) {
	if s.CPUClass > 0 {
		rules = append(rules, fmt.Sprintf("hosts must have CPU class %d or higher", s.CPUClass))
	}
	if len(s.Tolerations) > 0 {
		rules = append(rules, "it tolerates these taints: "+join(s.Tolerations, ", "))
	}
	return rules
}

// standingRemedies names what would let a service onto a host that only ruleTaints or ruleClass keeps it from.
func (s *service) standingRemedies(rule rules, h *host) []string {
	if rule == ruleClass {
		if h.CPUClass == 0 {
			return []string{fmt.Sprintf("drop CPUClass, or start the agent of host %s with --cpu-class", h.Name)}
		}
		return []string{fmt.Sprintf("accept host %s: lower CPUClass to %d", h.Name, h.CPUClass)}
	}
	var taints, removals []string
	for _, taint := range h.Taints {
		if !taint.ToleratedBy(s.Tolerations) {
			taints, removals = append(taints, string(taint)), append(removals, taint.Key()+"-")
		}
	}
	return []string{
		fmt.Sprintf("let it onto host %s: add %s to its Tolerations", h.Name, join(taints, " and ")),
		fmt.Sprintf("let all services onto host %s: `serviced host taint %s %s`", h.Name, h.ID, join(removals, " ")),
	}
}

func join[S ~string](words []S, separator string) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return strings.Join(texts, separator)
}
