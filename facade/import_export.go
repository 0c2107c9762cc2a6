package facade

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
)

// builtInRegistry is where the original's hosts find an application's images, unless it was told otherwise.
const builtInRegistry = "localhost:5000/"

// arrival is an exported application that is new here.
type arrival struct {
	heir heir
	*proposal
	// addresses are the IPs that its services had, by their IDs here.
	addresses map[string]string
}

func (im *importing) export(ctx context.Context) error {
	file := im.request.Files[0]
	apps, warnings, err := template.ParseExport(cmp.Or(file.Name, "file"), file.Content)
	if err != nil {
		return withWarnings(err, warnings)
	}
	im.Warnings = warnings
	images := imageMap{given: im.request.Images, used: map[string]bool{}}
	var arrivals []*arrival
	var proposals []*proposal
	for _, app := range apps {
		renamed, err := images.apply(app.Services)
		if err != nil {
			return err
		}
		a, err := im.receive(ctx, app, arrivals)
		if err != nil {
			return err
		}
		if a != nil {
			arrivals, proposals = append(arrivals, a), append(proposals, a.proposal)
			im.Warnings = slices.Concat(im.Warnings, renamed, unheldImages(app.Services[0].ID, a.services), im.crowding(a.services))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(images.given)) {
		if !images.used[name] {
			im.warn("no service has the image %q, so mapping it does nothing", name)
		}
	}
	if warnings, err = im.admit(ctx, im.tx, proposals...); err != nil {
		return err
	}
	im.Warnings = append(im.Warnings, warnings...)
	return im.record(arrivals)
}

// receive is nil for an application that is here already.
func (im *importing) receive(ctx context.Context, app template.Exported, earlier []*arrival) (*arrival, error) {
	services, at := slices.Clone(app.Services), now()
	deployment := cmp.Or(im.request.DeploymentID, services[0].DeploymentID)
	if err := domain.ValidateName("deployment ID", deployment); err != nil {
		return nil, fmt.Errorf("%s: %w; give one with --deployment", services[0].Name, err)
	}
	for i := range services {
		s := &services[i]
		*s = unstarted(*s)
		s.DeploymentID, s.CreatedAt, s.UpdatedAt = deployment, cmp.Or(s.CreatedAt.UTC(), at), at
	}
	if old, err := im.namesake(ctx, &services[0], earlier); old != nil || err != nil {
		if old != nil {
			im.warn("%s is here already, and is left as it is; to import it afresh, remove it first, or give another --deployment", old.Tree.Path(old.ID))
			im.describe(old, old.CopyServices())
		}
		return nil, err
	}
	im.settlePools(ctx, services)
	im.settleIDs(ctx, services)
	if err := template.NewTree(services).Check(); err != nil {
		return nil, err
	}
	im.Warnings = slices.Concat(im.Warnings, im.pinner(nil).afresh(nil, services, at), idle([][]domain.Service{services}))
	h, err := im.inherit(ctx, im.tx, services)
	if err != nil {
		return nil, err
	}
	im.Warnings = append(im.Warnings, h.warnings...)
	if id := h.services[0].ID; id != services[0].ID {
		im.warn("%s/%s has the ID %s of the removed application, not %s", deployment, services[0].Name, id, app.Services[0].ID)
	}
	a := &arrival{heir: h, addresses: map[string]string{}, proposal: &proposal{
		services: h.services, controls: map[string]domain.Control{}, assigning: assignUnless(im.request.ManualAssignIPs), disables: true,
	}}
	network := im.network()
	for i := range a.services { // they are still in the order of the export
		if s, ip := &a.services[i], app.Addresses[app.Services[i].ID]; ip != "" && s.NeedsAddress() {
			address, _ := network.lookUp(ip, s) // without it, admission seeks another
			a.addresses[s.ID], a.controls[s.ID] = ip, domain.Control{Address: address}
		}
	}
	return a, im.tx.NeedResources(a.services)
}

// namesake finds the application that an earlier import of the same root made, and refuses another that has its name.
func (im *importing) namesake(ctx context.Context, root *domain.Service, earlier []*arrival) (*dao.App, error) {
	if err := im.checkDeploymentOwned(ctx, root.DeploymentID); err != nil {
		return nil, err
	}
	if old := im.store.App(root.ID); old != nil && im.request.DeploymentID == "" && owns(CallerOf(ctx).Rights, old.Holdings()) {
		return old, nil
	}
	clash := func(other *domain.Service) error {
		switch {
		case !strings.EqualFold(other.DeploymentID, root.DeploymentID):
		case strings.EqualFold(other.Name, root.Name):
			return domain.Errorf(domain.Conflict, "deployment %s has another application named %s; give another --deployment", other.DeploymentID, other.Name)
		case other.DeploymentID != root.DeploymentID:
			return domain.Errorf(domain.Conflict, "deployment ID %s is in use as %s; give another --deployment", root.DeploymentID, other.DeploymentID)
		}
		return nil
	}
	for _, old := range im.store.Apps() {
		other := old.Root()
		if other.DeploymentID == root.DeploymentID && (other.ID == root.ID || other.Name == root.Name && other.CreatedAt.Equal(root.CreatedAt)) {
			return old, nil
		}
		if err := clash(other); err != nil {
			return nil, err
		}
	}
	for _, a := range earlier {
		if err := clash(&a.services[0]); err != nil {
			return nil, err
		}
	}
	if len(im.store.UnreadableApps()) > 0 {
		return nil, domain.Errorf(domain.Conflict, "%s may be an application whose record cannot be read; see `serviced status`", root.Name)
	}
	return nil, nil
}

// settlePools moves the services whose pools do not exist here to their parents'.
func (im *importing) settlePools(ctx context.Context, services []domain.Service) {
	pools := map[string]string{"": domain.DefaultPool} // by service
	for i := range services {
		s := &services[i]
		if s.PoolID = cmp.Or(im.request.PoolID, s.PoolID, pools[s.ParentServiceID]); im.pool(ctx, s.PoolID) == nil {
			im.warn("there is no pool %s, so its services go to pool %s; to keep them apart, run `serviced pool add %[1]s` before the import", s.PoolID, pools[s.ParentServiceID])
			s.PoolID = pools[s.ParentServiceID]
		}
		pools[s.ID] = s.PoolID
	}
}

// settleIDs gives all of an application's services new IDs if any cannot keep its own. History and logs go by ID,
// so whoever is limited to some pools may not choose one.
func (im *importing) settleIDs(ctx context.Context, services []domain.Service) {
	root := services[0]
	taken := func(s domain.Service) bool {
		left := im.store.Holdings(s.ID)
		inherited := left != nil && left.App == nil && s.ID == root.ID && left.Deployment == root.DeploymentID && left.Name == root.Name
		return im.store.AppOf(s.ID) != nil || im.store.Job(s.ID) != nil || left != nil && !inherited
	}
	switch path := root.DeploymentID + "/" + root.Name; {
	case CallerOf(ctx).Limited():
		im.warn("the services of %s get new IDs, as only rights that hold in all pools may keep them", path)
	case slices.ContainsFunc(services, taken):
		im.warn("the services of %s get new IDs, as their own are in use here", path)
	default:
		return
	}
	ids := map[string]string{}
	for i := range services {
		s := &services[i]
		ids[s.ID] = newServiceID()
		s.ID, s.ParentServiceID = ids[s.ID], ids[s.ParentServiceID]
	}
}

func (im *importing) record(arrivals []*arrival) error {
	im.tx.Cause = "import"
	im.tx.Alone() // or two could each take the same IDs
	deployments := map[string]bool{}
	for _, a := range arrivals {
		if id := a.services[0].DeploymentID; !deployments[id] && !im.store.HasDeployment(id, "") {
			deployments[id] = true
			im.tx.AddDeployment(id)
		}
		tree := template.NewTree(a.services)
		for _, s := range a.services {
			if was, is := a.addresses[s.ID], a.controls[s.ID].Address.IP; was != "" && was != is {
				im.warn("%s had the address %s, which pool %s does not have free, and now has %s; see `serviced pool add-virtual-ip` and `serviced service assign-ip`",
					tree.Path(s.ID), was, s.PoolID, cmp.Or(is, "none"))
			}
		}
		if err := im.addApp(im.tx, a.heir, a.proposal); err != nil {
			return err
		}
		im.describe(nil, a.services)
	}
	return nil
}

// crowding warns of the volume that most services share, which the original served to every host.
func (im *importing) crowding(services []domain.Service) []string {
	tree, users, pools := template.NewTree(services), map[string]int{}, map[string]string{}
	var warnings []string
	var most string
	for i := range services {
		s := &services[i]
		for _, name := range tree.VolumeNames(s.ID, 0) {
			if pools[name] = cmp.Or(pools[name], s.PoolID); pools[name] != s.PoolID {
				warnings = append(warnings, fmt.Sprintf("volume %s is used in pools %s and %s, but a volume belongs to one pool; give one of them another ResourcePath", name, pools[name], s.PoolID))
			}
			if users[name]++; users[name] > max(users[most], 1) && im.poolOf(s).Shared == (domain.SharedMount{}) {
				most = name
			}
		}
	}
	slices.Sort(warnings)
	if warnings = slices.Compact(warnings); most != "" {
		warnings = append(warnings, fmt.Sprintf("%d services share volume %s, so they all run on one host; to spread them as the original did, "+
			"run `serviced pool set %s --shared-volumes DIR` before anything starts", users[most], most, pools[most]))
	}
	return warnings
}

// imageMap replaces an export's images.
type imageMap struct {
	given map[string]string
	used  map[string]bool
}

// builtIn reports whether an image is in the original's registry, which files it under the application's ID.
func builtIn(rootID string, name imageName) bool {
	return strings.HasSuffix("/"+name.repository, "/"+rootID+"/"+name.lastPart())
}

// apply also spells out the built-in registry where the original left it out, or a host would look for the image on Docker Hub.
func (m imageMap) apply(services []domain.Service) (warnings []string, err error) {
	rootID := services[0].ID
	for i := range services {
		s := &services[i]
		name, key := parseImageName(s.ImageID), s.ImageID
		if _, exact := m.given[key]; !exact && builtIn(rootID, name) {
			key = name.lastPart()
		}
		switch image, mapped := m.given[key]; {
		case s.ImageID == "":
		case mapped:
			m.used[key], s.ImageID = true, image
			if err := template.ValidateService(s); err != nil {
				return nil, err
			}
		case strings.HasPrefix(s.ImageID, rootID+"/"):
			warnings = append(warnings, fmt.Sprintf("image %s is renamed %s%[1]s, as the original's hosts know it", s.ImageID, builtInRegistry))
			s.ImageID = builtInRegistry + s.ImageID
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings), nil
}

// unheldImages warns of the images that no host has, and that only the original can give.
func unheldImages(rootID string, services []domain.Service) (warnings []string) {
	for i := range services {
		if s, name := &services[i], parseImageName(services[i].ImageID); s.ImagePin.ID == "" && builtIn(rootID, name) {
			warnings = append(warnings, fmt.Sprintf("image %s is in the original's built-in registry, and no host of pool %s has it; "+
				"`docker load` it on one before the import or on each afterwards, or give --map %s,NEW", s.ImageID, s.PoolID, name.lastPart()))
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}
