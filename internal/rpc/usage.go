package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"serviced/domain"
)

const (
	pathUsage = "/v1/usage"
	// maxUsageBytes has room for a full host on which every instance has a successor.
	maxUsageBytes = 2 * domain.MaxHostInstances * 256
)

// usageTaker is a Master that keeps what hosts measure.
type usageTaker interface {
	NoteUsage(hostID string, measured domain.Measurement) error
}

func usageHandler(taker usageTaker) http.HandlerFunc {
	take := func(w http.ResponseWriter, r *http.Request) error {
		hostID, err := provenHost(r)
		if err != nil {
			return err
		}
		var measured domain.Measurement
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxUsageBytes)).Decode(&measured); err != nil {
			return domain.Errorf(domain.Invalid, "read the measurement: %v", err)
		}
		return taker.NoteUsage(hostID, measured)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		if err := take(w, r); err != nil {
			writeError(w, err)
		}
	}
}

// TellUsage gives a measurement to every master at once, since each answers users from its own memory.
// It returns how many addresses took it, and why the others did not.
func (m *Masters) TellUsage(ctx context.Context, measured domain.Measurement) (told int, err error) {
	measured.SentAt = time.Now().UTC()
	addresses := m.order()
	failures := make([]error, len(addresses))
	var calls sync.WaitGroup
	for i, address := range addresses {
		calls.Go(func() {
			body, err := post(ctx, m.transport, address, pathUsage, measured)
			if err != nil {
				failures[i] = fmt.Errorf("%s: %w", address, err)
				return
			}
			_ = body.Close() // the reply is empty
		})
	}
	calls.Wait()
	for _, failure := range failures {
		if failure == nil {
			told++
		}
	}
	return told, errors.Join(failures...)
}
