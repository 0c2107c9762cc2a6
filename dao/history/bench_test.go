package history

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// accessLines are the lines that one of 100 hosts, with 10 instances, would send at once.
func accessLines(first, count int) []domain.Record {
	records := make([]domain.Record, count)
	host := first / count % 100
	for i := range records {
		n, service := first+i, (host+i%10)%100
		records[i] = domain.Record{
			ID: fmt.Sprintf("%016x-%08x", host*7919+i%10, n), At: noon.Add(-day + time.Duration(n)*3*time.Millisecond), Kind: domain.RecordLog, Type: "stdout",
			PoolID: "default", HostID: fmt.Sprint("host-", host), HostName: fmt.Sprint("east-", host), AppID: "shop",
			ServiceID: fmt.Sprint("service-", service), Path: fmt.Sprint("prod/shop/web-", service), Index: new(i % 10),
			Message: fmt.Sprintf(`10.0.%d.%d "GET /api/orders/%d HTTP/1.1" %d %d request=%08x took %dms`, n%251, n%241, n%50_000, 200+n%1000/999*300, n%9973, uint32(n)*2654435761, n%300),
		}
	}
	return records
}

func BenchmarkAMillionLines(b *testing.B) {
	const lines, batch = 1_000_000, 1000
	for name, engine := range map[string]func(testing.TB) Config{"sqlite": onSQLite, "opensearch": onOpenSearch} {
		b.Run(name, func(b *testing.B) {
			cfg := engine(b)
			cfg.MaxBuffered = 1 << 30
			a := start(b, cfg)
			b.Run("append", func(b *testing.B) {
				for b.Loop() { // were there a second round, it would add only repeats
					for first := 0; first < lines; first += batch {
						a.append(accessLines(first, batch)...)
					}
					for a.Status().Buffered > 0 {
						time.Sleep(10 * time.Millisecond)
					}
				}
				b.ReportMetric(lines/b.Elapsed().Seconds(), "lines/s")
				a.prune()
				b.ReportMetric(float64(a.Status().Size)/lines, "bytes/line")
			})
			for name, query := range map[string]domain.Query{
				"newest":       {},
				"common word":  {Text: "get"},
				"rare word":    {Text: fmt.Sprintf("%08x", uint32(2654435761))},
				"phrase":       {Text: `"HTTP/1.1 500"`},
				"rare phrase":  {Text: "10.0.7.7"},
				"prefix":       {Text: "ord*"},
				"absent":       {Text: "-200"},
				"service+word": {Text: "500", Path: "prod/shop/web-42"},
			} {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						require.NotEmpty(b, a.search(query))
					}
				})
			}
		})
	}
}
