package shipper

import (
	"log/slog"
	"time"

	"serviced/internal/rpc"
)

// maxShipmentBytes ends a shipment. It leaves room for the parcel that goes past it, and for JSON's escapes.
const maxShipmentBytes = 512 << 10

// batch is a shipment, and what is to be committed once a master has it.
type batch struct {
	shipment rpc.Shipment
	loads    []load
	lines    int
	// served counts the sources that had their turn, and full says that lines had to stay behind.
	served int
	full   bool
}

// pack gives each source a turn, until the shipment is full. So a noisy instance never holds up a quiet one.
func pack(sources []*source, now time.Time, last bool, log *slog.Logger) batch {
	var b batch
	for _, src := range sources {
		src.noticeStop(now)
	}
	size := 0
	for _, src := range sources {
		if b.lines >= rpc.MaxShippedLines || size >= maxShipmentBytes || len(b.shipment.Parcels) >= rpc.MaxParcels {
			b.full = true
			break
		}
		b.served++
		l, err := src.read(rpc.MaxShippedLines-b.lines, now, last)
		if err != nil {
			log.Debug("cannot read an instance's journal", "instance", src.Key, "error", err)
			continue
		}
		if len(l.parcel.Lines) > 0 || l.parcel.Lost.Lines > 0 {
			b.shipment.Parcels = append(b.shipment.Parcels, l.parcel)
		} else if l.next == src.progress {
			continue
		}
		b.loads = append(b.loads, l)
		b.lines, size, b.full = b.lines+len(l.parcel.Lines), size+l.size, b.full || l.more
	}
	return b
}
