package custody

import (
	"context"
	"sync"
	"time"

	"serviced/domain"
)

const progressEvery = 500 * time.Millisecond

// The steps, as Progress.Step and the log name them.
const (
	stepChecking   = "checking"
	stepImages     = "storing images"
	stepStoring    = "storing"
	stepPausing    = "pausing"
	stepCapturing  = "capturing"
	stepResuming   = "resuming"
	stepFinishing  = "storing changes"
	stepRecording  = "recording"
	stepRestoring  = "restoring"
	stepLoading    = "loading images"
	stepStopping   = "stopping"
	stepCatchingUp = "restoring changes"
	stepSwitching  = "switching"
	stepSurveying  = "surveying"
	stepVerifying  = "verifying"
	stepCompacting = "compacting"
	stepSweeping   = "sweeping"
	stepLending    = "lending"
)

// meter sums the progress of the calls that make up a step.
type meter struct {
	mu       sync.Mutex
	progress *domain.Progress
}

func (m *meter) begin(step string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.progress = &domain.Progress{Step: step}
}

func (m *meter) wait(reason string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.progress.Waiting = reason
}

// part is the share of one call in the present step. Its size may be known before the call has said.
func (m *meter) part(size domain.Bytes) func(done, total int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	sum, last := m.progress, domain.Progress{Total: size}
	sum.Total += size
	return func(done, total int64) {
		m.mu.Lock()
		defer m.mu.Unlock()
		now := domain.Progress{Done: domain.Bytes(done), Total: domain.Bytes(max(done, total))}
		sum.Done, sum.Total, last = sum.Done+now.Done-last.Done, sum.Total+now.Total-last.Total, now
	}
}

func (m *meter) read() domain.Progress {
	m.mu.Lock()
	defer m.mu.Unlock()
	return *m.progress
}

func (a *attempt) step(name string) {
	a.meter.begin(name)
	a.log.Info("an operation begins a step", "step", name)
}

// report writes the attempt's progress until ctx ends. What one write loses, the next has.
func (a *attempt) report(ctx context.Context) {
	ticker := time.NewTicker(progressEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		agenda, progress := a.Store.Agenda(a.order.App), a.meter.read()
		if task := agenda.Task(a.op.ID); task != nil && task.Attempt == a.order.Attempt && task.Lent == nil && task.Progress != progress {
			task.Progress = progress
			_ = a.Term.SetProgress(ctx, agenda)
		}
	}
}
