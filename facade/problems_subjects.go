package facade

import (
	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// These begin a problem with what it concerns. One that names no pool concerns the whole cluster.

func about(subject string) api.Problem { return api.Problem{Subject: subject} }

func aboutPool(id string) api.Problem { return api.Problem{Subject: "pool " + id, PoolID: id} }

func aboutHost(host *dao.Host) api.Problem {
	return api.Problem{Subject: "host " + host.Report.Name, PoolID: host.PoolID, HostID: host.ID}
}

func aboutService(app *dao.App, service *domain.Service) api.Problem {
	return api.Problem{Subject: "service " + app.Tree.Path(service.ID), PoolID: service.PoolID, ServiceID: service.ID}
}

func aboutInstance(app *dao.App, service *domain.Service, i *instance) api.Problem {
	problem := aboutService(app, service)
	problem.HostID, problem.Index = i.HostID, new(i.Index)
	return problem
}

func aboutApp(app *dao.App) api.Problem {
	return api.Problem{Subject: "application " + app.Tree.Path(app.ID), PoolID: app.Root().PoolID, ServiceID: app.ID}
}

// aboutHoldings names no service for an application that was removed.
func aboutHoldings(h *dao.Holdings) api.Problem {
	problem := api.Problem{Subject: "application " + h.Label(), PoolID: h.PoolID}
	if h.App != nil {
		problem.ServiceID = h.ID
	}
	return problem
}

func aboutVolume(h *dao.Holdings, volume domain.Copy) api.Problem {
	problem := aboutHoldings(h)
	problem.Subject, problem.PoolID = "volume "+h.Label()+":"+volume.Name, volume.PoolID
	return problem
}
