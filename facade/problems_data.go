package facade

import (
	"slices"

	"serviced/dao"
	"serviced/domain"
)

// addData reports what endangers applications' data, or waits for a decision about it.
func (p *problems) addData(s state) {
	for _, host := range s.store.Hosts() {
		for _, disk := range s.store.Stock(host.ID).Disks {
			switch subject := aboutHost(host); {
			case !host.Alive:
			case disk.Problem != "":
				p.fail(subject, "cannot keep volumes in %s: %s", disk.Path, disk.Problem)
			case disk.Filling != "":
				p.fail(subject, "the disk of %s is filling, so what writes to it is stopped: %s", disk.Path, disk.Filling)
			}
		}
	}
	for _, h := range s.store.AllHoldings() {
		catalog, agenda := s.store.Catalog(h.ID), s.store.Agenda(h.ID)
		if app := h.App; app != nil {
			for _, service := range app.Services {
				if app.Controls[service.ID].Emergency != "" {
					p.fail(aboutService(app, service), "%s", heldBack(app, service))
				}
			}
			p.addSchedule(h, catalog, agenda)
		}
		p.addCopies(s, h, catalog, agenda)
		if damaged := slices.DeleteFunc(catalog.Snapshots, func(s domain.Snapshot) bool { return s.Damage == "" }); len(damaged) > 0 {
			newest := damaged[len(damaged)-1]
			p.warn(aboutHoldings(h), "has %d damaged snapshot(s), such as %s: %s; take a new one, and remove those with `serviced snapshot remove`",
				len(damaged), newest.ID, newest.Damage)
		}
	}
}

// addSchedule reports a scheduled snapshot that failed, until any snapshot has been taken since.
func (p *problems) addSchedule(h *dao.Holdings, catalog *dao.Catalog, agenda *dao.Agenda) {
	for _, op := range slices.Backward(agenda.Ended) {
		if op.Origin != domain.OriginSchedule {
			continue
		}
		if op.State == domain.OperationFailed && !op.Canceled && !slices.ContainsFunc(catalog.Snapshots, func(s domain.Snapshot) bool { return s.TakenAt.After(op.EndedAt) }) {
			p.warn(aboutHoldings(h), "its last scheduled snapshot failed: %s", op.Error)
		}
		return
	}
}

func (p *problems) addCopies(s state, h *dao.Holdings, catalog *dao.Catalog, agenda *dao.Agenda) {
	for _, name := range volumeNames(h) {
		live := h.Data.Volumes[name]
		if host := s.store.Host(live.HostID); live.HostID != "" && (host == nil || host.Gone()) {
			p.fail(aboutVolume(h, live.Copy), "is on host %s, which is gone, and %s; use `serviced volume restore`, or give it up with `serviced volume remove`",
				s.hostName(live.HostID), lastResort(catalog, live))
		}
	}
	alternative := "; `serviced volume restore` with that name makes it the live one"
	if h.App == nil {
		alternative = "" // there is no application to restore it into
	}
	for _, spare := range h.Data.Spares {
		if !spare.Doomed && !inHand(agenda, spare) {
			p.warn(aboutVolume(h, spare.Copy), "has a spare copy that takes up room (%s); once you need nothing from it, run `serviced volume remove %s:%s@%d`%s",
				spare.Why, h.ID, spare.Name, spare.Generation, alternative)
		}
	}
}
