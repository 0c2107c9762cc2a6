package facade

import (
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/rpc"
)

const (
	maxImageSources = 4
	// ticketLife allows for a long queue at the hosts that have the image.
	ticketLife = 6 * time.Hour
)

var imageIDPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// imageTicket stands for a shell, of which no record is kept. It travels sealed.
type imageTicket struct {
	ShellHost, ShellImage string
	Expires               time.Time
}

func (s state) imageTicket(hostID, imageID string) ([]byte, error) {
	plain, err := json.Marshal(imageTicket{ShellHost: hostID, ShellImage: imageID, Expires: now().Add(ticketLife)})
	return s.store.Cluster().Key.Seal(plain), err
}

func (s state) honours(request rpc.ImageRequest) bool {
	var ticket imageTicket
	plain, err := s.store.Cluster().Key.Open(request.Ticket)
	return err == nil && json.Unmarshal(plain, &ticket) == nil &&
		ticket.ShellHost == request.HostID && ticket.ShellImage == request.ID && now().Before(ticket.Expires)
}

// runsAs reports whether the host has an assignment of the service, from a revision in which that satisfies test.
func (m Members) runsAs(ctx context.Context, hostID string, need rpc.ImageNeed, test func(*dao.App, *domain.Service) bool) (bool, error) {
	host, app := m.store.Host(hostID), m.store.App(need.App)
	if host == nil || app == nil {
		return false, nil
	}
	for _, a := range assignments(host) {
		if a.App != need.App || a.Service != need.Service {
			continue
		}
		revision, err := m.store.Revision(ctx, a.App, a.Revision)
		if err != nil {
			return false, err
		}
		if revision != nil && revision.Tree.Service(a.Service) != nil && test(app, revision.Tree.Service(a.Service)) {
			return true, nil
		}
	}
	return false, nil
}

// VouchForImage fails unless a host has an assignment or a shell that runs the image.
func (m Members) VouchForImage(ctx context.Context, request rpc.ImageRequest) error {
	if !imageIDPattern.MatchString(request.ID) {
		return domain.Errorf(domain.Invalid, "%q is not an image's ID", request.ID)
	}
	needed := func() (bool, error) {
		if m.store.Host(request.HostID) != nil && m.honours(request) {
			return true, nil
		}
		return m.runsAs(ctx, request.HostID, request.ImageNeed, func(app *dao.App, s *domain.Service) bool { return app.ImageOf(s).ID == request.ID })
	}
	if ok, err := needed(); ok || err != nil {
		return err
	}
	if err := m.sync(ctx); err != nil {
		return err
	}
	if ok, err := needed(); ok || err != nil {
		return err
	}
	return domain.Errorf(domain.NotFound, "host %s has nothing to run from the image %s", request.HostID, domain.ShortImageID(request.ID))
}

// ImageSources names a few hosts that a host can copy an image from. They differ from call to call, so that the load spreads.
func (m Members) ImageSources(ctx context.Context, hostID string, need rpc.ImageNeed) (*rpc.ImageSources, error) {
	if err := m.VouchForImage(ctx, rpc.ImageRequest{HostID: hostID, ImageNeed: need}); err != nil {
		return nil, err
	}
	asker := m.store.Host(hostID)
	var near, far, likely []*dao.Host
	for _, host := range m.dockerHosts() {
		switch {
		case asker == nil || host.ID == hostID:
		case !m.stocked(host.ID, need.ID):
			// A Stock lags, is cut short, and lacks an image that has lost its name and is the parent of another.
			if slices.ContainsFunc(assignments(host), func(a domain.Assignment) bool {
				return a.Service == need.Service && host.Report.Instances[a.Key()].State != domain.InstanceFailed
			}) {
				likely = append(likely, host)
			}
		case host.PoolID == asker.PoolID:
			near = append(near, host)
		default:
			far = append(far, host)
		}
	}
	hosts, sources := slices.Concat(near, far), &rpc.ImageSources{}
	if len(hosts) == 0 {
		hosts = likely
	}
	for _, host := range hosts[:min(len(hosts), maxImageSources)] {
		sources.Hosts = append(sources.Hosts, rpc.ImageSource{HostID: host.ID, Name: host.Report.Name, Address: host.Report.Address})
	}
	return sources, nil
}

func (s state) stocked(hostID, imageID string) bool {
	return slices.ContainsFunc(s.store.Stock(hostID).Images, func(image domain.Image) bool { return image.ID == imageID })
}

// ClaimImage makes the image that a host found the one that all run under that name, unless another host was first.
func (m Members) ClaimImage(ctx context.Context, hostID string, claim rpc.ImageClaim) (*domain.ImagePin, error) {
	if !imageIDPattern.MatchString(claim.ID) {
		return nil, domain.Errorf(domain.Invalid, "%q is not an image's ID", claim.ID)
	}
	var winner string
	err := m.store.Update(ctx, func(tx *dao.Tx) error {
		if err := m.sync(ctx); err != nil {
			return err
		}
		entitled, err := m.runsAs(ctx, hostID, claim.ImageNeed, func(_ *dao.App, s *domain.Service) bool {
			return s.ImageID == claim.Name && s.ImagePin.ID == ""
		})
		app := m.store.App(claim.App)
		switch {
		case err != nil:
			return err
		case !entitled || app == nil:
			return domain.Errorf(domain.NotFound, "host %s has nothing to run from the image %s", hostID, claim.Name)
		}
		if winner = app.Data.Pulled[claim.Name]; winner != "" {
			return nil
		}
		next := *app
		next.Data, winner = app.Data.Clone(), claim.ID
		for name := range m.needlessPulls(ctx, app) {
			delete(next.Data.Pulled, name)
		}
		next.Data.Pulled[claim.Name] = winner
		tx.PutApp(&next)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &domain.ImagePin{ID: winner}, nil
}

// needlessPulls are the entries of Data.Pulled that no revision needs that is in the history, is a job's or still runs. In doubt there are none.
func (s state) needlessPulls(ctx context.Context, app *dao.App) map[string]string {
	needless := maps.Clone(app.Data.Pulled)
	spare := func(revision *dao.Revision) {
		for _, service := range revision.Services {
			if service.ImagePin.ID == "" {
				delete(needless, service.ImageID)
			}
		}
	}
	if spare(app.Revision); len(needless) == 0 {
		return nil
	}
	kept := map[string]bool{}
	for _, entry := range app.History {
		kept[entry.Revision] = true
	}
	for _, job := range s.store.ActiveJobs() {
		if job.AppID == app.ID && job.Revision != nil {
			spare(job.Revision)
		}
	}
	for _, host := range s.store.Hosts() {
		for _, a := range assignments(host) {
			if a.App == app.ID {
				kept[a.Revision] = true
			}
		}
	}
	for name := range kept {
		revision, err := s.store.Revision(ctx, app.ID, name)
		if err != nil {
			return nil
		}
		if revision != nil {
			spare(revision)
		}
	}
	return needless
}
