package web

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
)

const (
	// stallPatience ends a transfer whose client has frozen, since that holds up other work on the applications.
	stallPatience = 2 * time.Minute
	progressPause = 100 * time.Millisecond
)

func backupRoutes(f *facade.Facade) []route {
	return []route{
		{post, "/backup/estimate", "backup.estimate", admin | clusterWide, "What a backup would hold", withBody(f.Backups.Estimate).changingNothing()},
		{post, "/backup", "backup.take", admin | clusterWide, "An archive of the whole cluster", backup(f.Backups.Write)},
		{post, "/backup/file", "backup.download", admin | clusterWide, "An encrypted archive of the whole cluster, for a browser", backupFile(f.Backups.Write)},
		{post, "/restore", "backup.restore", admin | clusterWide, "Restore an archive", restore(f.Backups.Restore)},
	}
}

func backup(write func(context.Context, api.Backup, io.Writer, facade.Report) error) handler {
	return raw(bodyOf[api.BackupEvent](mediaBytes), func(ctx context.Context, r *request) (http.Handler, error) {
		request, err := decode[api.Backup](r)
		return withEvents(r.trail, func(e *events) error { return write(ctx, request, e, e.report) }), err
	}).reading(bodyOf[api.Backup](mediaJSON))
}

func restore(read func(context.Context, api.Restore, io.Reader, facade.Report) error) handler {
	return raw(bodyOf[api.BackupEvent](mediaBytes), func(ctx context.Context, r *request) (http.Handler, error) {
		force, forceErr := r.flag("force-restart")
		noCredentials, credentialsErr := r.flag("no-credentials")
		request := api.Restore{RecoveryKey: r.r.Header.Get(api.RecoveryKeyHeader), ForceRestart: force, NoCredentials: noCredentials}
		return withEvents(r.trail, func(e *events) error {
			_ = e.control.EnableFullDuplex() // HTTP/2 always is
			return read(ctx, request, impatient{r.r.Body, e.control}, e.report)
		}), errors.Join(forceErr, credentialsErr)
	}).reading(body{media: mediaBytes}).taking(
		flagParam("force-restart", "Stop the applications that run, and start them again"),
		flagParam("no-credentials", "Do not accept the admin token, users and API tokens of the cluster that was backed up"),
	)
}

type impatient struct {
	body    io.Reader
	control *http.ResponseController
}

func (i impatient) Read(p []byte) (int, error) {
	_ = i.control.SetReadDeadline(time.Now().Add(stallPatience))
	defer func() { _ = i.control.SetReadDeadline(time.Time{}) }()
	return i.body.Read(p)
}

// events is a reply of lines of JSON, with an archive's bytes between them. It is safe for concurrent use.
type events struct {
	w       http.ResponseWriter
	control *http.ResponseController

	mu      sync.Mutex
	begun   bool
	shown   domain.Progress
	shownAt time.Time
}

// withEvents gives a failure its status, unless the reply has begun.
func withEvents(trail *trail, work func(*events) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		e := &events{w: w, control: http.NewResponseController(w)}
		switch err := trail.failure(work(e)); {
		case err == nil:
			e.report(api.BackupEvent{End: true})
		case e.begun:
			e.report(api.BackupEvent{Error: &domain.Error{Kind: domain.KindOf(err), Message: err.Error()}})
		default:
			writeError(w, statusOf(err), err)
		}
	})
}

func (e *events) report(event api.BackupEvent) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if p := event.Progress; p != (domain.Progress{}) {
		if p.Step == e.shown.Step && time.Since(e.shownAt) < progressPause {
			return
		}
		e.shown, e.shownAt = p, time.Now()
	}
	_ = e.send(event, nil) // a client that has left ends the request's context
}

func (e *events) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.send(api.BackupEvent{Data: int64(len(p))}, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (e *events) send(event api.BackupEvent, data []byte) error {
	if !e.begun {
		e.begun = true
		e.w.Header().Set("Content-Type", mediaBytes)
	}
	out := hurried{e.w, stallPatience}
	if err := json.NewEncoder(out).Encode(event); err != nil {
		return err
	}
	_, err := out.Write(data)
	return err
}
