package template

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"serviced/domain"
)

// internalPrefix starts the IDs of the original's own services, such as its ZooKeeper.
const internalPrefix = "isvc-"

// exportedID allows the original's IDs, which are base 36 or UUIDs. They go into paths, container names and snapshot IDs.
var exportedID = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,63}$`)

// Exported is one application of a list of deployed services.
type Exported struct {
	// Services have the root first, and parents before children.
	Services []domain.Service
	// Addresses has the IP that each was assigned, by its ID.
	Addresses map[string]string
}

// ParseExport reads a flat list of deployed services, linked by ParentServiceID, as the original's GET /services gives it.
// It leaves out the original's internal services and built-in graphs. An error is of type Faults.
func ParseExport(name string, content []byte) (apps []Exported, warnings []string, err error) {
	r := &exportReader{validator: newValidator(), places: map[string]*place{}, addresses: map[string]string{}}
	if doc := readDocument(r.report, name, content); doc != nil {
		r.list(top(doc))
	}
	if r.err() == nil {
		apps = r.applications()
	}
	if err := r.err(); err != nil {
		return nil, r.warningLines(), err
	}
	return apps, r.warningLines(), nil
}

type exportReader struct {
	*validator
	services  []domain.Service
	places    map[string]*place // by ID
	addresses map[string]string
	internal  []string
}

func (r *exportReader) list(at *place) {
	switch root := at.doc.root; {
	case at.field("serviceDefinition").given():
		r.fault(at, "this is a ZenPack's service file: name the application that it goes into with --parent")
	case at.field("Services").given():
		r.fault(at, "this is a template, not a list of deployed services: deploy it with `serviced apply`")
	case root.kind != listNode:
		r.fault(at, "must be a list of deployed services, as GET /services gives, not %s", root)
	case r.admitServices(at, len(root.items)):
		for i, item := range root.items {
			r.item(at.item(i), item)
		}
		if len(r.internal) > 0 {
			r.warnIn(at.doc.name, 0, "the original's internal services are left out, as this cluster has its own: %s", strings.Join(r.internal, ", "))
		}
		if len(r.services) == 0 && r.err() == nil {
			r.fault(at, "lists no service to import")
		}
	}
}

func (r *exportReader) item(at *place, from *node) {
	if id := from.member("ID", true); id != nil && strings.HasPrefix(id.value.text, internalPrefix) {
		r.internal = append(r.internal, id.value.text)
		return
	}
	if anyGiven(at, "HasChildren", "Tally") {
		r.fault(at, "is only a summary of a service, without its endpoints, volumes and config files: export whole ones with GET /services")
		return
	}
	var s domain.Service
	decode(r.report, at, from, &s)
	r.extras(at, &s)
	s.MonitoringProfile = withoutBuiltIns(s.MonitoringProfile)
	normalize(r.report, at, &s.Settings)
	// Two services may have one virtual host or port, of which at most one is enabled. A cluster settles that.
	r.vhosts, r.public = map[string]bool{}, nil
	r.service(at, &s)
	switch other := r.places[s.ID]; {
	case !exportedID.MatchString(s.ID):
		r.fault(at.field("ID"), "must be 1 to 64 small letters, digits and dashes, not %s", quote(s.ID))
	case other != nil:
		r.fault(at.field("ID"), "%s is also the ID of %s", quote(s.ID), other.key())
	}
	r.services, r.places[s.ID] = append(r.services, s), at
}

// extras reads the keys of the original's deployed form that a domain.Service lacks.
func (r *exportReader) extras(at *place, s *domain.Service) {
	optional := func(at *place, into any) {
		if from, _ := at.find(); from != nil {
			decode(r.report, at, from, into)
		}
	}
	var originals map[string]domain.ConfigFile
	optional(at.field("OriginalConfigs"), &originals)
	s.ConfigFiles = effectiveConfigs(originals, s.ConfigFiles)
	for i := range s.Endpoints {
		var ip string
		if optional(at.field("Endpoints").item(i).field("AddressAssignment").field("IPAddr"), &ip); ip != "" {
			r.addresses[s.ID] = ip
		}
	}
	var emergency bool
	if optional(at.field("EmergencyShutdown"), &emergency); emergency {
		r.warn(at.field("EmergencyShutdown"), "is dropped, so %s can be started", quote(s.Name))
	}
	if s.Launch == domain.LaunchManual && s.DesiredState == domain.DesiredRun {
		r.warn(at.field("DesiredState"), "%s was running, but is launched manually: starting its application will not start it", quote(s.Name))
	}
}

// effectiveConfigs gives the files that an instance got. The original keeps a user's edit beside the template's text, and
// may list the two under different labels.
func effectiveConfigs(originals, present map[string]domain.ConfigFile) map[string]domain.ConfigFile {
	files, labels := map[string]domain.ConfigFile{}, map[string]string{}
	put := func(label string, file domain.ConfigFile) {
		name := cmp.Or(file.Filename, label)
		labels[name] = cmp.Or(labels[name], label)
		file.Filename = name
		files[labels[name]] = file
	}
	for label, file := range sorted(originals) {
		put(label, file)
	}
	for label, file := range sorted(present) {
		if original, ok := originals[label]; !ok || file != original {
			put(label, file)
		}
	}
	if len(files) == 0 {
		return nil
	}
	return files
}

// withoutBuiltIns drops the metrics and graphs that the original adds to each service that it shows.
// A profile that is then empty is nil, and one that cannot be read is left for the validator.
func withoutBuiltIns(raw json.RawMessage) json.RawMessage {
	var profile map[string][]map[string]any
	if json.Unmarshal(raw, &profile) != nil {
		return raw
	}
	entries := 0
	for key, list := range profile {
		profile[key] = slices.DeleteFunc(list, func(entry map[string]any) bool {
			for field, value := range entry {
				if strings.EqualFold(field, "BuiltIn") && value == true || strings.EqualFold(key+"."+field, "MetricConfigs.ID") && value == "metrics" {
					return true
				}
			}
			return false
		})
		entries += len(profile[key])
	}
	kept, err := json.Marshal(profile)
	if err != nil || entries == 0 {
		return nil
	}
	return kept
}

func (r *exportReader) applications() (apps []Exported) {
	tree := newTree(r.services, r.programs)
	for _, s := range tree.Strays() {
		switch at := r.places[s.ID].field("ParentServiceID"); {
		case tree.byID[s.ParentServiceID] == nil:
			r.fault(at, "no service in the list has the ID %s: export the whole application", quote(s.ParentServiceID))
		case tree.byID[tree.rootOf(s).ParentServiceID] != nil:
			r.fault(at, "leads in a circle, and to no top service")
		}
	}
	children := tree.children()
	if roots := children[""]; len(roots) > maxApplications {
		r.fault(r.places[roots[0].ID].parent, "lists %d applications, and the most is %d", len(roots), maxApplications)
		return nil
	}
	for _, root := range children[""] {
		app := Exported{Addresses: r.addresses}
		for _, s := range below(children, root) {
			app.Services = append(app.Services, *s)
		}
		apps = append(apps, app)
	}
	return apps
}
