package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"regexp"
	"strings"

	"serviced/domain/api"
)

const advice = `
%[1]s

The example is running. Open the shop in a browser: http://localhost:%[8]s/

Sign in to the cluster's web UI with this link, which works once:

  %[9]s

In another terminal:

  alias serviced=%[2]s

  serviced ui                                 # another sign-in link
  serviced status                             # masters, pools, hosts and anything unwell
  serviced service status                     # every instance, its host and its health
  serviced service logs worker --follow       # all its instances at once
  serviced service why web                    # why each is where it is
  serviced service endpoints web -a --verify  # what it offers and imports, each tried

Change it. This copy of its template gives the shop another title, and is yours to edit:

  serviced apply %[3]s --dry-run
  serviced apply %[3]s --wait
  serviced history shop
  serviced revert shop --wait
  serviced service tune web --instances 6

Take a host out for repair, and put it back to work:

  serviced host drain dev-3 --wait
  serviced host uncordon dev-3
  serviced pool rebalance default

The REST API is at https://%[4]s/api/v3. This gives curl its token and certificate:

  curl --config %[5]s https://%[6]s/api/v3/status

The cluster's own log is %[7]s.
Ctrl-C stops everything and cleans up.
`

// show applies the template, waits until it is healthy, and says what to try. It returns once the tour is over.
func (c *cluster) show(ctx context.Context, template string) error {
	if err := c.await(ctx, func() error { return c.hostsUp(ctx) }); err != nil {
		return err
	}
	first, second, err := c.copyTemplate(template)
	if err != nil {
		return err
	}
	fmt.Printf("Applying %s.\n", template)
	if _, err := c.cli(ctx, "apply", first, "--wait"); err != nil {
		return err
	}
	table, err := c.cli(ctx, "service", "status")
	if err != nil {
		return err
	}
	if len(c.masters) > 0 {
		return c.showHandovers(ctx, table)
	}
	endpoint, err := c.configureCurl()
	if err != nil {
		return err
	}
	link, err := c.cli(ctx, "ui")
	if err != nil {
		return err
	}
	fmt.Printf(advice, table, c.alias(), shellWord(second), endpoint, shellWord(c.file("curl.conf")), api.MasterName, c.file("dev.log"), c.httpPort, link)
	select {
	case <-ctx.Done():
		return nil
	case <-c.daemons[0].ended:
		return c.daemons[0].failure()
	}
}

func (c *cluster) alias() string {
	return shellWord(shellWord(c.program) + " --config-file " + shellWord(c.adminFile))
}

func (c *cluster) adminSettings() (map[string]string, error) {
	text, err := os.ReadFile(c.adminFile)
	admin := map[string]string{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		admin[key] = strings.Trim(value, "'")
	}
	return admin, err
}

// configureCurl restates admin.conf in curl's terms, and returns the master's address.
func (c *cluster) configureCurl() (string, error) {
	admin, err := c.adminSettings()
	if err != nil {
		return "", err
	}
	ca, err := base64.StdEncoding.DecodeString(admin["SERVICED_CA"])
	if err != nil {
		return "", fmt.Errorf("read the CA in admin.conf: %w", err)
	}
	if err := os.WriteFile(c.file("curl-ca.pem"), ca, 0o600); err != nil {
		return "", err
	}
	endpoint := admin["SERVICED_ENDPOINT"]
	config := fmt.Sprintf("cacert = %q\nheader = %q\nconnect-to = %q\nnoproxy = \"*\"\n",
		c.file("curl-ca.pem"), "Authorization: Bearer "+admin["SERVICED_TOKEN"], api.MasterName+"::"+endpoint)
	return endpoint, os.WriteFile(c.file("curl.conf"), []byte(config), 0o600)
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
