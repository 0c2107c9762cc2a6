package facade

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/checkup"
)

const (
	// checkupPatience is under the time for which a client waits for a read.
	checkupPatience = 22 * time.Second
	// headStart lets masters time ZooKeeper before every host calls it.
	headStart = time.Second
	// examinedAtOnce gets through 500 hosts that each wait for something in vain.
	examinedAtOnce = 128

	seeStatus = "`serviced status` says more"
)

// Examiner asks the daemon at an address for its facts: as that host, or with no hostID as a master.
type Examiner func(ctx context.Context, hostID, address string, request checkup.Request) (*checkup.Facts, error)

// Doctor looks for what is wrong with the machines and what lies between them.
type Doctor struct {
	state
	examine Examiner
	// busy admits one checkup at a time.
	busy chan struct{}
}

// A visit is the examination of one daemon, which may be both a master and a host.
type visit struct {
	checkup.Machine
	hostID  string
	request checkup.Request
}

// Checkup has every member examined, and judges what they found. Without the coordinator it goes by the members last known.
func (d Doctor) Checkup(ctx context.Context) (api.Checkup, error) {
	if d.examine == nil {
		return api.Checkup{}, domain.Errorf(domain.Conflict, "this master cannot examine machines")
	}
	select {
	case d.busy <- struct{}{}:
		defer func() { <-d.busy }()
	case <-ctx.Done():
		return api.Checkup{}, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, checkupPatience)
	defer cancel()
	stale, s := staleness(ctx, d.store), takeSurvey(d.store)

	report := &checkup.Report{}
	var store sync.WaitGroup
	store.Go(func() { d.checkStore(ctx, report, stale) })
	visits := planVisits(d.store.Self(), s.masters, s.hosts)
	machines := d.makeVisits(ctx, visits)
	store.Wait()
	d.addKnown(report, s, stale, machines)
	return report.Judge(machines, now()), nil
}

// planVisits puts the masters first. Each daemon calls the other masters, and each host some gateways of its pool.
func planVisits(self dao.Master, masters []*dao.Master, hosts []*dao.Host) []*visit {
	if !slices.ContainsFunc(masters, func(m *dao.Master) bool { return m.ID == self.ID }) { // it has not reached the coordinator
		masters = append([]*dao.Master{&self}, masters...)
	}
	var visits []*visit
	byAddress := map[string]*visit{}
	visitTo := func(name, hostID, address string) *visit {
		if byAddress[address] == nil {
			v := &visit{Machine: checkup.Machine{Name: name, Address: address}, hostID: hostID, request: checkup.Request{Thorough: hostID == ""}}
			for _, master := range masters {
				if master.Address != address {
					v.request.Targets = append(v.request.Targets, checkup.Target{What: "master " + master.Name, Address: master.Address})
				}
			}
			byAddress[address], visits = v, append(visits, v)
		}
		return byAddress[address]
	}
	for _, master := range masters {
		visitTo(master.Name, "", master.Address)
	}
	gateways, callers := map[string][]checkup.Target{}, map[string][]*visit{}
	for _, host := range hosts {
		if host.Revoked || host.Gone() || host.Report.Address == "" {
			continue
		}
		v := visitTo(cmp.Or(host.Report.Name, host.ID), host.ID, host.Report.Address)
		if gateway, pool := gatewayOf(host.Report), host.PoolID; gateway.Address != "" {
			gateways[pool], callers[pool] = append(gateways[pool], gateway), append(callers[pool], v)
		}
	}
	for pool, inPool := range callers {
		for i, v := range inPool {
			v.request.Targets = append(v.request.Targets, checkup.Sample(gateways[pool], i)...)
		}
	}
	return visits
}

// gatewayOf has no address for one that is yet to pick any free port.
func gatewayOf(report *domain.Report) checkup.Target {
	gateway := checkup.Target{What: "the gateway of " + report.Name, Address: report.Network.Mesh}
	if port := report.Network.IdleMeshPort; port != 0 {
		host, _, _ := net.SplitHostPort(report.Address)
		gateway.Address, gateway.Idle = net.JoinHostPort(host, strconv.Itoa(int(port))), true
	}
	return gateway
}

func (d Doctor) makeVisits(ctx context.Context, visits []*visit) []checkup.Machine {
	machines, slots := make([]checkup.Machine, len(visits)), make(chan struct{}, examinedAtOnce)
	var calls sync.WaitGroup
	for i, v := range visits {
		if i > 0 && visits[i-1].request.Thorough && !v.request.Thorough {
			time.Sleep(headStart)
		}
		slots <- struct{}{}
		calls.Go(func() {
			defer func() { <-slots }()
			var err error
			v.Asked = time.Now()
			if v.Facts, err = d.examine(ctx, v.hostID, v.Address, v.request); err != nil {
				v.Failure = strings.TrimPrefix(err.Error(), "dial tcp "+v.Address+": ")
			}
			v.Answered = time.Now()
			machines[i] = v.Machine
		})
	}
	calls.Wait()
	return machines
}

// checkStore writes to the current store, and reads that back.
func (d Doctor) checkStore(ctx context.Context, report *checkup.Report, stale string) {
	const add = "add another with `serviced snapshot store add`"
	store := d.store.CurrentStore()
	switch {
	case stale != "":
		report.Well(checkup.Snapshots, "not checked, since that takes the coordinator")
	case store == nil:
		report.Add(checkup.Snapshots, domain.LevelError, "", "there is no snapshot store", "add one with `serviced snapshot store add`")
	default:
		report.Well(checkup.Snapshots, "store %s, at %s, gives back what is written to it", store.Name, store.Location)
		if err := d.store.RetryStore(ctx, store.Name); err != nil {
			report.Add(checkup.Snapshots, domain.LevelError, "store "+store.Name, err.Error(),
				"bring it back, give a bucket new keys with `serviced snapshot store set-keys`, or "+add)
		}
	}
}

// addKnown adds what the status knows of the same matters.
func (d Doctor) addKnown(report *checkup.Report, s *survey, stale string, machines []checkup.Machine) {
	var control, certificates, stores problems
	control.addControl(s, stale, d.store.Faults())
	for _, pool := range s.poolList {
		control.addSilence(pool.ID, s.hosts)
	}
	noEngine := map[string]bool{}
	for _, m := range machines {
		noEngine[m.Address] = m.Facts != nil && m.Facts.Engine != nil && m.Facts.Engine.Problem != ""
	}
	for _, host := range s.hosts {
		for _, problem := range host.Report.Problems {
			if host.Alive && (!noEngine[host.Report.Address] || !strings.Contains(problem, "Docker engine")) {
				control.fail(aboutHost(host), "%s", problem)
			}
		}
	}
	certificates.addCertificates(d.store, now())
	stores.addStores(d.store)
	for check, known := range map[string]problems{checkup.Cluster: control, checkup.Certificates: certificates, checkup.Snapshots: stores} {
		for _, problem := range known {
			if problem.Subject != "ZooKeeper" { // the machines have seen all of its certificates
				report.AddProblem(check, problem, seeStatus)
			}
		}
	}
	report.Well(checkup.Cluster, "every master is up, every pool has a leader, and no host is silent")
}
