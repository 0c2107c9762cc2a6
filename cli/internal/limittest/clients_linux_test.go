package limittest

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (m *master) bodies(t *testing.T) {
	const tooLarge = http.StatusRequestEntityTooLarge
	m.refusal(t, "size", func(t *testing.T) {
		m.refuses(t, "POST /tokens", padded(`{"Name": "a"}`, 4*mib+1), tooLarge, "limit of 4 MiB")
		m.ok(t, "POST /backup/estimate", padded("{}", 4*mib))
	})
	m.refusal(t, "size of a file", func(t *testing.T) {
		m.refuses(t, "POST /apply", padded("{}", 48*mib+1), tooLarge, "limit of 48 MiB")
	})
	m.refusal(t, "size that is not declared", func(t *testing.T) {
		endless, err := os.Open("/dev/zero")
		require.NoError(t, err)
		status, text := send(t, m.client, m.request(t, "POST /tokens", endless))
		assert.Equal(t, tooLarge, status)
		requireClear(t, text, "limit of 4 MiB")
	})
	m.refusal(t, "size of a sign-in", func(t *testing.T) {
		m.refuses(t, "POST /login", padded("{}", 64<<10+1), tooLarge, "limit of 64 KiB")
	})
	m.refusal(t, "values", func(t *testing.T) {
		m.refuses(t, "POST /services", `{"Endpoints": [`+repeat("{},", 50_000)+`{}]}`, tooLarge, "limit of 100000 values")
	})
	m.refusal(t, "nesting", func(t *testing.T) {
		m.refuses(t, "POST /services", `{"Endpoints": `+repeat("[", 10_000), http.StatusBadRequest, "exceeded max depth")
	})
	m.refusal(t, "uploads at once", func(t *testing.T) {
		refused := make(chan string, 6)
		for range cap(refused) {
			conn := m.dial(t, m.tls, fmt.Sprintf("POST /api/v3/templates HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
				m.token, 48*mib, repeat("x", 65<<10)))
			go func() {
				reply := make([]byte, 1000)
				n, _ := conn.Read(reply)
				refused <- string(reply[:n])
			}()
		}
		requireClear(t, <-refused, "holds 256 MiB of other uploads")
	})
	// Worked on all together, these would take the master past its cap.
	m.refusal(t, "small files at once", func(t *testing.T) { m.refusesAtOnce(t, 48, laughs) })
	m.refusal(t, "large files at once", func(t *testing.T) { m.refusesAtOnce(t, 10, "a: ["+repeat("a,", 500_000)+"]") })
	m.refusal(t, "a daemon's call", func(t *testing.T) {
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: m.callsTLS()}}
		defer client.CloseIdleConnections()
		request := m.request(t, "POST /", strings.NewReader(`{"Secret": "`+repeat("x", 64<<10)+`"}`))
		request.URL.Path = "/v1/join-host"
		_, text := send(t, client, request)
		requireClear(t, text, "request body too large")
	})
}

func (m *master) refusesAtOnce(t *testing.T, count int, template string) {
	var clients sync.WaitGroup
	for range count {
		clients.Go(func() {
			t.Run("client", func(t *testing.T) {
				m.refuses(t, "POST /templates", template, http.StatusBadRequest, "more than 500000 values")
			})
		})
	}
	clients.Wait()
}

// dial opens a connection, with TLS unless that is nil, and sends some text.
func (m *master) dial(t *testing.T, config *tls.Config, text string) net.Conn {
	conn, err := net.Dial("tcp", m.address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	if config != nil {
		conn = tls.Client(conn, config)
	}
	_, err = io.WriteString(conn, text)
	require.NoError(t, err)
	return conn
}

func requireDropped(t *testing.T, conn net.Conn) (said string) {
	text, err := io.ReadAll(conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	return string(text)
}

// dawdle starts clients that stop before their request's head is whole. The limits of minutes are tested in internal/doorway, on simulated time.
func (m *master) dawdle(t *testing.T) (awaitDropped func(*testing.T)) {
	conns := map[string]net.Conn{
		"silent":                  m.dial(t, nil, ""),
		"in the handshake":        m.dial(t, nil, "\x16\x03\x01"),
		"after the handshake":     m.dial(t, m.tls, ""),
		"in the head":             m.dial(t, m.tls, "GET / HTTP/1.1\r\nHost: a\r\n"),
		"in the head of a call":   m.dial(t, m.callsTLS(), "POST / HTTP/1.1\r\n"),
		"in the head without TLS": m.dial(t, nil, "GET / HTTP/1.1\r\n"),
	}
	return func(t *testing.T) {
		for name, conn := range conns {
			t.Run(name, func(t *testing.T) { requireDropped(t, conn) })
		}
	}
}

func (m *master) clients(t *testing.T) {
	m.refusal(t, "size of a head", func(t *testing.T) {
		conn := m.dial(t, m.tls, "GET / HTTP/1.1\r\nHost: a\r\nCookie: "+repeat("x", 69<<10)+"\r\n\r\n")
		assert.Contains(t, requireDropped(t, conn), "431 Request Header Fields Too Large")
	})
	m.refusal(t, "more strangers than the master has files", func(t *testing.T) {
		const login = "POST /api/v3/login HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{"
		signedIn := m.dial(t, m.tls, "GET /api/v3/changes HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer "+m.token+"\r\n\r\n")
		head := make([]byte, len("HTTP/1.1 200"))
		_, err := io.ReadFull(signedIn, head)
		require.NoError(t, err)
		require.Equal(t, "HTTP/1.1 200", string(head))

		first := m.dial(t, nil, login)
		for range fileCap {
			m.dial(t, nil, login)
		}
		assert.Empty(t, requireDropped(t, first), "it was closed to make room, and not answered when its time ran out")
		m.fails(t, "nowhere", "pool", "remove", "nowhere") // a newcomer gets in

		m.ok(t, "POST /pools", `{"ID": "news"}`)
		require.NoError(t, signedIn.SetReadDeadline(time.Now().Add(patience)))
		for heard, piece := "", make([]byte, 4096); strings.Count(heard, "event:") < 2; {
			n, err := signedIn.Read(piece)
			require.NoError(t, err, "a client that had signed in was dropped")
			heard += string(piece[:n])
		}
	})
}
