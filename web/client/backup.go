package client

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"serviced/domain"
	"serviced/domain/api"
)

// maxEventBytes has room for the failures of many applications.
const maxEventBytes = 4 << 20

// EstimateBackup says what a backup would hold.
func (c *Client) EstimateBackup(ctx context.Context, backup api.Backup) (api.BackupEstimate, error) {
	return callWith[api.BackupEstimate](ctx, c, &request{method: http.MethodPost, path: []string{"backup", "estimate"}, dryRun: true}, backup)
}

// Backup writes an archive of the whole cluster, and tells each how that goes. It returns nil only if the archive is whole.
func (c *Client) Backup(ctx context.Context, backup api.Backup, to io.Writer, each func(api.BackupEvent) error) error {
	body, err := json.Marshal(backup)
	if err != nil {
		return err
	}
	return c.follow(ctx, &request{method: http.MethodPost, path: []string{"backup"}, body: body, contentType: "application/json", stream: true}, to, each)
}

// Restore sends an archive, which must not be encrypted, and tells each how its restore goes. Open is called for each master that is tried.
func (c *Client) Restore(ctx context.Context, restore api.Restore, open func() (io.ReadCloser, error), each func(api.BackupEvent) error) error {
	return c.follow(ctx, &request{
		method: http.MethodPost, path: []string{"restore"}, open: open, contentType: "application/gzip", stream: true,
		query:  url.Values{"force-restart": {strconv.FormatBool(restore.ForceRestart)}, "no-credentials": {strconv.FormatBool(restore.NoCredentials)}},
		header: http.Header{api.RecoveryKeyHeader: {restore.RecoveryKey}},
	}, io.Discard, each)
}

func (c *Client) follow(ctx context.Context, req *request, data io.Writer, each func(api.BackupEvent) error) error {
	answer, err := c.send(ctx, req)
	if err != nil {
		return err
	}
	defer answer.stream.Close()
	cutOff := func(err error) error {
		what, _ := diagnose(err)
		return causedError{cause: err, error: domain.Errorf(domain.Uncertain, "the %s was cut off (%s); it is safe to run it again", req.path[0], what)}
	}
	for in := bufio.NewReaderSize(answer.stream, maxEventBytes); ; {
		var event api.BackupEvent
		line, err := in.ReadSlice('\n')
		if err == nil {
			err = json.Unmarshal(line, &event)
		}
		switch {
		case err != nil:
			return cutOff(err)
		case event.Error != nil:
			return event.Error
		case event.End:
			return nil
		case event.Data == 0:
			if err := each(event); err != nil {
				return err
			}
		}
		for left := event.Data; left > 0; {
			piece, err := in.Peek(int(min(left, maxEventBytes)))
			if err != nil {
				return cutOff(err)
			}
			if _, err := data.Write(piece); err != nil {
				return err
			}
			_, _ = in.Discard(len(piece)) // it is in the buffer
			left -= int64(len(piece))
		}
	}
}
