package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"serviced/domain"
	"serviced/domain/api"
)

// Overview gives the cluster at a glance.
func (c *Client) Overview(ctx context.Context) (api.Overview, error) {
	return get[api.Overview](ctx, c, "overview")
}

// Placements gives every host of a pool with its instances. An empty ID gives all pools'.
func (c *Client) Placements(ctx context.Context, poolID string) (api.Placements, error) {
	return call[api.Placements](ctx, c, &request{method: http.MethodGet, path: []string{"placements"}, query: url.Values{"pool": {poolID}}})
}

// HostInstances lists a host's instances.
func (c *Client) HostInstances(ctx context.Context, host string) ([]api.HostInstance, error) {
	return get[[]api.HostInstance](ctx, c, "hosts", host, "instances")
}

// Waiting says what has yet to start or move, and why.
func (c *Client) Waiting(ctx context.Context) ([]api.Waiting, error) {
	return get[[]api.Waiting](ctx, c, "waiting")
}

// Changes tells each what to read again, beginning with all topics, until ctx is done, each fails or the master goes.
func (c *Client) Changes(ctx context.Context, each func(api.Changes) error) error {
	answer, err := c.send(ctx, &request{method: http.MethodGet, path: []string{"changes"}, stream: true})
	if err != nil {
		return err
	}
	defer answer.stream.Close()
	for lines := bufio.NewReader(answer.stream); err == nil; {
		var line []byte
		line, err = lines.ReadBytes('\n')
		data, isData := bytes.CutPrefix(line, []byte("data: "))
		if err != nil || !isData {
			continue
		}
		var changes api.Changes
		if err = json.Unmarshal(data, &changes); err == nil {
			if err := each(changes); err != nil {
				return err
			}
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	cause, _ := diagnose(err)
	return domain.Errorf(domain.Unavailable, "the stream of changes was cut off (%s): check the master", cause)
}

// CompileTemplate checks a template, or makes one of a Compose file that needs no other file.
func (c *Client) CompileTemplate(ctx context.Context, source api.Source) (api.Compiled, error) {
	return callWith[api.Compiled](ctx, c, &request{method: http.MethodPost, path: []string{"templates", "compile"}, dryRun: true}, source)
}

// PreviewDeployment checks a deployment, and says where its instances would go once started.
func (c *Client) PreviewDeployment(ctx context.Context, deployment api.Deployment) (api.Outcome, error) {
	return c.plan(ctx, true, deployment, "deployments", "preview")
}

// PreviewEdit says what replacing a service by a document would change.
func (c *Client) PreviewEdit(ctx context.Context, id string, doc api.Document) (api.Outcome, error) {
	req := documentRequest(http.MethodPost, doc, "services", id, "preview")
	req.dryRun = true
	return call[api.Outcome](ctx, c, req)
}

// RollOutEdit replaces a service by a document, and rolls that out. It returns before the instances are healthy: see Rollout.
func (c *Client) RollOutEdit(ctx context.Context, id string, doc api.Document) (api.Result, error) {
	req := documentRequest(http.MethodPut, doc, "services", id)
	req.query.Set("rollout", "true")
	return call[api.Result](ctx, c, req)
}

// BackupFile writes an archive that the master has encrypted with a passphrase. It returns nil only if the archive is whole.
func (c *Client) BackupFile(ctx context.Context, passphrase string, to io.Writer) error {
	answer, err := c.send(ctx, &request{
		method: http.MethodPost, path: []string{"backup", "file"}, stream: true, slow: true,
		body: []byte(url.Values{"passphrase": {passphrase}}.Encode()), contentType: "application/x-www-form-urlencoded",
	})
	if err != nil {
		return err
	}
	defer answer.stream.Close()
	if _, err := io.Copy(to, answer.stream); err != nil {
		return fmt.Errorf("the backup is not whole: %w", err)
	}
	return nil
}
