package web

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"sync"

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
		if !isWebSocket(r.r) {
			return nil, domain.Errorf(domain.Invalid, "this route is a WebSocket, opened over HTTP/1.1; from a terminal, use `serviced service attach`")
		}
		run := func(ctx context.Context, command api.Exec, client terminal.Conn) (int, error) {
			r.trail.before(command)
			audited := &auditedConn{Conn: client, trail: r.trail}
			code, err := exec(ctx, r.id(), command, audited)
			audited.settle(err)
			return code, err
		}
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { terminal.Serve(w, r, terminal.MaxRequest, run) }), nil
	})
}

// auditedConn records a command as run when its input is first asked for, which happens once a host has taken it.
type auditedConn struct {
	terminal.Conn
	trail *trail
	once  sync.Once
}

func (c *auditedConn) Receive() (terminal.Frame, error) {
	c.settle(nil)
	return c.Conn.Receive()
}

func (c *auditedConn) settle(err error) { c.once.Do(func() { c.trail.end(nil, err) }) }

func runLogs(open func(context.Context, string, api.Instance, domain.LogOptions) (io.ReadCloser, error)) handler {
	return logsOf(func(ctx context.Context, r *request, index int, options domain.LogOptions) (io.ReadCloser, error) {
		serial, err := strconv.ParseInt(r.params["serial"], 10, 64)
		if err != nil {
			return nil, domain.Errorf(domain.Invalid, "the run must be an instance's Serial, not %q", r.params["serial"])
		}
		return open(ctx, r.id(), api.Instance{Index: index, HostID: r.params["host"], Serial: serial}, options)
	})
}
