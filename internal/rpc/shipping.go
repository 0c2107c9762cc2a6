package rpc

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"serviced/domain"
)

const pathShip = "/v1/ship"

// Bounds of a Shipment.
const (
	MaxShippedLines  = 2000
	MaxParcels       = 256
	maxShipmentBytes = 8 << 20
)

// Shipment carries instances' lines from a host to a master.
type Shipment struct {
	// SentAt is by the host's clock, like all its times.
	SentAt  time.Time
	Parcels []Parcel `json:",omitempty"`
	// Abandoned are lines of stopped instances that the host could keep no longer.
	Abandoned Loss `json:",omitzero"`
}

// Parcel is what a Shipment has of one instance.
type Parcel struct {
	// Journal names one run of the instance, within which lines have numbers of their own.
	Journal string
	// Key is the assignment's.
	Key     string
	Ticket  domain.LogTicket `json:",omitzero"`
	Sources []LineSource     `json:",omitempty"`
	Lines   []Line           `json:",omitempty"`
	Lost    Loss             `json:",omitzero"`
}

// LineSource is a stream or a log file.
type LineSource struct {
	Type string            `json:",omitempty"`
	File string            `json:",omitempty"`
	Tags map[string]string `json:",omitempty"`
}

// Line is a line of output, without its end.
type Line struct {
	Number int64
	At     time.Time
	// Source is an index of the parcel's Sources.
	Source int `json:",omitempty"`
	Text   string
}

// Loss counts lines that will never be sent.
type Loss struct {
	Lines int64
	// At is when the first were missed.
	At time.Time
}

// Receipt says that a Shipment is in the history.
type Receipt struct {
	// Refused are the journals whose parcels were left out, since nothing shows that the host had their instances.
	Refused []string `json:",omitempty"`
}

// consignee is a Master that takes shipments.
type consignee interface {
	TakeShipment(ctx context.Context, hostID string, shipment Shipment) (*Receipt, error)
}

func handleShipments(mux *http.ServeMux, master Master) {
	able, ok := master.(consignee)
	if !ok {
		return
	}
	mux.HandleFunc("POST "+pathShip, func(w http.ResponseWriter, r *http.Request) {
		receipt, err := takeShipment(w, r, able)
		if err != nil {
			writeError(w, err)
			return
		}
		_ = json.NewEncoder(w).Encode(receipt) // the host sends it again
	})
}

func takeShipment(w http.ResponseWriter, r *http.Request, to consignee) (*Receipt, error) {
	hostID, err := provenHost(r)
	if err != nil {
		return nil, err
	}
	var shipment Shipment
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxShipmentBytes)).Decode(&shipment); err != nil {
		// It may only have been cut off, so it is not Invalid, which would make the host give it up.
		return nil, domain.Errorf(domain.Unavailable, "read the shipment: %v", err)
	}
	return to.TakeShipment(r.Context(), hostID, shipment)
}

// Ship gives a shipment to one master, and to the next only if that fails. Asking several
// at once, as other calls do, would multiply the load just when the masters are slow.
func (m *Masters) Ship(ctx context.Context, shipment Shipment) (*Receipt, error) {
	var failures []string
	for _, address := range m.order() {
		receipt, err := m.shipTo(ctx, address, shipment)
		if err == nil {
			m.prefer(address)
		}
		if err == nil || domain.KindOf(err) == domain.Invalid {
			return receipt, err
		}
		failures = append(failures, fmt.Sprintf("%s: %v", address, err))
	}
	return nil, domain.Errorf(domain.Unavailable, "no master takes them (%s)", strings.Join(failures, "; "))
}

func (m *Masters) shipTo(ctx context.Context, address string, shipment Shipment) (*Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*replyTimeout)
	defer cancel()
	shipment.SentAt = time.Now()
	return callOne[Receipt](ctx, m.transport, address, pathShip, shipment)
}
