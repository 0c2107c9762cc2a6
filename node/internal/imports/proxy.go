// Package imports carries an instance's connections to the rest of its application, from inside its supervisor.
//
// It listens on localhost for each import, and in a container also takes what is sent to the application's host names.
// All it knows comes from the wiring file, so it needs neither the agent nor a master.
package imports

import (
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/pki"
	"serviced/internal/route"
	"serviced/node/internal/instance"
	"serviced/node/internal/mesh"
)

const (
	// pollInterval paces the looks at the wiring while no connection prompts one, and the retries of what failed.
	// A host has too few inotify instances to give each supervisor one.
	pollInterval = 500 * time.Millisecond
	// flushPatience is how long the last words of a command that has exited may take to leave.
	flushPatience = time.Second
)

// Config describes a Proxy.
type Config struct {
	Dir  instance.Dir
	Pass *domain.Pass
	// Names is nil where there are none, as for a process.
	Names *Redirect
	// Note adds a line to the instance's output, and Changed says that Problem has changed. Neither may block.
	Note    func(string)
	Changed func()
	// Shell keeps the notes to what is amiss, since they come among the output of an operator's command.
	Shell bool
}

// Proxy serves the imports and names of one instance.
type Proxy struct {
	cfg      Config
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
	dial     func(ctx context.Context, peer route.Peer, port uint16) (net.Conn, error)
	balancer *balancer
	links    *links
	failures *throttle

	wiring  atomic.Pointer[route.Wiring]
	far     atomic.Pointer[farDialer]
	problem atomic.Pointer[string]

	// mu guards the following of the wiring.
	mu        sync.Mutex
	closing   bool
	source    source
	listeners map[string]*net.TCPListener // by address
	ceded     map[uint16]bool             // the API's ports that the instance has taken
	names     *names                      // nil if Config.Names is
}

// Start returns once the wiring that is there now is served.
func Start(cfg Config) *Proxy {
	p := newProxy(cfg)
	p.start()
	return p
}

func newProxy(cfg Config) *Proxy {
	p := &Proxy{
		cfg: cfg, balancer: newBalancer(), links: newLinks(), failures: &throttle{note: cfg.Note},
		source: source{dir: cfg.Dir}, listeners: map[string]*net.TCPListener{}, ceded: map[uint16]bool{},
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.dial = p.dialPeer
	p.far.Store(newFarDialer(cfg.Pass))
	p.wiring.Store(&route.Wiring{})
	p.problem.Store(new(""))
	if cfg.Names != nil {
		p.names = newNames(hostsFile, cfg.Names.err)
	}
	return p
}

func (p *Proxy) start() {
	p.follow(true)
	go func() {
		for await.Pause(p.ctx, pollInterval) {
			p.follow(true)
			p.balancer.forget(time.Now())
			p.failures.flush(time.Now())
		}
	}()
}

// Problem says what is not served, and is empty if all is. It never blocks.
func (p *Proxy) Problem() string { return *p.problem.Load() }

// Close is for when the command has exited. It lets what that has sent go out first.
func (p *Proxy) Close() {
	defer p.links.closeAll()
	defer p.cancel()
	flushed := make(chan struct{})
	go func() {
		p.stopListening()
		p.running.Wait()
		close(flushed)
	}()
	select {
	case <-flushed:
	case <-time.After(flushPatience):
	}
}

func (p *Proxy) stopListening() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closing = true
	p.source.close()
	for _, listener := range p.listeners {
		for hasBacklog(listener) && p.ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		_ = listener.Close()
	}
}

// follow returns the newest wiring, once that is served. It tries again what has failed if there is news, or with retry.
func (p *Proxy) follow(retry bool) *route.Wiring {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closing {
		return p.wiring.Load()
	}
	next, err := p.source.news()
	if err != nil {
		p.failures.add("the last known routes stay in use: "+err.Error(), time.Now())
	}
	if next != nil {
		if next.Pass != nil && !reflect.DeepEqual(next.Pass, p.far.Load().pass) {
			p.far.Store(newFarDialer(next.Pass))
		}
		p.wiring.Store(next)
		p.links.keepOnly(next.Peers)
	}
	wiring := p.wiring.Load()
	if next != nil || retry {
		p.report(p.serve(wiring))
	}
	return wiring
}

// maxProblems keeps room in the instance's message for other news.
const maxProblems = 3

func (p *Proxy) report(problems []string) {
	if more := len(problems) - maxProblems; more > 0 {
		problems = append(problems[:maxProblems], fmt.Sprintf("and %d more", more))
	}
	problem := strings.Join(problems, "; ")
	if *p.problem.Swap(&problem) == problem {
		return
	}
	if problem != "" {
		p.cfg.Note(problem)
	}
	p.cfg.Changed()
}

// farDialer is the dialer for one pass. It reads that only when it is needed, which for many instances is never.
type farDialer struct {
	pass *domain.Pass
	get  func() (*mesh.Dialer, error)
}

func newFarDialer(pass *domain.Pass) *farDialer {
	return &farDialer{pass: pass, get: sync.OnceValues(func() (*mesh.Dialer, error) {
		if pass == nil {
			return nil, errors.New("this instance has no certificate for other hosts; restart it to get one")
		}
		creds, err := pki.LoadCredentials(pass.CA, pass.Cert, pass.Key)
		if err != nil {
			return nil, fmt.Errorf("this instance's certificate for other hosts is damaged; restart it to get another: %w", err)
		}
		return mesh.NewDialer(creds), nil
	})}
}

func (p *Proxy) dialPeer(ctx context.Context, peer route.Peer, port uint16) (net.Conn, error) {
	switch {
	case peer.IP != "":
		return new(net.Dialer).DialContext(ctx, "tcp", address(peer.IP, port))
	case peer.Mesh == "":
		return nil, errors.New("its host has no gateway")
	}
	d, err := p.far.Load().get()
	if err != nil {
		return nil, err
	}
	return d.Dial(ctx, peer.Mesh, peer.HostID, mesh.Request{Key: peer.Key, Port: port})
}
