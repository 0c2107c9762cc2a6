package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/route"
	"serviced/node/internal/instance"
	"serviced/node/internal/mesh"
)

const (
	probeTimeout = 4 * time.Second
	// maxProbes bounds the connections that one Probe has open.
	maxProbes = 256
)

// attempt is one connection to try. One with no peer has its Error already.
type attempt struct {
	domain.Finding
	peer route.Peer
	port uint16
}

// Probe connects to each TCP export of the assignment with that key, and to each exporter of its imports.
func (r *Runner) Probe(ctx context.Context, key string) ([]domain.Finding, error) {
	last := r.published.Load()
	if last == nil {
		return nil, r.stillStarting()
	}
	report, assigned := last.report.Instances[key]
	if !assigned || !validKey(key) {
		return nil, domain.Errorf(domain.NotFound, "host %s has no instance %q", r.cfg.Name, key)
	}
	id := slotID{runtime: last.runtimes[key], key: key}
	var spec domain.InstanceSpec
	if report.IP == "" || instance.Load(specFile(r.dir(id)), &spec) != nil {
		return nil, domain.Errorf(domain.Conflict, "the instance does not run on host %s; it is %s", r.cfg.Name, report.State)
	}
	attempts := r.attempts(&spec, report, id.runtime == domain.RuntimeProcess)
	dialer := sync.OnceValues(func() (*mesh.Dialer, error) {
		return meshDialer(cmp.Or(r.switchboard.renewedPass(spec.AppID), spec.Pass))
	})

	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	findings := make([]domain.Finding, len(attempts))
	turns := make(chan struct{}, maxProbes)
	var all sync.WaitGroup
	for i, a := range attempts {
		if findings[i] = a.Finding; a.Error != "" {
			continue
		}
		turns <- struct{}{}
		all.Go(func() {
			defer func() { <-turns }()
			if err := a.try(ctx, dialer); err != nil {
				findings[i].Error = clip(err.Error())
			}
		})
	}
	all.Wait()
	return findings, nil
}

func (r *Runner) attempts(spec *domain.InstanceSpec, report domain.InstanceReport, process bool) (attempts []attempt) {
	for _, offer := range report.Offers {
		if !offer.UDP {
			attempts = append(attempts, attempt{Finding: domain.Finding{Endpoint: offer.Name}, peer: route.Peer{IP: report.IP}, port: offer.Target()})
		}
	}
	scene, whole := r.switchboard.scene(spec.AppID)
	for _, imp := range spec.Imports {
		exporters, problem := scene.Exporters(spec.ServiceID, imp, process), ""
		switch {
		case process && imp.All:
			exporters, problem = nil, "a process cannot have an import_all"
		case len(exporters) > 0:
		case !whole:
			problem = fmt.Sprintf("host %s has had no routes from a master yet", r.cfg.Name)
		default:
			problem = fmt.Sprintf("no running instance of the application exports %q over TCP", imp.Pattern)
		}
		if problem != "" {
			attempts = append(attempts, attempt{Finding: domain.Finding{Endpoint: imp.Name, Error: problem}})
		}
		for _, e := range exporters {
			host := e.Peer.HostID
			if host == r.cfg.HostID {
				host = cmp.Or(r.cfg.Name, host)
			}
			finding := domain.Finding{Endpoint: imp.Name, Peer: fmt.Sprintf("%s/%d on %s", e.Path, e.Index, host), Error: e.Obstacle}
			attempts = append(attempts, attempt{Finding: finding, peer: e.Peer, port: e.Port})
		}
	}
	return attempts
}

func (a attempt) try(ctx context.Context, dialer func() (*mesh.Dialer, error)) (err error) {
	var conn net.Conn
	if a.peer.IP != "" {
		conn, err = mesh.DialInstance(ctx, a.peer.IP, a.port)
	} else if d, passErr := dialer(); passErr != nil {
		return passErr
	} else {
		conn, err = d.Dial(ctx, a.peer.Mesh, a.peer.HostID, mesh.Request{Key: a.peer.Key, Port: a.port})
	}
	if err == nil {
		_ = conn.Close()
	}
	return err
}

func meshDialer(pass *domain.Pass) (*mesh.Dialer, error) {
	if pass == nil {
		return nil, errors.New("the instance has no pass for other hosts: restart it")
	}
	creds, err := pki.LoadCredentials(pass.CA, pass.Cert, pass.Key)
	if err != nil {
		return nil, fmt.Errorf("the instance's pass for other hosts is damaged: %w", err)
	}
	return mesh.NewDialer(creds), nil
}
