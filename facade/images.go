package facade

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"

	"serviced/dao"
	"serviced/domain"
)

// imageName is an ImageID in the form in which engines list it.
type imageName struct {
	// One of these is set, unless the text names no image.
	tag, digest, id string
	repository      string
}

func parseImageName(text string) imageName {
	ref, err := reference.ParseAnyReference(text)
	if err != nil {
		return imageName{}
	}
	named, ok := ref.(reference.Named)
	if !ok {
		return imageName{id: ref.String()}
	}
	repository := reference.FamiliarName(named)
	if digested, ok := named.(reference.Digested); ok {
		return imageName{repository: repository, digest: repository + "@" + digested.Digest().String()}
	}
	return imageName{repository: repository, tag: reference.FamiliarString(reference.TagNameOnly(named))}
}

func (n imageName) names(image domain.Image) bool {
	return n.id != "" && n.id == image.EngineID || n.tag != "" && slices.Contains(image.Tags, n.tag) || n.digest != "" && slices.Contains(image.Digests, n.digest)
}

// pin takes a digest only from the name's own repository: a host may have no right to another.
func (n imageName) pin(image domain.Image) domain.ImagePin {
	pin := domain.ImagePin{ID: image.ID, EngineID: image.EngineID, Digest: n.digest}
	if i := slices.IndexFunc(image.Digests, func(d string) bool { return strings.HasPrefix(d, n.repository+"@") }); i >= 0 {
		pin.Digest = cmp.Or(pin.Digest, image.Digests[i])
	}
	return pin
}

type poolImage struct{ pool, name string }

// pinner finds the images that the names in one change stand for.
type pinner struct {
	store *dao.Store
	// pulled overrides the stocks, which may not show a pull yet.
	pulled   map[poolImage]domain.Image
	seen     map[poolImage][]dao.Sighting
	warnings []string
}

func (s state) pinner(pulled map[poolImage]domain.Image) *pinner {
	return &pinner{store: s.store, pulled: pulled, seen: map[poolImage][]dao.Sighting{}}
}

func (p *pinner) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(p.warnings, warning) {
		p.warnings = append(p.warnings, warning)
	}
}

// sightings are those on the pool's hosts, alive or not, the most lately tagged first.
func (p *pinner) sightings(wanted poolImage) []dao.Sighting {
	found, known := p.seen[wanted]
	if known {
		return found
	}
	found = p.store.Sightings(wanted.pool, parseImageName(wanted.name).names)
	slices.SortFunc(found, func(a, b dao.Sighting) int {
		return cmp.Or(b.Image.TaggedAt.Compare(a.Image.TaggedAt), cmp.Compare(a.Image.ID, b.Image.ID), cmp.Compare(a.Host.ID, b.Host.ID))
	})
	p.seen[wanted] = found
	return found
}

// resolve is empty if no live host has the name. A host that is down counts only for the image in use,
// so that losing the host that built it does not bring an older one back.
func (p *pinner) resolve(service *domain.Service, inUse string) domain.ImagePin {
	wanted := poolImage{service.PoolID, service.ImageID}
	if image, ok := p.pulled[wanted]; ok {
		return parseImageName(wanted.name).pin(image)
	}
	found := p.sightings(wanted)
	i := slices.IndexFunc(found, func(s dao.Sighting) bool { return s.Host.Alive || s.Image.ID == inUse })
	if i < 0 {
		return domain.ImagePin{}
	}
	winner, others := found[i], map[string]bool{}
	pin := parseImageName(wanted.name).pin(winner.Image)
	for _, s := range found {
		if s.Host.Alive && s.Image.ID != winner.Image.ID {
			others[s.Host.Report.Name] = true
		}
	}
	if names := slices.Sorted(maps.Keys(others)); len(names) > 0 {
		p.warn("hosts disagree on %s: %s from %s was tagged last and is used, and another image has that name on %s",
			wanted.name, pin.Short(), winner.Host.Report.Name, firstOf(names, fewAlike))
	}
	return pin
}

// precedents finds the service whose image another of the same ImageID would run, were it not resolved afresh.
func precedents(old *dao.App) func(*domain.Service) *domain.Service {
	byImage := map[string]*domain.Service{}
	if old == nil {
		return func(*domain.Service) *domain.Service { return nil }
	}
	for _, s := range old.Services {
		if known := byImage[s.ImageID]; known == nil || old.ImageOf(known).ID == "" {
			byImage[s.ImageID] = s
		}
	}
	return func(s *domain.Service) *domain.Service {
		if was := old.Tree.Service(s.ID); was != nil && was.ImageID == s.ImageID {
			return was
		}
		return byImage[s.ImageID]
	}
}

// afresh pins each service to what its ImageID stands for now. A pin that stands stays exactly as it was, even if it is
// only in Data.Pulled, so that nothing restarts. The application is nil if it is new.
func (p *pinner) afresh(old *dao.App, services []domain.Service, at time.Time) (warnings []string) {
	precedent, warned := precedents(old), len(p.warnings)
	for i := range services {
		s := &services[i]
		if s.ImagePin = (domain.ImagePin{}); s.ImageID == "" {
			continue
		}
		var current domain.ImagePin
		if was := precedent(s); was != nil {
			s.ImagePin, current = was.ImagePin, old.ImageOf(was)
		}
		latest := p.resolve(s, cmp.Or(current.Base, current.ID))
		if latest.ID == "" || latest.ID == current.ID || latest.ID == current.Base {
			continue
		}
		if current.Base != "" {
			p.warn("%s is now another image than the one that was patched with `serviced snapshot commit`, so the patch is left behind", s.ImageID)
		}
		if s.ImagePin = latest; old != nil {
			s.UpdatedAt = at
		}
	}
	return p.warnings[warned:]
}

// edited pins only the services that have just been given their ImageID, if it can to what their application runs under that name.
func (p *pinner) edited(old *dao.App, services []domain.Service) (warnings []string) {
	precedent := precedents(old)
	for i := range services {
		s := &services[i]
		was := precedent(s)
		switch {
		case s.ImageID == "" || s.ImagePin.ID != "" || was != nil && was.ID == s.ID:
		case was != nil && old.ImageOf(was).ID != "":
			s.ImagePin = old.ImageOf(was)
		default:
			s.ImagePin = p.resolve(s, "")
		}
	}
	return p.warnings
}

// keptPin is the pin of a service that replaces another, whatever pin its document had.
func keptPin(old, next *domain.Service) domain.ImagePin {
	if old.ImageID != next.ImageID {
		return domain.ImagePin{}
	}
	return old.ImagePin
}

// unpinned is an application's services as a template would give them.
func unpinned(app *dao.App) []domain.Service {
	services := app.CopyServices()
	for i := range services {
		services[i].ImagePin = domain.ImagePin{}
	}
	return services
}
