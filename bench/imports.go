package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"serviced/internal/testbed"
)

const bulkWrite = 128 << 10

// A comparison is one figure through an import, and without it.
type comparison struct {
	Import float64 `json:"import"`
	Direct float64 `json:"direct"`
}

type importResult struct {
	Throughput    comparison `json:"mib_per_second"`
	RoundTrip     comparison `json:"round_trip_us"`
	NewConnection comparison `json:"new_connection_us"`
}

func (r importResult) String() string {
	added := func(c comparison) string { return fmt.Sprintf("%.0f µs (%+.0f)", c.Import, c.Import-c.Direct) }
	return fmt.Sprintf("%.0f MiB/s (direct %.0f); a round trip takes %s, and on a new connection %s",
		r.Throughput.Import, r.Throughput.Direct, added(r.RoundTrip), added(r.NewConnection))
}

// A path leads from inside a container to the far backend.
type path struct {
	from *testbed.Namespace
	ip   string
	span time.Duration
}

// measureImport measures from the first importer, and then has the others carry some traffic too.
func (l *lab) measureImport(ctx context.Context, o proxyOptions, importers []instance) (result importResult, err error) {
	for i, importer := range importers {
		inside, err := testbed.NamespaceOf(importer.supervisor)
		if err != nil {
			return result, err
		}
		l.undo = append(l.undo, inside.Close)
		through := path{inside, "127.0.0.1", o.span() / 20}
		if err := whenReady(ctx, func() error { _, err := through.throughput(ctx); return err }); err != nil {
			findings, verifyErr := l.cli("service", "endpoints", "importer", "--verify")
			return result, errors.Join(fmt.Errorf("use an import: %w\n%s", err, findings), verifyErr)
		}
		if i == 0 {
			if result, err = compare(ctx, o, inside, l.far.ip); err != nil {
				return result, err
			}
		}
	}
	return result, nil
}

func compare(ctx context.Context, o proxyOptions, inside *testbed.Namespace, farIP string) (importResult, error) {
	var measurements []func() (float64, error)
	for _, measure := range []func(path, context.Context) (float64, error){path.throughput, path.roundTrip, path.newConnection} {
		for _, ip := range []string{"127.0.0.1", farIP} {
			measurements = append(measurements, func() (float64, error) { return measure(path{inside, ip, o.span() / 2}, ctx) })
		}
	}
	m, err := medians(ctx, o.rounds, measurements...)
	if err != nil {
		return importResult{}, err
	}
	pair := func(i int) comparison { return comparison{round(m[i], 0), round(m[i+1], 0)} }
	return importResult{pair(0), pair(2), pair(4)}, nil
}

func (p path) dial(ctx context.Context, port int) (net.Conn, error) {
	conn, err := p.from.DialContext(ctx, "tcp", net.JoinHostPort(p.ip, strconv.Itoa(port)))
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(p.span + 30*time.Second))
}

// throughput is in MiB a second, of what the far end says that it got.
func (p path) throughput(ctx context.Context) (float64, error) {
	conn, err := p.dial(ctx, sinkPort)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	block, sent, began := make([]byte, bulkWrite), 0, time.Now()
	for ; time.Since(began) < p.span; sent += len(block) {
		if _, err := conn.Write(block); err != nil {
			return 0, err
		}
	}
	closeErr := conn.(*net.TCPConn).CloseWrite()
	var arrived int
	if _, err := fmt.Fscan(conn, &arrived); err != nil || arrived != sent {
		return 0, errors.Join(fmt.Errorf("%d of %d bytes arrived", arrived, sent), closeErr, err)
	}
	return float64(sent) / (1 << 20) / time.Since(began).Seconds(), nil
}

func (p path) roundTrip(ctx context.Context) (float64, error) {
	conn, err := p.dial(ctx, echoPort)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	return p.microseconds(20000, func() error { return ping(conn) })
}

func (p path) newConnection(ctx context.Context) (float64, error) {
	return p.microseconds(1000, func() error { // few enough to leave ports free
		conn, err := p.dial(ctx, echoPort)
		if err != nil {
			return err
		}
		defer conn.Close()
		return ping(conn)
	})
}

// microseconds is the median time that do takes.
func (p path) microseconds(most int, do func() error) (float64, error) {
	var samples []float64
	for first := time.Now(); len(samples) == 0 || (len(samples) < most && time.Since(first) < p.span); {
		began := time.Now()
		if err := do(); err != nil {
			return 0, err
		}
		samples = append(samples, time.Since(began).Seconds()*1e6)
	}
	return median(samples), nil
}

func ping(conn net.Conn) error {
	var message [64]byte
	if _, err := conn.Write(message[:]); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, message[:])
	return err
}
