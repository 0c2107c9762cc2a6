package cli

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain/api"
)

func metricsCommand() *cli.Command {
	printing := func(name, usage string, text func(api.MetricsAccess) string) *cli.Command {
		return &cli.Command{Name: name, Usage: usage, Flags: []cli.Flag{jsonFlag()}, Action: remote(func(s *session) error {
			access, err := s.cluster.MetricsAccess(s.ctx)
			if err != nil || s.Bool("json") {
				return s.show(access, err)
			}
			s.writeText(text(access))
			return nil
		})}
	}
	return &cli.Command{
		Name:  "metrics",
		Usage: "Set Prometheus up to scrape the masters and agents",
		Subcommands: []*cli.Command{
			printing("config", "Print a Prometheus configuration that finds and scrapes every daemon", scrapeConfig),
			printing("ca", "Print the certificate by which Prometheus knows the daemons", func(a api.MetricsAccess) string { return a.CA }),
			printing("token", "Print the token that opens /metrics, and nothing else", func(a api.MetricsAccess) string { return a.Token + "\n" }),
		},
	}
}

// scrapeConfig names a file for the CA, since older releases of Prometheus take none in line.
// Each master is asked for the targets, so that any one will do; Prometheus drops the duplicates.
func scrapeConfig(access api.MetricsAccess) string {
	var out strings.Builder
	credentials := func(indent, serverName string) {
		// Prometheus 2.42 has no default for the type in service discovery.
		fmt.Fprintf(&out, "%sauthorization: {type: Bearer, credentials: %q}\n", indent, access.Token)
		fmt.Fprintf(&out, "%stls_config: {ca_file: serviced-ca.pem, server_name: %s}\n", indent, serverName)
	}
	out.WriteString("# Beside this file, run: serviced metrics ca > serviced-ca.pem\nscrape_configs:\n")
	for _, job := range []struct{ kind, serverName string }{{"masters", api.MasterName}, {"agents", api.AgentName}} {
		fmt.Fprintf(&out, "  - job_name: serviced-%s\n    scrape_interval: 15s\n    scheme: https\n", job.kind)
		credentials("    ", job.serverName)
		out.WriteString("    http_sd_configs:\n")
		for _, master := range access.Masters {
			fmt.Fprintf(&out, "      - url: %q\n", (&url.URL{Scheme: "https", Host: master, Path: "/metrics/" + job.kind}).String())
			credentials("        ", api.MasterName)
		}
	}
	return out.String()
}
