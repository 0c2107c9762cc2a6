package edge

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/await"
	"serviced/internal/route"
)

func TestVirtualHostsAreFoundByNameThenByFirstLabel(t *testing.T) {
	r := newRig(t)
	vault := named("vault", r.app("vault", nil).Backend)
	vault.Public[0].VHosts[0].HTTPSOnly = true
	r.Update(tableOf(named("shop", r.app("label", nil).Backend), named("Shop.example.com", r.app("whole", nil).Backend),
		named("sick", as(route.Unready, r.app("sick", nil).Backend)), vault))
	w := r.dial(r.plain())
	for host, want := range map[string]string{
		"shop": "200 label", "SHOP.localhost:8080": "200 label", "shop.EXAMPLE.com.:80": "200 whole",
		"www.shop": "404 no service has this host name\n", "[::1]": "404 no service has this host name\n",
		"sick": "503 the service has no healthy instance\n",
	} {
		got := w.get(host)
		assert.Equal(t, want, fmt.Sprint(got.status, " ", got.body), host)
	}
	got := w.say("GET /a%2Fb?c HTTP/1.1\r\nHost: vault.test:80\r\n\r\n").reply()
	assert.Equal(t, http.StatusPermanentRedirect, got.status)
	assert.Equal(t, fmt.Sprintf("https://vault.test:%d/a%%2Fb?c", r.cfg.HTTPSPort), got.header.Get("Location"))
	response, err := r.client(true).Get("https://vault/")
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, "HTTP/2.0 200 OK", response.Proto+" "+response.Status)
	assert.Contains(t, r.dial(r.secure()).ask("shop").rest(), "this port speaks HTTPS")
}

func TestOnlyTheEdgeNamesTheClient(t *testing.T) {
	r := newRig(t)
	seen := make(chan *http.Request, 1)
	r.shop(r.app("a", func(w http.ResponseWriter, req *http.Request) {
		seen <- req
		w.Header()["Content-Type"] = nil
		w.Header()["Connection"], w.Header()["X-Hop"], w.Header()["Set-Cookie"] = []string{"X-Hop"}, []string{"1"}, []string{"a=1", "b=2"}
		fmt.Fprint(w, "<html>")
	}).Backend)
	w := r.dial(r.plain())
	got := w.say("GET //a/../%7e?x=;y HTTP/1.1\r\nHost: shop:1\r\nX-Forwarded-For: 192.0.2.1\r\nX_forwarded_for: 192.0.2.1\r\nForwarded: for=192.0.2.1\r\n" +
		"X-Real-IP: 192.0.2.1\r\nX-Forwarded-Proto: https\r\nX-Forwarded-Host: bank\r\nConnection: x-secret, X-Real-IP, upgrade\r\nUpgrade: h2c\r\n" +
		"X-Forwarded-Port: 1\r\nX-Forwarded-Ssl: on\r\nx_forwarded_prefix: /x\r\nProxy: http://192.0.2.1\r\n" +
		"X-Secret: 1\r\nKeep-Alive: 5\r\nProxy-Authorization: x\r\nAccept: a\r\nAccept: b\r\n\r\n").reply()
	req, ip := <-seen, addressOf(w.LocalAddr()).Addr().String()
	assert.Equal(t, "shop:1 //a/../%7e?x=;y", req.Host+" "+req.RequestURI)
	assert.Equal(t, http.Header{
		"Accept": {"a", "b"}, "X-Forwarded-For": {ip}, "X-Real-Ip": {ip}, "X-Forwarded-Proto": {"http"}, "X-Forwarded-Host": {"shop:1"},
		"X-Forwarded-Port": {fmt.Sprint(r.cfg.HTTPPort)},
	}, req.Header)
	got.header.Del("Date")
	assert.Equal(t, http.Header{"Content-Length": {"6"}, "Set-Cookie": {"a=1", "b=2"}}, got.header)
}

func TestAmbiguousRequestsReachNoInstanceAsTheyCame(t *testing.T) {
	r := newRig(t)
	r.shop(r.app("a", func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		fmt.Fprintf(w, "%v %q %s", req.TransferEncoding, req.Header["Content-Length"], body)
	}).Backend)
	for rest, want := range map[string]int{
		"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab": 400, "Content-Length: +1\r\n\r\na": 400, "Content-Length : 1\r\n\r\na": 400,
		"Transfer-Encoding: xchunked\r\n\r\n": 501, "Transfer-Encoding: chunked\r\n\r\nzz\r\n": 400, "X: " + strings.Repeat("x", 2*maxHead) + "\r\n\r\n": 431,
	} {
		got := r.dial(r.plain()).say("POST / HTTP/1.1\r\nHost: shop\r\n" + rest).reply()
		assert.Equal(t, want, got.status, "%.50q", rest)
		assert.True(t, got.last, "%.50q", rest)
	}
	post := "POST / HTTP/1.1\r\nHost: shop\r\n"
	assert.Equal(t, "[chunked] [] ab", r.dial(r.plain()).say(post+"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n").reply().body)
	assert.Equal(t, `[] ["2"] ab`, r.dial(r.plain()).say(post+"Connection: Content-Length\r\nContent-Length: 2\r\n\r\nab").reply().body)

	spaced := httptest.NewRequest(http.MethodGet, "/", nil)
	spaced.RequestURI = "/a HTTP/1.1"
	assert.Empty(t, requestTarget(spaced), "HTTP/2 lets a space into the path")
}

func TestBadResponsesAreNotPassedOn(t *testing.T) {
	r := newRig(t)
	answering := func(text string) route.Backend {
		return r.rawApp(func(w *wire) {
			for _, err := http.ReadRequest(w.in); err == nil; _, err = http.ReadRequest(w.in) {
				if w.say(text); !strings.Contains(text, "surplus") {
					return
				}
			}
		})
	}
	for _, text := range []string{
		"", "hello\r\n\r\n", "HTTP/1.1 000 None\r\n\r\n", "HTTP/1.1 101 Switching\r\nUpgrade: x\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab", "HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", 2*maxHead) + "\r\n\r\n",
	} {
		r.shop(answering(text))
		assert.Equal(t, http.StatusBadGateway, r.dial(r.plain()).get("shop").status, "%.50q", text)
	}
	r.shop(answering("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n"))
	assert.True(t, strings.HasSuffix(r.dial(r.plain()).ask("shop").rest(), "\r\nab\r\n"), "a body that broke off gets no end")

	r.shop(answering("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nokHTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nsurplus"))
	for range 2 {
		assert.Equal(t, "ok", r.dial(r.plain()).get("shop").body)
	}
}

func TestBodiesOfAnySizeArriveWholeOnOneLink(t *testing.T) {
	overBoth(t, func(t *testing.T, r *rig, client *http.Client, url string) {
		a := r.app("a", func(w http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			_, _ = w.Write(body)
		})
		r.shop(a.Backend)
		sizes := []int{0, 1, smallBody, smallBody + 1, 1 << 20}
		for _, size := range sizes {
			sent := make([]byte, size)
			_, _ = rand.Read(sent)
			for _, body := range []io.Reader{bytes.NewReader(sent), io.MultiReader(bytes.NewReader(sent))} {
				response, err := client.Post(url, "x/y", body)
				require.NoError(t, err)
				got, err := io.ReadAll(response.Body)
				require.NoError(t, err)
				require.NoError(t, response.Body.Close())
				assert.True(t, bytes.Equal(sent, got), "%d bytes", size)
				assert.False(t, response.Close)
			}
		}
		assert.Less(t, int(a.accepted.Load()), len(sizes))
	})
}

func TestStreamsFlowBothWaysForLongerThanAnyTimeout(t *testing.T) {
	overBoth(t, func(t *testing.T, r *rig, client *http.Client, url string) {
		r.patience.stall = 500 * time.Millisecond
		r.shop(r.app("a", func(w http.ResponseWriter, req *http.Request) {
			control := http.NewResponseController(w)
			_ = control.EnableFullDuplex()
			w.Header().Set("Trailer", "Sum")
			_ = control.Flush()
			for lines := bufio.NewScanner(req.Body); lines.Scan(); _ = control.Flush() {
				fmt.Fprintln(w, lines.Text())
			}
			w.Header().Set("Sum", req.Trailer.Get("Sum"))
		}).Backend)
		in, out := io.Pipe()
		request, err := http.NewRequest(http.MethodPost, url, in)
		require.NoError(t, err)
		request.Trailer = http.Header{"Sum": {"42"}}
		response, err := client.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		echoes := bufio.NewScanner(response.Body)
		for _, pause := range []time.Duration{0, 2 * r.patience.stall} {
			time.Sleep(pause)
			fmt.Fprintln(out, pause)
			require.True(t, echoes.Scan(), echoes.Err())
			assert.Equal(t, pause.String(), echoes.Text())
		}
		out.Close()
		require.False(t, echoes.Scan())
		require.NoError(t, echoes.Err())
		assert.Equal(t, http.Header{"Sum": {"42"}}, response.Trailer)
	})
}

func TestTheInstanceDecidesWhetherToContinue(t *testing.T) {
	r := newRig(t)
	r.shop(r.app("a", func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/no" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		body, _ := io.ReadAll(req.Body)
		w.WriteHeader(http.StatusEarlyHints)
		_, _ = w.Write(body)
	}).Backend)
	const head = " HTTP/1.1\r\nHost: shop\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
	w := r.dial(r.plain())
	assert.Equal(t, http.StatusContinue, w.say("PUT /"+head).reply().status)
	assert.Equal(t, http.StatusEarlyHints, w.say("ab").reply().status)
	assert.Equal(t, "ab", w.reply().body)
	got := w.say("PUT /no" + head).reply()
	assert.Equal(t, http.StatusForbidden, got.status)
	assert.True(t, got.last, "or the body would be taken for a request")
	assert.Empty(t, w.rest())
}

func TestWebSocketsLastUntilTheirInstanceLeavesTheTable(t *testing.T) {
	r := newRig(t)
	a := r.app("a", func(w http.ResponseWriter, req *http.Request) {
		if conn, err := websocket.Accept(w, req, nil); err == nil {
			stream := websocket.NetConn(t.Context(), conn, websocket.MessageText)
			_, _ = io.Copy(stream, io.MultiReader(strings.NewReader("hello"), stream))
			_ = conn.CloseNow()
		}
	})
	r.shop(a.Backend)
	conn, _, err := websocket.Dial(t.Context(), "ws://shop/", &websocket.DialOptions{HTTPClient: r.client(false)}) //nolint:bodyclose // Dial owns it
	require.NoError(t, err)
	defer func() { _ = conn.CloseNow() }()
	r.shop(as(route.Leaving, a.Backend))
	require.NoError(t, conn.Write(t.Context(), websocket.MessageText, []byte("again")))
	for _, want := range []string{"hello", "again"} {
		_, got, err := conn.Read(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
	r.shop()
	_, _, err = conn.Read(t.Context())
	require.Error(t, err)
	eventually(t, "the client is forgotten", func() bool { return len(r.clients.all()) == 0 })
}

func TestSlowAndIdleClientsAreClosed(t *testing.T) {
	r := newRig(t)
	const short = 100 * time.Millisecond
	r.patience = patience{header: short, idle: short, stall: short}
	a := r.app("a", func(w http.ResponseWriter, req *http.Request) {
		if _, _ = io.Copy(io.Discard, req.Body); req.URL.Path == "/endless" {
			_, _ = io.Copy(w, rand.Reader)
		}
	})
	r.shop(a.Backend)
	const post = "POST / HTTP/1.1\r\nHost: shop\r\nContent-Length: "
	r.dial(r.plain()).say("GET /endless HTTP/1.1\r\nHost: shop\r\n\r\n")
	wires := []*wire{r.dial(r.secure())}
	for _, text := range []string{"", "GET / HT", post + "0\r\n\r\n", post + "2\r\n\r\na", post + "99999\r\n\r\na"} {
		wires = append(wires, r.dial(r.plain()).say(text))
	}
	for _, w := range wires {
		w.rest()
	}
	eventually(t, "no client is left", func() bool { return len(r.clients.all()) == 0 })
}

func TestAClientThatGivesUpFreesTheInstance(t *testing.T) {
	r := newRig(t)
	arrived, freed := make(chan struct{}), make(chan struct{})
	r.shop(r.app("a", func(_ http.ResponseWriter, req *http.Request) {
		close(arrived)
		<-req.Context().Done()
		close(freed)
	}).Backend)
	w := r.dial(r.plain()).ask("shop")
	<-arrived
	w.Close()
	eventually(t, "the instance hears of it", func() bool { return await.Closed(freed) })
}
