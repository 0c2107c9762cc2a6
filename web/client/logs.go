package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"

	"serviced/domain"
)

// Logs hands an instance's output to each, piece by piece, until it ends, ctx is done or each fails.
// It returns nil only if the output was complete.
func (c *Client) Logs(ctx context.Context, serviceID string, index int, options domain.LogOptions, each func(domain.LogChunk) error) error {
	return c.logs(ctx, []string{"services", serviceID, "instances", strconv.Itoa(index), "logs"}, options, each)
}

func (c *Client) logs(ctx context.Context, path []string, options domain.LogOptions, each func(domain.LogChunk) error) error {
	answer, err := c.send(ctx, &request{
		method: http.MethodGet,
		path:   path,
		query: url.Values{
			"follow":     {strconv.FormatBool(options.Follow)},
			"tail":       {strconv.Itoa(options.Tail)},
			"timestamps": {strconv.FormatBool(options.Timestamps)},
		},
		stream: true,
	})
	if err != nil {
		return err
	}
	defer answer.stream.Close()

	for lines := json.NewDecoder(answer.stream); ; {
		var chunk domain.LogChunk
		if err := lines.Decode(&chunk); err != nil {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			what, _ := diagnose(err)
			return domain.Errorf(domain.Unavailable, "the output was cut off (%s): check the master and the instance's host", what)
		}
		if len(chunk.Data) > 0 {
			if err := each(domain.LogChunk{Stderr: chunk.Stderr, Data: chunk.Data}); err != nil {
				return err
			}
		}
		if chunk.Error != "" {
			return domain.Errorf(domain.Unavailable, "the output was cut off: %s", chunk.Error)
		}
		if chunk.End {
			return nil
		}
	}
}
