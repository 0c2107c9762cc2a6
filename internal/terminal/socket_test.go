package terminal

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// wire is a network in memory, which can be made to lose everything.
type wire struct {
	accepted chan net.Conn
	lossy    atomic.Bool
}

func (w *wire) Accept() (net.Conn, error) {
	if conn, open := <-w.accepted; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (w *wire) Close() error   { close(w.accepted); return nil }
func (w *wire) Addr() net.Addr { return &net.TCPAddr{} }

func (w *wire) dial(context.Context, string, string) (net.Conn, error) {
	client, near := net.Pipe()
	server, far := net.Pipe()
	go w.carry(near, far)
	go w.carry(far, near)
	w.accepted <- server
	return client, nil
}

// carry buffers a few writes, as a network does. Otherwise two sides that answer a ping at once would wait for each other.
func (w *wire) carry(from, to net.Conn) {
	inFlight := make(chan []byte, 16)
	defer close(inFlight)
	go func() {
		for packet := range inFlight {
			_, _ = to.Write(packet)
		}
		if !w.lossy.Load() {
			_ = to.Close()
		}
	}()
	for {
		packet := make([]byte, 4096)
		n, err := from.Read(packet)
		if err != nil {
			return
		}
		if !w.lossy.Load() {
			inFlight <- packet[:n]
		}
	}
}

func connect(t *testing.T, run func(context.Context, string, Conn) (int, error)) (*Socket, *wire) {
	w := &wire{accepted: make(chan net.Conn)}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { Serve(w, r, MaxRequest, run) })}
	go func() { _ = server.Serve(w) }()
	t.Cleanup(func() { _ = server.Close() })
	socket, err := Dial(t.Context(), &http.Transport{DialContext: w.dial, TLSClientConfig: &tls.Config{}}, "http://master/", nil)
	require.NoError(t, err)
	return socket, w
}

func TestASlowConsumerIsNotTakenForDead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var written atomic.Int64
		socket, _ := connect(t, func(_ context.Context, _ string, client Conn) (int, error) {
			out := NewFlow(client).Writer(Stdout)
			for range 4 {
				n, err := out.Write(make([]byte, window))
				if written.Add(int64(n)); err != nil {
					return 0, err
				}
			}
			return 3, nil
		})
		flow := NewFlow(socket)
		require.NoError(t, socket.Send(Encode(Request, "go")))
		time.Sleep(10 * pingPatience)
		assert.EqualValues(t, window, written.Load())

		for total := 0; ; {
			frame, err := flow.Next()
			require.NoError(t, err)
			if frame.Last() {
				assert.Equal(t, Encode(Exit, 3), frame)
				assert.Equal(t, 4*window, total)
				return
			}
			total += len(frame.Payload)
		}
	})
}

func TestBothSidesNoticeSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan error, 1)
		socket, w := connect(t, func(ctx context.Context, _ string, _ Conn) (int, error) {
			<-ctx.Done()
			ended <- context.Cause(ctx)
			return 0, nil
		})
		require.NoError(t, socket.Send(Encode(Request, "go")))
		time.Sleep(10 * pingPatience)
		assert.Empty(t, ended, "a quiet command is no silence")
		w.lossy.Store(true)
		_, err := socket.Receive()
		assert.ErrorIs(t, err, errSilent)
		assert.ErrorIs(t, <-ended, errSilent)
	})
}

func TestNothingRunsWithoutARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		never := func(context.Context, string, Conn) (int, error) { return 0, io.ErrNoProgress }
		for _, first := range []Frame{{Kind: Stdin, Payload: []byte(`"go"`)}, {Kind: Request, Payload: []byte("{")}} {
			socket, _ := connect(t, never)
			require.NoError(t, socket.Send(first))
			last, err := socket.Receive()
			require.NoError(t, err)
			_, err = last.Outcome()
			assert.Equal(t, domain.Invalid, domain.KindOf(err))
		}
		idle, _ := connect(t, never)
		_, err := idle.Receive()
		assert.Error(t, err)
	})
}

func TestASenderThatIgnoresTheWindowIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, out := io.Pipe()
		pipe := NewPipe(in, out, MaxRequest, func() { _ = in.Close() })
		defer pipe.Close()
		flow := NewFlow(pipe)
		go func() {
			for err := error(nil); err == nil; {
				err = pipe.Send(Frame{Kind: Stdin, Payload: make([]byte, maxData)})
			}
		}()
		<-flow.Broken()
		assert.Equal(t, domain.Invalid, domain.KindOf(flow.Err()))
	})
}
