// Command peer is the application of the end-to-end tests of networking and data. It takes no care when it is
// told to stop, so any request that is still under way then fails.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"
)

func main() {
	if len(os.Args) == 2 {
		fetch(os.Args[1])
		return
	}
	if len(os.Args) != 3 {
		log.Fatal("usage: peer PORT VERSION | peer URL")
	}
	address, self := ":"+os.Args[1], os.Args[2]+" "+os.Getenv("CONTROLPLANE_INSTANCE_ID")
	if pace, err := time.ParseDuration(os.Getenv("LEDGER")); err == nil {
		keepLedger(pace)
	}
	keepCounts()
	go answerUDP(address)
	answer := func(path string, text func(*http.Request) string) {
		http.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, text(r)) })
	}
	answer("/", func(*http.Request) string { return self })
	answer("/slow", func(r *http.Request) string {
		_, _ = io.Copy(io.Discard, r.Body)
		time.Sleep(20 * time.Millisecond)
		return self
	})
	answer("/client", func(r *http.Request) string {
		ip, _, _ := net.SplitHostPort(r.RemoteAddr)
		return fmt.Sprintf("from=%s for=%s proto=%s", ip, r.Header.Get("X-Forwarded-For"), r.Header.Get("X-Forwarded-Proto"))
	})
	http.HandleFunc("/health", func(w http.ResponseWriter, _ *http.Request) {
		if _, err := os.Stat("/tmp/sick"); err == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	http.HandleFunc("/echo", echo)
	log.Fatal((&http.Server{Addr: address, ReadHeaderTimeout: time.Minute}).ListenAndServe())
}

func fetch(url string) {
	reply, err := (&http.Client{Timeout: 10 * time.Second}).Get(url) //nolint:gosec // fetching it is the purpose
	if err == nil {
		_, err = io.Copy(os.Stdout, reply.Body)
		_ = reply.Body.Close()
	}
	if err != nil {
		log.Fatal(err)
	}
}

// echo switches protocols as a WebSocket server does, and then sends back whatever comes.
func echo(w http.ResponseWriter, _ *http.Request) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	_, _ = io.Copy(conn, buffered)
}

// answerUDP tells each sender its own address.
func answerUDP(address string) {
	conn, err := net.ListenPacket("udp", address)
	for err == nil {
		var from net.Addr
		if _, from, err = conn.ReadFrom(make([]byte, 1)); err == nil {
			_, _ = conn.WriteTo([]byte(from.String()), from)
		}
	}
	log.Fatal(err)
}
