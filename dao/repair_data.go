package dao

import (
	"bytes"
	"context"
	"maps"
	"path"
	"slices"
	"time"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/await"
)

const (
	// lostSteps is more than a counter is likely to have risen by in the changes that were lost.
	lostSteps = 1000
	// foundDeployment holds the volumes of applications that the cluster has lost its record of.
	foundDeployment = "lost+found"
	// stockPatience outlasts the pause between an agent's tries to connect, and one that fails.
	stockPatience = 10 * time.Second
	stockPoll     = 250 * time.Millisecond
)

// awaitStocks gives the hosts, whose nodes have just come back, some time to say what they have on their disks.
func (r *repair) awaitStocks(ctx context.Context) error {
	silent, err := r.paths(ctx, stocksDir)
	blank := encode(domain.Stock{})
	for began := time.Now(); err == nil && len(silent) > 0 && time.Since(began) < stockPatience && await.Pause(ctx, stockPoll); {
		var stocks map[string]*coordinator.Node
		stocks, err = readAll(ctx, r.session, silent)
		silent = slices.DeleteFunc(silent, func(at string) bool { return stocks[at] == nil || !bytes.Equal(stocks[at].Data, blank) })
	}
	return err
}

// disarm keeps records that may be out of date from costing any data on the hosts' disks, and lists the data that they lack.
func (r *repair) disarm(ctx context.Context) error {
	paths, err := r.paths(ctx, appsDir, remainsDir, operationsDir, hostsDir, stocksDir)
	if err != nil {
		return err
	}
	nodes, err := readAll(ctx, r.session, paths)
	if err != nil {
		return err
	}
	stocked := stockedCopies(nodes)
	var ops []coordinator.Op
	for _, at := range slices.Sorted(maps.Keys(nodes)) {
		var data []byte
		switch id, old := path.Base(at), nodes[at].Data; path.Dir(at) {
		case appsDir:
			data = amend(old, func(app *appRecord) bool { return spareData(&app.Data, stocked[id], r.now) })
			delete(stocked, id)
		case remainsDir:
			data = amend(old, func(remains *remainsRecord) bool { return spareData(&remains.Data, stocked[id], r.now) })
			delete(stocked, id)
		case operationsDir:
			data = amend(old, func(agenda *Agenda) bool { abandon(agenda, r.now); return true })
		}
		if data != nil {
			ops = append(ops, coordinator.Set(at, data, nodes[at].Version))
		}
	}
	for id, copies := range stocked {
		if domain.ValidateName("application ID", id) != nil {
			continue
		}
		remains := remainsRecord{Deployment: foundDeployment, Name: id, Data: domain.Data{Generation: lostSteps}}
		spareData(&remains.Data, copies, r.now)
		ops = append(ops, r.cluster.create(child(remainsDir, id), encode(remains)))
	}
	return r.commit(ctx, ops)
}

// amend is nil if the record stays as it is, as one that cannot be read does.
func amend[T any](data []byte, change func(*T) (changed bool)) []byte {
	if record, err := decode[T](data); err == nil && change(record) {
		return encode(record)
	}
	return nil
}

// stockedCopies gives, by application, the copies that hosts say they have on their own disks.
func stockedCopies(nodes map[string]*coordinator.Node) map[string][]domain.Copy {
	copies := map[string][]domain.Copy{}
	for _, at := range slices.Sorted(maps.Keys(nodes)) {
		id, ok := below(stocksDir, at)
		if !ok || nodes[hostsDir+"/"+id] == nil {
			continue
		}
		stock, stockErr := decode[domain.Stock](nodes[at].Data)
		host, hostErr := decode[domain.Host](nodes[hostsDir+"/"+id].Data)
		if stockErr != nil || hostErr != nil {
			continue
		}
		for _, c := range stock.Copies {
			if !c.Shared {
				copies[c.App] = append(copies[c.App], domain.Copy{Name: c.Name, Generation: c.Generation, PoolID: host.PoolID, HostID: id})
			}
		}
	}
	return copies
}

// spareData withdraws every order to delete a copy, since any may have become the live one, and enters the stocked ones that have no record.
func spareData(data *domain.Data, stocked []domain.Copy, now time.Time) (changed bool) {
	*data = data.Clone()
	for i := range data.Spares {
		spare := &data.Spares[i]
		if spare.Doomed || spare.SavedAs != "" {
			spare.Doomed, spare.SavedAs, spare.Why = false, "", "it was to be deleted when ZooKeeper lost data"
		}
	}
	used := max(data.Generation, data.Floor)
	for _, c := range stocked {
		used = max(used, c.Generation)
		live, entered := data.Volumes[c.Name]
		same := func(known domain.Copy) bool {
			return known.Name == c.Name && known.Generation == c.Generation && known.HostID == c.HostID
		}
		switch {
		case entered && same(live.Copy), slices.ContainsFunc(data.Spares, func(s domain.SpareCopy) bool { return same(s.Copy) }):
		case !entered && c.Generation == data.Generation: // or its users would start afresh, on any host
			data.Volumes[c.Name] = domain.LiveVolume{Copy: c, Filled: true, CreatedAt: now}
		default:
			data.Spares = append(data.Spares, domain.SpareCopy{Copy: c, Why: "found on its host after ZooKeeper lost data, and maybe the newest"})
		}
	}
	data.Floor = used + lostSteps
	return len(data.Volumes)+len(data.Spares)+len(stocked) > 0
}

// abandon ends the operations, which may have been done long ago. A leader would undo one by deleting what it made, and then do it again.
func abandon(agenda *Agenda, now time.Time) {
	for len(agenda.Queue) > 0 {
		agenda.End(agenda.Queue[0].ID, "ZooKeeper lost data, so whether it was done is not known; check, and ask again", now)
	}
	agenda.Attempts += lostSteps // hosts refuse attempts below the last that they saw
}
