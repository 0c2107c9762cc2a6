package cli

import (
	"net/netip"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/cli/internal/conf"
	"serviced/node"
)

func containerFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "docker-dns", Usage: "the DNS servers of new containers, as `IP,...`; by default the engine's"},
		&cli.StringFlag{Name: "docker-log-driver", DefaultText: "json-file", Usage: "the engine's log `DRIVER` for new containers"},
		&cli.StringFlag{Name: "docker-log-config", Usage: "that driver's options, as `NAME=VALUE,...`"},
	}
}

func containerOptions(c *cli.Context) (node.ContainerOptions, error) {
	options := node.ContainerOptions{DNS: conf.SplitList(c.String("docker-dns")), LogDriver: c.String("docker-log-driver"), LogOptions: map[string]string{}}
	for _, server := range options.DNS {
		if _, err := netip.ParseAddr(server); err != nil {
			return options, usageErrorf("--docker-dns: %q is not an IP address", server)
		}
	}
	for _, option := range conf.SplitList(c.String("docker-log-config")) {
		name, value, found := strings.Cut(option, "=")
		if !found || name == "" {
			return options, usageErrorf("--docker-log-config takes NAME=VALUE,..., such as max-file=5,max-size=10m")
		}
		options.LogOptions[name] = value
	}
	return options, nil
}
