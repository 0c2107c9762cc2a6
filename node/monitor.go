package node

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"

	"serviced/domain"
	"serviced/internal/format"
	"serviced/internal/monitor"
	"serviced/internal/pki"
	"serviced/internal/rpc"
)

const metricsPassFormat format.Version = 1

// exporter offers a host's metrics, health and readiness.
type exporter struct {
	agent *Agent
	cfg   Config
	// who is a copy, since the uplink changes the membership's.
	who identity
}

// storedPass keeps the metrics open after a restart with no master in reach, when they are needed most.
type storedPass struct {
	HostID string
	rpc.MetricsPass
}

// run exports until ctx ends. An agent in a master's process leaves the serving to that master.
func (e exporter) run(ctx context.Context) {
	if e.cfg.Metrics == nil {
		return
	}
	e.cfg.Metrics.AddAgent(e.who.HostID, func() *monitor.Agent {
		if ctx.Err() != nil { // the host was removed, and its master runs on
			return nil
		}
		return e.figures()
	})
	if e.cfg.LocalMaster != "" {
		return
	}
	var stored storedPass
	path := filepath.Join(e.cfg.DataDir, "metrics.json")
	if metricsPassFormat.ReadFile(path, &stored) != nil || stored.HostID != e.who.HostID || e.serve(stored.MetricsPass) != nil {
		_ = e.serve(rpc.MetricsPass{Cert: e.who.Cert}) // the membership has loaded the same
	}
	var term pki.Term // none, so that one is fetched at each start
	keepRenewed(ctx, func() pki.Term { return term }, func(ctx context.Context) error {
		pass, err := e.fetchPass(ctx)
		if err != nil {
			e.cfg.Log.Debug("cannot get a certificate for metrics", "error", err)
			return err
		}
		if err := metricsPassFormat.WriteFile(path, storedPass{e.who.HostID, *pass}); err != nil {
			e.cfg.Log.Warn("cannot save the certificate for metrics", "error", err)
		}
		term, err = pki.ReadTerm(pass.Cert)
		return err
	})
}

func (e exporter) fetchPass(ctx context.Context) (*rpc.MetricsPass, error) {
	request, err := e.who.Key.Request()
	if err != nil {
		return nil, err
	}
	pass, err := e.agent.member.masters.MetricsPass(ctx, rpc.MetricsApplication{CertRequest: request})
	if err != nil {
		return nil, err
	}
	return pass, e.serve(*pass)
}

func (e exporter) serve(pass rpc.MetricsPass) error {
	creds, err := pki.LoadCredentials(e.who.CA, pass.Cert, e.who.Key)
	if err != nil {
		return fmt.Errorf("load the certificate for metrics: %w", err)
	}
	e.cfg.Server.AddPublic(creds, e.cfg.Metrics.Handler(monitor.Site{
		TokenHash: func() []byte { return pass.TokenHash },
		Ready:     e.ready,
		Rest: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "This is a serviced agent, which serves /metrics, /healthz and /readyz. The API is on the masters.", http.StatusNotFound)
		}),
		Log: e.cfg.Log,
	}))
	return nil
}

func (e exporter) connected() bool {
	work, _, _ := e.agent.uplink.Work()
	return work != nil
}

// ready means that an instance placed on the host now could start.
func (e exporter) ready() bool {
	census := e.agent.runner.Census()
	return e.connected() && census != nil && len(census.Report.Runtimes) > 0 && census.Report.Leaving == ""
}

func (e exporter) figures() *monitor.Agent {
	census := e.agent.runner.Census()
	if census == nil {
		return nil
	}
	report := &census.Report
	figures := &monitor.Agent{
		Name: report.Name, Connected: e.connected(), ReachesMaster: e.agent.gauge.told.Load(), Runtimes: map[domain.Runtime]bool{},
		Size: domain.Resources{Millicores: int64(report.Cores) * 1000, Memory: report.Memory},
	}
	figures.LinesSent, figures.LinesDropped = e.agent.linesShipped()
	for _, runtime := range census.Allowed {
		figures.Runtimes[runtime] = slices.Contains(report.Runtimes, runtime)
	}
	var used map[string]domain.Usage
	if latest := e.agent.gauge.current(); latest != nil {
		figures.Used, used = &latest.Host, latest.Instances
	}
	for key, name := range census.Names {
		instance := monitor.Instance{Service: name.Path, Index: name.Index, Restarts: report.Instances[key].Restarts}
		if its, ok := used[key]; ok {
			instance.Used = &its
		}
		figures.Instances = append(figures.Instances, instance)
	}
	if stock := e.agent.uplink.stock.Load(); stock != nil {
		figures.Disks = stock.Disks
	}
	return figures
}
