package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// The ports of the backend.
const (
	httpPort = 8080
	echoPort = 9000
	sinkPort = 9001
)

// serveBackend is what the containers of the proxy benchmark run.
func serveBackend(ctx context.Context) error {
	failed := make(chan error)
	go func() {
		failed <- serveTCP(echoPort, func(conn net.Conn) { _, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}) })
	}()
	go func() { failed <- serveTCP(sinkPort, sink) }()
	go func() {
		hello := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "Hello, world!") }
		server := http.Server{Addr: fmt.Sprint(":", httpPort), Handler: http.HandlerFunc(hello), ReadHeaderTimeout: time.Minute}
		failed <- server.ListenAndServe()
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

// sink reads to the end, and answers with the count.
func sink(conn net.Conn) {
	buffer, total := make([]byte, bulkWrite), 0
	for {
		n, err := conn.Read(buffer)
		if total += n; err != nil {
			fmt.Fprintln(conn, total)
			return
		}
	}
}

func serveTCP(port int, serve func(net.Conn)) error {
	listener, err := net.Listen("tcp", fmt.Sprint(":", port))
	if err != nil {
		return err
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			serve(conn)
		}()
	}
}
