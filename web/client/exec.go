package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"unicode/utf8"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/terminal"
)

// Streams connect a command to its caller. Only Stdout and Stderr are required.
type Streams struct {
	// Stdin is read from the command's start. A read may still be under way when Exec returns.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Resized brings each new size of the terminal.
	Resized <-chan domain.Window
	// OnNotice is told what the command waits for, and OnStart that it runs, before any of its output.
	// They run on the goroutine that called Exec. An error ends the command.
	OnNotice func(text string)
	OnStart  func() error
}

// Exec runs a command for a service, and returns its exit code. The command is ended if ctx is.
// After domain.Unavailable it has not run; after domain.Uncertain it may have, in part or in full.
func (c *Client) Exec(ctx context.Context, serviceID string, command api.Exec, streams Streams) (int, error) {
	if i := slices.IndexFunc(command.Args, func(arg string) bool { return !utf8.ValidString(arg) }); i >= 0 {
		return 0, domain.Errorf(domain.Invalid, "the argument %q is not UTF-8, so it would not arrive as it is: pass it on standard input", command.Args[i])
	}
	if size := len(terminal.Encode(terminal.Request, command).Payload); size > terminal.MaxRequest {
		return 0, domain.Errorf(domain.Invalid, "the command takes %d bytes, and the limit is %d: pass its data on standard input", size, terminal.MaxRequest)
	}
	failed := map[string]error{}
	for {
		untried := slices.DeleteFunc(c.inOrder(), func(master string) bool { return failed[master] != nil })
		master, _, alive := race(ctx, untried, c.patience.stagger, failed, func(ctx context.Context, master string) (struct{}, error) {
			return struct{}{}, c.greet(ctx, master)
		})
		if !alive {
			return 0, unanswered(ctx, c.masters, failed)
		}
		route := request{path: []string{"services", serviceID, "exec"}}
		socket, err := terminal.Dial(ctx, c.transport, route.url(master), http.Header{"Authorization": {"Bearer " + c.token}})
		code, sent := 0, err == nil
		if sent {
			code, err = converse(ctx, master, socket, command, streams)
		}
		if kind := domain.KindOf(err); kind != domain.Unavailable && (sent || kind != domain.Internal) {
			c.prefer(master)
			return code, err
		}
		failed[master] = err
	}
}

func converse(ctx context.Context, master string, socket terminal.Conn, command api.Exec, streams Streams) (int, error) {
	defer socket.Close()
	flow := terminal.NewFlow(socket)
	_ = socket.Send(terminal.Encode(terminal.Request, command)) // Next tells of a broken socket
	unreadable := make(chan error, 1)
	for {
		frame, err := flow.Next()
		switch {
		case ctx.Err() != nil:
			return 0, ctx.Err()
		case err != nil && len(unreadable) > 0:
			return 0, fmt.Errorf("read the command's input: %w", <-unreadable)
		case err != nil:
			what, _ := diagnose(err)
			return 0, domain.Errorf(domain.Uncertain, "lost the connection to %s (%s), which ends the command: it may have done its work in part", master, what)
		case frame.Last():
			return frame.Outcome()
		}
		if err := streams.deliver(frame); err != nil {
			return 0, err
		}
		if frame.Kind == terminal.Started {
			go streams.sendInput(socket, flow, unreadable)
			go streams.sendSizes(socket, flow)
		}
	}
}

func (s Streams) deliver(frame terminal.Frame) (err error) {
	switch {
	case frame.Kind == terminal.Stdout:
		_, err = s.Stdout.Write(frame.Payload)
	case frame.Kind == terminal.Stderr:
		_, err = s.Stderr.Write(frame.Payload)
	case frame.Kind == terminal.Notice && s.OnNotice != nil:
		s.OnNotice(string(frame.Payload))
	case frame.Kind == terminal.Started && s.OnStart != nil:
		return s.OnStart()
	}
	if err != nil {
		return fmt.Errorf("write the command's output: %w", err)
	}
	return nil
}

// sendInput ends the command if the input cannot be read, since a part must not pass for the whole.
func (s Streams) sendInput(socket terminal.Conn, flow *terminal.Flow, unreadable chan<- error) {
	for buffer := make([]byte, 32<<10); s.Stdin != nil; {
		n, err := s.Stdin.Read(buffer)
		if _, broken := flow.Writer(terminal.Stdin).Write(buffer[:n]); broken != nil || err == io.EOF {
			break
		}
		if err != nil {
			unreadable <- err
			socket.Close()
			return
		}
	}
	_ = socket.Send(terminal.Frame{Kind: terminal.StdinEnd})
}

func (s Streams) sendSizes(socket terminal.Conn, flow *terminal.Flow) {
	for {
		select {
		case size, open := <-s.Resized:
			if !open {
				return
			}
			_ = socket.Send(terminal.Encode(terminal.Resize, size))
		case <-flow.Broken():
			return
		}
	}
}

// RunLogs is Logs for one run of an instance, which may have two while it is being replaced.
func (c *Client) RunLogs(ctx context.Context, serviceID string, run api.Instance, options domain.LogOptions, each func(domain.LogChunk) error) error {
	index, serial := strconv.Itoa(run.Index), strconv.FormatInt(run.Serial, 10)
	return c.logs(ctx, []string{"services", serviceID, "instances", index, "hosts", run.HostID, "runs", serial, "logs"}, options, each)
}
