package web

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/terminal"
)

func execRoutes(f *facade.Facade) []route {
	return []route{
		{post, "/commits", "image.commit", operator, "Make a saved shell its application's image", withBody(f.Instances.Commit)},
		{get, "/services/:id/exec", "service.exec", operator, "Open a terminal, or run a command", execSocket(f.Instances.Exec)},
		{get, "/services/:id/instances/:index/hosts/:host/runs/:serial/logs", "instance.run-logs", viewer, "The output of one run of an instance", runLogs(f.Instances.RunLogs)},
	}
}

func execSocket(exec func(context.Context, string, api.Exec, terminal.Conn) (int, error)) handler {
	return raw(bodyOf[api.Exec](mediaWebSocket), func(_ context.Context, r *request) (http.Handler, error) {
		if !strings.EqualFold(r.r.Header.Get("Upgrade"), "websocket") {
			return nil, domain.Errorf(domain.Invalid, "this route is a WebSocket, opened over HTTP/1.1; from a terminal, use `serviced service attach`")
		}
		run := func(ctx context.Context, command api.Exec, client terminal.Conn) (int, error) {
			return exec(ctx, r.id(), command, client)
		}
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { terminal.Serve(w, r, terminal.MaxRequest, run) }), nil
	})
}

func runLogs(open func(context.Context, string, api.Instance, domain.LogOptions) (io.ReadCloser, error)) handler {
	return logsOf(func(ctx context.Context, r *request, index int, options domain.LogOptions) (io.ReadCloser, error) {
		serial, err := strconv.ParseInt(r.params["serial"], 10, 64)
		if err != nil {
			return nil, domain.Errorf(domain.Invalid, "the run must be an instance's Serial, not %q", r.params["serial"])
		}
		return open(ctx, r.id(), api.Instance{Index: index, HostID: r.params["host"], Serial: serial}, options)
	})
}
