package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

func serviceEndpointsCommand() *cli.Command {
	return &cli.Command{
		Name: "endpoints", ArgsUsage: "SERVICE",
		Usage: "List a service's exports or imports, and try them",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "imports", Aliases: []string{"i"}, Usage: "list its imports, and not its exports"},
			&cli.BoolFlag{Name: "all", Aliases: []string{"a"}, Usage: "list both"},
			&cli.BoolFlag{Name: "verify", Aliases: []string{"v"}, Usage: "try every endpoint of each instance from its host, and exit 1 if any fails"},
			jsonFlag(), fieldsFlag(endpointTable(true)),
		},
		Action: remote(listEndpoints),
	}
}

func endpointTable(imports bool) table[api.Endpoint] {
	port := func(number uint16) string {
		if number == 0 {
			return ""
		}
		return strconv.Itoa(int(number))
	}
	t := table[api.Endpoint]{
		usual: "Name,ServiceID,Endpoint,Purpose,Host,HostIP,HostPort,ContainerID,ContainerIP,ContainerPort",
		empty: "no endpoints found",
		columns: []column[api.Endpoint]{
			{"Name", func(e api.Endpoint) string {
				if e.Index == nil {
					return e.Service
				}
				return domain.Slot(e.Service, *e.Index)
			}},
			{"ServiceID", func(e api.Endpoint) string { return e.ServiceID }},
			{"Endpoint", func(e api.Endpoint) string { return e.Application }},
			{"Purpose", func(e api.Endpoint) string { return e.Purpose }},
			{"Host", func(e api.Endpoint) string { return e.HostName }},
			{"HostIP", func(e api.Endpoint) string { return e.HostIP }},
			{"HostPort", func(e api.Endpoint) string { return port(e.HostPort) }},
			{"ContainerID", func(e api.Endpoint) string { return fmt.Sprintf("%.12s", e.ContainerID) }},
			{"ContainerIP", func(e api.Endpoint) string { return e.ContainerIP }},
			{"ContainerPort", func(e api.Endpoint) string { return port(e.ContainerPort) }},
			{"EndpointName", func(e api.Endpoint) string { return e.Name }},
			{"Matches", func(e api.Endpoint) string {
				if e.Purpose == domain.PurposeExport {
					return ""
				}
				return cmp.Or(strings.Join(e.Matches, ","), "nothing")
			}},
		},
	}
	if imports {
		t.usual += ",Matches"
	} else {
		t.empty = "no exports found; --all lists imports too"
	}
	return t
}

func listEndpoints(s *session) error {
	s.warnUnlessTable(!s.Bool("json"))
	match, err := s.findService(s.arg(0))
	if err != nil {
		return err
	}
	found, err := s.cluster.Endpoints(s.ctx, match.ID, s.Bool("verify"))
	if err != nil {
		return err
	}
	found.Endpoints = slices.DeleteFunc(found.Endpoints, func(e api.Endpoint) bool {
		return !s.Bool("all") && s.Bool("imports") == (e.Purpose == domain.PurposeExport)
	})
	if s.Bool("json") {
		err = s.printJSON(found)
	} else {
		err = endpointTable(s.Bool("all") || s.Bool("imports")).print(s, found.Endpoints)
	}
	if err != nil || !s.Bool("verify") {
		return err
	}
	return s.reportFindings(match.Path, found.Findings)
}

func (s *session) reportFindings(path string, findings []api.Finding) error {
	failures := 0
	for _, f := range findings {
		if f.Error == "" {
			continue
		}
		failures++
		subject := domain.Slot(path, f.Index)
		if f.HostName != "" {
			subject += " on " + f.HostName
		}
		if f.Endpoint != "" {
			subject += ": endpoint " + f.Endpoint
		}
		if f.Peer != "" {
			subject += ", to " + f.Peer
		}
		s.notef("%s", escape(subject+": "+f.Error))
	}
	switch {
	case failures > 0:
		return fmt.Errorf("%d of %d checks failed", failures, len(findings))
	case len(findings) == 0:
		s.notef("There was no TCP endpoint to try.")
	default:
		s.notef("%d of %[1]d checks passed.", len(findings))
	}
	return nil
}

// parseEndpoints reads the -p and -q of service add. Each is named after its application, as far as that tells them apart.
func parseEndpoints(s *session) (endpoints []domain.Endpoint, err error) {
	for _, kind := range []struct{ flag, purpose string }{{"p", domain.PurposeExport}, {"q", domain.PurposeImport}} {
		for _, text := range s.StringSlice(kind.flag) {
			parts := strings.SplitN(text, ":", 3)
			if len(parts) < 3 || parts[2] == "" {
				return nil, usageErrorf("%s: %q is not PROTO:PORT:APP, such as tcp:5432:db", dashed(kind.flag), text)
			}
			protocol, protocolErr := parseTransport(parts[0])
			port, portErr := parsePort(parts[1])
			if err := errors.Join(protocolErr, portErr); err != nil {
				return nil, usageErrorf("%s %s: %w", dashed(kind.flag), text, err)
			}
			e := domain.Endpoint{Name: parts[2], Purpose: kind.purpose, Protocol: protocol, PortNumber: port, Application: parts[2]}
			if slices.ContainsFunc(endpoints, func(other domain.Endpoint) bool { return other.Name == e.Name }) {
				e.Name = fmt.Sprintf("%s-%s-%s-%d", e.Name, e.Purpose, protocol, port)
			}
			endpoints = append(endpoints, e)
		}
	}
	return endpoints, nil
}
