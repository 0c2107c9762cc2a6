package node

import (
	"context"
	"path/filepath"
	"time"

	"serviced/node/internal/shipper"
)

// lastLinesPatience is how long an agent that is ending goes on sending. What is left waits for the next agent.
const lastLinesPatience = 2 * time.Second

func openShipper(cfg Config, member *membership) (*shipper.Shipper, error) {
	return shipper.Open(filepath.Join(cfg.DataDir, "journals"), member.masters, cfg.Log)
}

// shipLogs sends instances' lines until the result is called, which is after the instances have been stopped, if they are.
func (a *Agent) shipLogs(ctx context.Context) (stop func()) {
	lasting := context.WithoutCancel(ctx)
	shipping, cancel := context.WithCancel(lasting)
	done := make(chan struct{})
	go func() {
		defer close(done)
		a.shipper.Run(shipping)
	}()
	return func() {
		cancel()
		<-done
		closing, cancel := context.WithTimeout(lasting, lastLinesPatience)
		defer cancel()
		a.shipper.Close(closing)
	}
}

// linesShipped counts the instances' lines that this agent has sent to the history, and those that it never will.
func (a *Agent) linesShipped() (sent, dropped int64) {
	stats := a.shipper.Stats()
	return stats.Sent, stats.Dropped
}
