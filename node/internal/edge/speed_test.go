package edge

import (
	"context"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"serviced/internal/route"
	"serviced/internal/testbed"
)

// BenchmarkRequest has a client and an instance that parse nothing, so that a profile shows only the edge.
func BenchmarkRequest(b *testing.B) {
	const request = "GET / HTTP/1.1\r\nHost: shop\r\n\r\n"
	const response = "HTTP/1.1 200 OK\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\nContent-Type: text/plain\r\nContent-Length: 2\r\n\r\nok"
	instance, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	defer instance.Close()
	go func() {
		for conn, err := instance.Accept(); err == nil; conn, err = instance.Accept() {
			go func() {
				defer conn.Close()
				for in, out := make([]byte, 1024), []byte(response); ; {
					if _, err := conn.Read(in); err != nil {
						return
					}
					_, _ = conn.Write(out)
				}
			}()
		}
	}()
	ports, err := testbed.FreePorts(nil, "127.0.0.1", 1)
	require.NoError(b, err)
	e := New(Config{BindIP: "127.0.0.1", HTTPPort: uint16(ports[0]), Dial: func(context.Context, *route.Backend, uint16) (net.Conn, error) {
		return net.Dial("tcp", instance.Addr().String())
	}})
	defer e.Shutdown(ended())
	e.Update(tableOf(named("shop", backendAt("a", instance.Addr()))))

	b.ReportAllocs()
	b.SetParallelism(32)
	b.RunParallel(func(pb *testing.PB) {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", ports[0]))
		for in, out := make([]byte, len(response)), []byte(request); err == nil && pb.Next(); {
			_, _ = conn.Write(out)
			_, err = io.ReadFull(conn, in)
		}
		if err != nil {
			b.Error(err)
			return
		}
		conn.Close()
	})
}
