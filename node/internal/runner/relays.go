package runner

import (
	"errors"
	"sync"

	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/node/internal/instance"
	"serviced/node/internal/shift"
)

// relays are the sockets through which the supervisors of workers reach the masters.
type relays struct {
	mu    sync.Mutex
	stops map[instance.Dir]func()
}

// open does nothing for an instance that is no worker, or has its socket.
func (r *relays) open(dir instance.Dir, key string, spec *domain.InstanceSpec, masters rpc.Relay) error {
	if spec.Capacity <= 0 {
		return nil
	}
	if masters == nil {
		return errors.New("this host cannot run workers")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stops[dir] != nil {
		return nil
	}
	stop, err := shift.ServeRelay(dir, key, masters)
	if err != nil {
		return err
	}
	if r.stops == nil {
		r.stops = map[instance.Dir]func(){}
	}
	r.stops[dir] = stop
	return nil
}

// release closes the socket of a directory, or with "" all of them.
func (r *relays) release(dir instance.Dir) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for holder, stop := range r.stops {
		if dir == "" || holder == dir {
			stop()
			delete(r.stops, holder)
		}
	}
}

// recallRelay gives a worker that outlived the last agent its way to the masters again. Its supervisor reports the lack of one.
func (r *Runner) recallRelay(dir instance.Dir, key string, spec *domain.InstanceSpec) {
	if err := r.relays.open(dir, key, spec, r.cfg.Masters); err != nil {
		r.log.Warn("a worker cannot reach the masters until it is restarted", "instance", key, "error", err)
	}
}
