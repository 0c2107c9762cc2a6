package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain/api"
)

const publicNaming = "ENDPOINT is the Application or the Name of one of the service's exports. The change takes effect at once, and restarts nothing."

func publicEndpointsCommand() *cli.Command {
	list := listPublicCommand("", "List the virtual hosts and public ports, and where they are reached")
	list.Flags = append(list.Flags,
		&cli.BoolFlag{Name: "ports", Usage: "list only public ports"},
		&cli.BoolFlag{Name: "vhosts", Usage: "list only virtual hosts"})
	restart := func() cli.Flag { return &cli.BoolFlag{Name: "restart", Aliases: []string{"r"}, Hidden: true} }
	return &cli.Command{
		Name:  "public-endpoints",
		Usage: "Manage virtual hosts and public ports",
		Subcommands: []*cli.Command{list, {
			Name:  "port",
			Usage: "Manage public ports",
			Subcommands: publicCommands(api.PublicPort, "public port", "ADDRESS", &cli.Command{
				ArgsUsage:   "SERVICE ENDPOINT ADDRESS PROTOCOL ENABLED",
				Description: "ADDRESS is :PORT or IP:PORT. PROTOCOL is https, http, other-tls or other. ENABLED is true or false.\n" + publicNaming,
				Flags: []cli.Flag{
					&cli.BoolFlag{Name: "proxy-protocol", Usage: "start each TCP connection to an instance with a PROXY header, which names the client"}, restart(),
				},
			}),
		}, {
			Name:  "vhost",
			Usage: "Manage virtual hosts",
			Subcommands: publicCommands(api.PublicVHost, "virtual host", "NAME", &cli.Command{
				ArgsUsage:   "SERVICE ENDPOINT NAME ENABLED",
				Description: "NAME is a whole host name, or the first label of any. ENABLED is true or false.\n" + publicNaming,
				Flags:       []cli.Flag{&cli.BoolFlag{Name: "https-only", Usage: "answer plain HTTP with a redirect"}, restart()},
			}),
		}},
	}
}

// publicCommands completes the command that adds one kind of public endpoint, and puts it among the others.
func publicCommands(kind, noun, argument string, add *cli.Command) []*cli.Command {
	add.Name, add.Usage = "add", "Add a "+noun
	add.Action = changePublic(kind, func(s *session, id string, public api.PublicSwitch) (api.Result, error) {
		s.warnIgnored("no restart is needed", "restart")
		request := api.Publication{PublicSwitch: public, HTTPSOnly: s.Bool("https-only"), ProxyProtocol: s.Bool("proxy-protocol")}
		if kind == api.PublicPort {
			request.Protocol = s.arg(3)
		}
		return s.cluster.Publish(s.ctx, id, request)
	})
	return []*cli.Command{listPublicCommand(kind, "List the "+noun+"s, and where they are reached"), add, {
		Name: "remove", Aliases: []string{"rm"}, ArgsUsage: "SERVICE ENDPOINT " + argument,
		Usage: "Remove a " + noun, Description: publicNaming,
		Action: changePublic(kind, func(s *session, id string, public api.PublicSwitch) (api.Result, error) {
			return s.cluster.Unpublish(s.ctx, id, public.PublicName)
		}),
	}, {
		Name: "enable", ArgsUsage: "SERVICE ENDPOINT " + argument + " ENABLED",
		Usage: "Enable a " + noun + " with true, or disable it with false", Description: publicNaming,
		Action: changePublic(kind, func(s *session, id string, public api.PublicSwitch) (api.Result, error) {
			return s.cluster.SwitchPublic(s.ctx, id, public)
		}),
	}}
}

// changePublic reads the arguments SERVICE ENDPOINT NAME, and ENABLED if more follow. It prints the name.
func changePublic(kind string, change func(s *session, id string, public api.PublicSwitch) (api.Result, error)) cli.ActionFunc {
	return remote(func(s *session) (err error) {
		public := api.PublicSwitch{PublicName: api.PublicName{Type: kind, Endpoint: s.arg(1), Name: s.arg(2)}}
		if last := s.arg(s.NArg() - 1); s.NArg() > 3 {
			if public.Enabled, err = strconv.ParseBool(last); err != nil {
				return usageErrorf("ENABLED must be true or false, not %q", last)
			}
		}
		match, err := s.findService(s.arg(0))
		if err != nil {
			return err
		}
		return s.report(change(s, match.ID, public))
	})
}

func listPublicCommand(kind, usage string) *cli.Command {
	return &cli.Command{
		Name: "list", ArgsUsage: "[SERVICE] [ENDPOINT]", Usage: usage,
		Description: "With SERVICE, it lists those of that service and of all below it.",
		Flags:       listFlags(publicTable()),
		Action:      remote(func(s *session) error { return listPublic(s, kind) }),
	}
}

func listPublic(s *session, kind string) (err error) {
	s.warnUnlessTable(!s.Bool("json"))
	if ports := s.Bool("ports"); ports && !s.Bool("vhosts") {
		kind = api.PublicPort
	} else if !ports && s.Bool("vhosts") {
		kind = api.PublicVHost
	}
	var match api.Match
	if s.NArg() > 0 {
		if match, err = s.findService(s.arg(0)); err != nil {
			return err
		}
	}
	list, err := s.cluster.PublicEndpoints(s.ctx, match.ID)
	if err != nil {
		return err
	}
	return publicTable().list(s, slices.DeleteFunc(list, func(p api.PublicEndpoint) bool {
		return (kind != "" && p.Type != kind) || (s.NArg() > 1 && !strings.EqualFold(p.Endpoint, s.arg(1)) && !strings.EqualFold(p.EndpointName, s.arg(1)))
	}))
}

func publicTable() table[api.PublicEndpoint] {
	return table[api.PublicEndpoint]{
		usual: "Service,ServiceID,Endpoint,Type,Protocol,Name,Enabled,Reached",
		empty: "no public endpoints found; add one with: serviced service public-endpoints vhost add",
		columns: []column[api.PublicEndpoint]{
			{"Service", func(p api.PublicEndpoint) string { return p.Service }},
			{"ServiceID", func(p api.PublicEndpoint) string { return p.ServiceID }},
			{"Endpoint", func(p api.PublicEndpoint) string { return p.Endpoint }},
			{"Type", func(p api.PublicEndpoint) string { return p.Type }},
			{"Protocol", func(p api.PublicEndpoint) string { return p.Protocol }},
			{"Name", func(p api.PublicEndpoint) string { return p.Name }},
			{"Enabled", func(p api.PublicEndpoint) string { return strconv.FormatBool(p.Enabled) }},
			{"Path", func(p api.PublicEndpoint) string { return p.Path }},
			{"HTTPSOnly", func(p api.PublicEndpoint) string { return strconv.FormatBool(p.HTTPSOnly) }},
			{"ProxyProtocol", func(p api.PublicEndpoint) string { return strconv.FormatBool(p.ProxyProtocol) }},
			{"Reached", func(p api.PublicEndpoint) string {
				if p.Enabled && len(p.Reached) == 0 {
					return "nowhere: see serviced status"
				}
				return reached(p.Reached)
			}},
		},
	}
}

// reached is such as "http://a.example, https://a.example (on h1, h2)". Neighbours with the same hosts name them once.
func reached(reaches []api.Reach) string {
	const mostPlaces, mostHosts = 4, 3
	places := make([]string, len(reaches))
	for i, reach := range reaches {
		places[i] = reach.At
		if shared := i+1 < min(len(reaches), mostPlaces) && slices.Equal(reach.Hosts, reaches[i+1].Hosts); !shared && len(reach.Hosts) > 0 {
			places[i] += " (on " + firstOf(reach.Hosts, mostHosts) + ")"
		}
	}
	return firstOf(places, mostPlaces)
}

// noteEntrances says where the applications of an apply or a revert are reached.
func (s *session) noteEntrances(apps []api.AppChange) {
	verb := "is"
	if s.Bool("dry-run") {
		verb = "would be"
	}
	for _, app := range apps {
		for _, public := range app.Public {
			place := reached(public.Reached)
			if public.Type == api.PublicHostPort {
				place = public.Name + "/" + public.Protocol + " of the hosts that run it"
			}
			if place != "" {
				s.notef("%s", escape(fmt.Sprintf("%s %s reached at %s", public.Path, verb, place)))
			}
		}
	}
}
