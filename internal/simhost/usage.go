package simhost

import (
	"context"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/usage"
)

// TellUsage tells the masters, as often as an agent does, that each of the host's instances uses that much and
// the host their sum, until ctx ends. Like an agent, it lets a failure pass.
func (h *Host) TellUsage(ctx context.Context, each domain.Usage) error {
	masters, err := h.Masters()
	if err != nil {
		return err
	}
	defer masters.Close()
	for {
		measured := domain.Measurement{Instances: map[string]domain.Usage{}}
		h.mu.Lock()
		for key := range h.running {
			measured.Instances[key], measured.Host = each, measured.Host.Plus(each)
		}
		h.mu.Unlock()
		_, _ = masters.TellUsage(ctx, measured)
		if !await.Pause(ctx, usage.Every) {
			return nil
		}
	}
}
