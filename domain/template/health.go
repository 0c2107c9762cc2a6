package template

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"serviced/domain"
)

const day = 24 * 60 * 60

func withDefaults(check domain.HealthCheck) domain.HealthCheck {
	check.Interval = cmp.Or(max(check.Interval, 0), 5)
	check.Timeout = cmp.Or(max(check.Timeout, 0), 30)
	check.Tolerance = cmp.Or(max(check.Tolerance, 0), 2)
	return check
}

func normalizeCheck(check domain.HealthCheck) domain.HealthCheck {
	if !isTemplate(check.HTTP) {
		check.HTTP = checkURL(check.HTTP)
	}
	if !isTemplate(check.TCP) {
		check.TCP = checkAddress(check.TCP)
	}
	return check
}

// checkURL writes out the short forms 8080, :8080/health, /health and host:8080/health. Any other text stays as it is.
func checkURL(text string) string {
	text = strings.TrimSpace(text)
	authority := text
	if end := strings.IndexAny(text, "/?"); end >= 0 {
		authority = text[:end]
	}
	switch _, port, err := net.SplitHostPort(authority); {
	case isPort(authority):
		return "http://localhost:" + text
	case strings.HasPrefix(text, "/"), strings.HasPrefix(text, ":") && isPort(port):
		return "http://localhost" + text
	case authority == "localhost", err == nil && isPort(port):
		return "http://" + text
	default:
		return text
	}
}

// checkAddress is PORT or HOST:PORT.
func checkAddress(text string) string {
	text = strings.TrimSpace(text)
	if port, ok := strings.CutPrefix(text, ":"); ok && isPort(port) {
		return port
	}
	return text
}

// checkTexts are a check's Script, HTTP and TCP, and then the words of its Exec.
func checkTexts(at *place, name string, check domain.HealthCheck) []text {
	at = at.field("HealthChecks").entry(name)
	ifSet := func(key, source string, rule func(string) error) text {
		if source == "" {
			rule = nil
		}
		return text{at: at.field(key), source: source, rule: rule}
	}
	texts := []text{ifSet("Script", check.Script, validScript), ifSet("HTTP", check.HTTP, validURL), ifSet("TCP", check.TCP, validTarget)}
	return append(texts, programTexts(at.field("Exec"), check.Exec)...)
}

func validScript(result string) error {
	if result == "" {
		return errors.New("comes to nothing, so there is nothing to try: write true for a check that passes")
	}
	return withoutNUL(result)
}

func validURL(result string) error {
	u, err := url.Parse(checkURL(result))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.Port() != "" && !isPort(u.Port()) {
		return fmt.Errorf("must be a port and a path such as :8080/health, or an http or https URL, not %s", quote(result))
	}
	return nil
}

func validTarget(result string) error {
	address := checkAddress(result)
	if host, port, err := net.SplitHostPort(address); isPort(address) || err == nil && isPort(port) && !strings.ContainsAny(host, "/ ") {
		return nil
	}
	return fmt.Errorf("must be a port from 1 to 65535, or host:port, not %s", quote(result))
}

func (v *validator) healthCheck(at *place, check domain.HealthCheck) {
	if !(check.Interval >= 0 && check.Interval <= day) {
		v.fault(at.field("Interval"), "must be from 0 to %d seconds, not %g", day, check.Interval)
	}
	if !(check.Timeout <= day) {
		v.fault(at.field("Timeout"), "must be at most %d seconds, not %g", day, check.Timeout)
	}
	if check.KillCountLimit < 0 {
		v.fault(at.field("KillCountLimit"), "must be 0 or more, not %d", check.KillCountLimit)
	}
	if len(check.KillExitCodes) > 0 && check.KillCountLimit == 0 {
		v.fault(at.field("KillExitCodes"), "needs a KillCountLimit")
	}
	var kinds []string
	for kind, set := range sorted(map[string]bool{"Script": check.Script != "", "Exec": len(check.Exec) > 0, "HTTP": check.HTTP != "", "TCP": check.TCP != ""}) {
		if set {
			kinds = append(kinds, kind)
		}
	}
	switch {
	case len(kinds) > 1:
		v.fault(at, "has %s, but a check is of one kind: make a check of each", strings.Join(kinds, " and "))
	case len(kinds) == 0 && !v.echoes(at.field("Exec")) && !v.echoes(at.field("Script")) && !v.echoes(at.field("HTTP")) && !v.echoes(at.field("TCP")):
		v.fault(at, "needs one of Script, Exec, HTTP and TCP")
	}
}
