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
%s

The example is running. In another terminal:

  alias serviced=%s

  serviced status                            # masters, pools, hosts and anything unwell
  serviced service status                    # every instance and its host
  serviced service logs worker/0 --follow
  serviced service tune web --instances 6
  serviced service restart billing

The REST API is at https://%s/api/v3. This gives curl its token and certificate:

  curl --config %s https://%s/api/v3/status

The cluster's own log is %s.
Ctrl-C stops everything and cleans up.
`

// show deploys the template, waits until it runs, and says what to try.
func (c *cluster) show(ctx context.Context, template string) error {
	if err := c.await(ctx, func() error { return c.hostsUp(ctx) }); err != nil {
		return err
	}
	fmt.Printf("Deploying %s.\n", template)
	if err := c.deploy(ctx, template); err != nil {
		return err
	}
	if err := c.await(ctx, func() error { return c.instancesStarted(ctx) }); err != nil {
		return err
	}
	table, err := c.cli(ctx, "service", "status")
	if err != nil {
		return err
	}
	endpoint, err := c.configureCurl()
	if err != nil {
		return err
	}
	alias := shellWord(shellWord(c.program) + " --config-file " + shellWord(c.file("admin.conf")))
	fmt.Printf(advice, table, alias, endpoint, shellWord(c.file("curl.conf")), api.MasterName, c.file("dev.log"))
	return nil
}

// configureCurl restates admin.conf in curl's terms, and returns the master's address.
func (c *cluster) configureCurl() (string, error) {
	text, err := os.ReadFile(c.file("admin.conf"))
	if err != nil {
		return "", err
	}
	admin := map[string]string{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		admin[key] = strings.Trim(value, "'")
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
