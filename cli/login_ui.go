package cli

import (
	"net/url"
	"time"

	"github.com/urfave/cli/v2"

	"serviced/domain/api"
	"serviced/internal/rpc"
)

func uiCommand() *cli.Command {
	return &cli.Command{
		Name:        "ui",
		Usage:       "Print a link that signs a browser in to the web UI",
		Description: "The link works once, within ten minutes, on any master. The browser gets your rights.",
		Flags:       []cli.Flag{jsonFlag()},
		Action: remote(func(s *session) error {
			link, err := s.cluster.SignInLink(s.ctx)
			if err != nil {
				return err
			}
			address := s.uiOrigin() + link.Path
			if s.Bool("json") {
				return s.printJSON(struct {
					URL string
					api.SignInLink
				}{address, link})
			}
			s.linef("%s", address)
			if isTerminal(s.App.Writer) {
				s.notef("Open it within %.0f minutes. It works once, for whoever has it.", time.Until(link.Expires).Minutes())
			}
			return nil
		}),
	}
}

// uiOrigin spares the browser a certificate warning where that is safe.
func (s *session) uiOrigin() string {
	origin := url.URL{Scheme: "https", Host: s.cluster.Master()}
	if rpc.IsLoopback(origin.Hostname()) && s.cluster.ServesPlain(s.ctx) {
		origin.Scheme = "http"
	}
	return origin.String()
}
