package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	records "serviced/dao/history"
	"serviced/domain"
	"serviced/domain/template"
)

const (
	minHistoryAge               = time.Minute
	minHistorySize domain.Bytes = 16 << 20
	minBufferSize  domain.Bytes = 1 << 20
)

func historyFlags() []cli.Flag {
	flag := func(name, value, usage string) cli.Flag {
		return &cli.StringFlag{Name: name, Value: value, Usage: usage}
	}
	return []cli.Flag{
		flag("history-max-age", records.FormatAge(records.DefaultMaxAge), "keep events, audit and logs for this `DURATION`"),
		flag("history-max-size", records.DefaultMaxSize.String(), "keep at most this `SIZE` of them"),
		flag("elastic", "", "keep them in the Elasticsearch or OpenSearch at this `URL`, not on this machine"),
		flag("elastic-user", "", "the `NAME` to sign in there with"),
		flag("elastic-password-file", "", "the `FILE` that holds its password"),
		flag("elastic-api-key-file", "", "the `FILE` that holds an encoded API key, in place of a user"),
		flag("elastic-ca", "", "trust the authorities in this PEM `FILE`, not the system's"),
		flag("history-buffer", records.DefaultMaxBuffered.String(), "the `SIZE` that may wait on disk for Elasticsearch"),
	}
}

// withHistoryFlags adds the names of historyFlags to others.
func withHistoryFlags(names ...string) []string {
	for _, flag := range historyFlags() {
		names = append(names, flag.Names()[0])
	}
	return names
}

// historyOptions reads historyFlags, and the files that they name.
func historyOptions(c *cli.Context) (cfg records.Config, err error) {
	if age := c.String("history-max-age"); age != "" {
		if cfg.MaxAge, err = template.ParseTTL(age); err != nil || cfg.MaxAge < minHistoryAge {
			return cfg, usageErrorf("--history-max-age must be from a minute to 100 years, such as 12h or 30d, not %q", age)
		}
	}
	if cfg.MaxSize, err = sizeOfAtLeast(c, "history-max-size", minHistorySize); err != nil {
		return cfg, err
	}
	if cfg.MaxBuffered, err = sizeOfAtLeast(c, "history-buffer", minBufferSize); err != nil {
		return cfg, err
	}
	if c.String("elastic") != "" {
		cfg.Elastic, err = elasticOptions(c)
		return cfg, err
	}
	for _, name := range []string{"elastic-user", "elastic-password-file", "elastic-api-key-file", "elastic-ca", "history-buffer"} {
		if c.IsSet(name) && c.String(name) != "" {
			fmt.Fprintf(c.App.ErrWriter, "warning: --%s does nothing without --elastic\n", name)
		}
	}
	return cfg, nil
}

// sizeOfAtLeast is 0, which stands for the default, if the flag is empty.
func sizeOfAtLeast(c *cli.Context, flag string, least domain.Bytes) (domain.Bytes, error) {
	size, err := domain.ParseSize(c.String(flag))
	switch {
	case err != nil:
		return 0, usageErrorf("--%s: %w", flag, err)
	case size < least && c.String(flag) != "":
		return 0, usageErrorf("--%s must be at least %s, not %q", flag, least, c.String(flag))
	}
	return size, nil
}

func elasticOptions(c *cli.Context) (records.Elastic, error) {
	contents := map[string]string{}
	for _, flag := range []string{"elastic-password-file", "elastic-api-key-file", "elastic-ca"} {
		path := c.String(flag)
		if path == "" {
			continue
		}
		if !filepath.IsAbs(path) { // it is remembered, and a restart from another directory must find it
			return records.Elastic{}, usageErrorf("--%s must be an absolute path", flag)
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return records.Elastic{}, fmt.Errorf("--%s: %w", flag, err)
		}
		if contents[flag] = strings.TrimRight(string(data), "\r\n"); contents[flag] == "" {
			return records.Elastic{}, fmt.Errorf("--%s: %s is empty", flag, path)
		}
	}
	elastic := records.Elastic{
		URL: c.String("elastic"), User: c.String("elastic-user"),
		Password: contents["elastic-password-file"], APIKey: contents["elastic-api-key-file"], CA: []byte(contents["elastic-ca"]),
	}
	if err := elastic.Check(); err != nil {
		return records.Elastic{}, usageErrorf("--elastic: %w", err)
	}
	return elastic, nil
}
