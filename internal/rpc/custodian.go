package rpc

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"serviced/domain"
)

const (
	pathCustodian = "/v1/custodian/"

	// A call may take hours, so it is pings that show a frozen or cut-off agent.
	custodianPing     = 2 * time.Second
	custodianPatience = 6 * time.Second
	custodianIdle     = idleTimeout * 3 / 4
)

// custodianLine is one line of a reply. All but the last tell of progress.
type custodianLine struct {
	Done, Total int64         `json:",omitempty"`
	End         bool          `json:",omitempty"`
	Saved       *Saved        `json:",omitempty"`
	Error       *domain.Error `json:",omitempty"`
}

type unusedRequest struct {
	App    string
	Copies []domain.Copy
}

type deleteRequest struct {
	App    string
	Doomed domain.Copy
}

type sharedRequest struct {
	Mount domain.SharedMount
	Mark  bool
}

// Custodian is a host's. A call that gets no reply, or only part of one, fails as Unavailable, although the host may have acted on it.
func (a *Agents) Custodian(hostID, address string) Custodian {
	return &custodianClient{agents: a, hostID: hostID, address: address}
}

type custodianClient struct {
	agents          *Agents
	hostID, address string
}

func (c *custodianClient) ask(ctx context.Context, verb string, in any, progress Progress) (*Saved, error) {
	last, err := c.follow(ctx, verb, in, progress)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case domain.KindOf(err) == domain.Unavailable:
		return nil, fmt.Errorf("no answer from the agent at %s: %w", c.address, err)
	case err != nil:
		return nil, err
	case last.Error != nil:
		return nil, last.Error
	}
	return last.Saved, nil
}

func (c *custodianClient) follow(ctx context.Context, verb string, in any, progress Progress) (*custodianLine, error) {
	body, err := post(ctx, c.agents.link(c.hostID), c.address, pathCustodian+verb, in)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	for lines := json.NewDecoder(body); ; {
		var line custodianLine
		if err := lines.Decode(&line); err != nil {
			return nil, domain.Errorf(domain.Unavailable, "its reply broke off: %v", err)
		}
		if line.End {
			_, _ = io.CopyN(io.Discard, body, 2) // ends the stream without a reset
			return &line, nil
		}
		if progress != nil {
			progress(line.Done, line.Total)
		}
	}
}

func (c *custodianClient) tell(ctx context.Context, verb string, in any, progress Progress) error {
	_, err := c.ask(ctx, verb, in, progress)
	return err
}

func (c *custodianClient) Begin(ctx context.Context, order SaveOrder, progress Progress) error {
	return c.tell(ctx, "begin", order, progress)
}

func (c *custodianClient) Pause(ctx context.Context, order PauseOrder) error {
	return c.tell(ctx, "pause", order, nil)
}

func (c *custodianClient) Take(ctx context.Context, order Order) error {
	return c.tell(ctx, "take", order, nil)
}

func (c *custodianClient) Resume(ctx context.Context, order Order) error {
	return c.tell(ctx, "resume", order, nil)
}

func (c *custodianClient) Finish(ctx context.Context, order Order, progress Progress) (*Saved, error) {
	return c.ask(ctx, "finish", order, progress)
}

func (c *custodianClient) Abandon(ctx context.Context, order Order) error {
	return c.tell(ctx, "abandon", order, nil)
}

func (c *custodianClient) Restore(ctx context.Context, order RestoreOrder, progress Progress) error {
	return c.tell(ctx, "restore", order, progress)
}

func (c *custodianClient) Unused(ctx context.Context, appID string, copies []domain.Copy) error {
	return c.tell(ctx, "unused", unusedRequest{App: appID, Copies: copies}, nil)
}

func (c *custodianClient) Delete(ctx context.Context, appID string, doomed domain.Copy) error {
	return c.tell(ctx, "delete", deleteRequest{App: appID, Doomed: doomed}, nil)
}

func (c *custodianClient) SaveImage(ctx context.Context, order ImageOrder, progress Progress) (*Saved, error) {
	return c.ask(ctx, "save-image", order, progress)
}

func (c *custodianClient) LoadImage(ctx context.Context, order ImageOrder, progress Progress) error {
	return c.tell(ctx, "load-image", order, progress)
}

func (c *custodianClient) CheckShared(ctx context.Context, mount domain.SharedMount, mark bool) error {
	return c.tell(ctx, "check-shared", sharedRequest{Mount: mount, Mark: mark}, nil)
}
