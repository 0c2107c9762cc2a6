package facade

import (
	"context"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/monitor"
	"serviced/internal/pki"
	"serviced/internal/rpc"
)

// Metrics is what the cluster tells Prometheus.
type Metrics struct {
	state
	archive Archive // nil if no history is kept
}

// Access gives what Prometheus needs to scrape the cluster.
func (m Metrics) Access(context.Context) (api.MetricsAccess, error) {
	cluster := m.store.Cluster()
	return api.MetricsAccess{Token: cluster.Key.MetricsToken(), CA: string(cluster.CA.PEM()), Masters: m.store.MasterAddresses()}, nil
}

// Figures is what this master knows. Those of the cluster are left out unless they are current.
func (f *Facade) Figures(ctx context.Context) monitor.Master {
	m := f.Metrics
	figures := monitor.Master{ID: m.store.Self().ID, Connected: m.store.Connected()}
	if m.archive != nil {
		figures.History = new(m.archive.Status())
	}
	if !figures.Connected {
		return figures
	}
	status, err := f.Cluster.Status(ctx)
	if err != nil || status.Stale != "" {
		return figures
	}
	groups, err := f.Jobs.Groups(ctx)
	if err != nil {
		return figures
	}
	figures.Cluster = &monitor.Cluster{Status: status, Groups: groups, Jobs: m.countJobs()}
	m.addHoldings(figures.Cluster)
	return figures
}

func (m Metrics) countJobs() map[string]monitor.JobCounts {
	counts := map[string]monitor.JobCounts{}
	for _, job := range m.store.Jobs() {
		if counts[job.PoolID] == nil {
			counts[job.PoolID] = monitor.JobCounts{}
		}
		counts[job.PoolID][job.State]++
	}
	return counts
}

func (m Metrics) addHoldings(cluster *monitor.Cluster) {
	survey := takeSurvey(m.store)
	for _, app := range survey.apps {
		for _, service := range app.Services {
			cluster.Services = append(cluster.Services, summarize(app, service, survey.instances(app, service)))
		}
		kept := monitor.App{Path: app.Tree.Path(app.ID), Scheduled: app.Root().SnapshotPolicy.Schedule != ""}
		for _, snapshot := range m.store.Catalog(app.ID).Snapshots {
			if snapshot.TakenAt.After(kept.LastSnapshot) {
				kept.LastSnapshot = snapshot.TakenAt
			}
		}
		cluster.Apps = append(cluster.Apps, kept)
	}
	for _, certificate := range m.store.Certificates() {
		cluster.Certificates = append(cluster.Certificates, api.Certificate{Name: certificate.Name, Expires: certificate.Expires})
	}
}

// MasterTargets lists the masters, up or not. It is nil until this master has read the cluster's state.
func (m Metrics) MasterTargets() (targets []monitor.Target) {
	for _, master := range m.store.Masters() {
		targets = append(targets, monitor.Target{Address: master.Address, Labels: m.labels(master.Name)})
	}
	return targets
}

// AgentTargets lists the agents that are meant to run, but for those that share a master's port and so its metrics.
// It is nil until this master has read the cluster's state.
func (m Metrics) AgentTargets() []monitor.Target {
	if len(m.store.Masters()) == 0 {
		return nil
	}
	listed := map[string]bool{"": true}
	for _, address := range m.store.MasterAddresses() {
		listed[address] = true
	}
	targets := []monitor.Target{}
	for _, host := range m.store.Hosts() {
		if state := hostState(host); !listed[host.Report.Address] && state != api.HostGone && state != api.HostShutDown && !host.Unregistered {
			listed[host.Report.Address] = true
			targets = append(targets, monitor.Target{Address: host.Report.Address, Labels: m.labels(host.Report.Name)})
		}
	}
	return targets
}

func (m Metrics) labels(daemon string) map[string]string {
	return map[string]string{"cluster": m.store.Cluster().ID, "daemon": daemon}
}

// MetricsPass certifies a host's own key for serving metrics, and tells it how to know the token.
func (m Members) MetricsPass(_ context.Context, hostID string, application rpc.MetricsApplication) (*rpc.MetricsPass, error) {
	applicant, err := pki.ReadRequest(application.CertRequest)
	if err != nil {
		return nil, domain.Errorf(domain.Invalid, "%v", err)
	}
	if host := m.store.Host(hostID); host == nil || host.KeyHash != applicant.KeyHash {
		return nil, domain.Errorf(domain.NotFound, "this master knows no host %s with that key", hostID)
	}
	cluster := m.store.Cluster()
	cert, err := cluster.CA.IssueToServer(applicant, api.AgentName)
	if err != nil {
		return nil, err
	}
	return &rpc.MetricsPass{Cert: cert, TokenHash: monitor.HashToken(cluster.Key.MetricsToken())}, nil
}
