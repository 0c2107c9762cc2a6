package template

import (
	"cmp"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"serviced/domain"
)

// Spec evaluates what a host needs to run one instance. The index may lie past the service's present count.
func (t *Tree) Spec(id string, index int) (*domain.InstanceSpec, error) {
	spec, _, err := t.spec(id, index)
	return spec, err
}

// spec also reports whether another index could give another result.
func (t *Tree) spec(id string, index int) (spec *domain.InstanceSpec, varies bool, err error) {
	r, err := t.renderer(id, index)
	if err != nil {
		return nil, false, err
	}
	at, s := r.at, r.dot.Service
	if s.Runtime() == "" {
		return nil, false, domain.Errorf(domain.Invalid, "%s has no image and no command, so it has no instances", at.doc.name)
	}
	spec = &domain.InstanceSpec{
		AppID: t.rootOf(s).ID, ServiceID: id, Path: at.doc.name, Index: index,
		Image: s.ImageID, RunAs: s.RunAs, PIDFile: s.PIDFile, WorkingDir: s.WorkingDir, StopSeconds: s.StopSeconds,
		Command:     r.one(commandText(at.field("Startup"), s.Startup, &s.Settings)),
		Entrypoint:  r.all(programTexts(at.field("Entrypoint"), s.Entrypoint)),
		Args:        r.all(wordTexts(at.field("Args"), s.Args)),
		Hostname:    r.one(hostnameText(at, &s.Settings)),
		Environment: r.environment(), Files: r.files(), HealthChecks: r.healthChecks(), Mounts: r.mounts(), ImagePin: s.ImagePin,
		Logs: r.logs(), Snapshot: s.Snapshot, MemoryThreshold: memoryThreshold(&s.Settings),
		Once: s.JobKind == domain.JobTasks, Capacity: s.Workers.Capacity, LoadWorker: s.JobKind == domain.JobLoad,
		MemoryLimit: s.MemoryLimit, CPUShares: s.CPUShares,
		OomKillDisable: s.OomKillDisable, OomScoreAdj: s.OomScoreAdj, Privileged: s.Privileged,
	}
	spec.Exports, spec.Imports = r.endpoints()
	for _, use := range s.Secrets {
		use.File = secretFile(use)
		spec.Secrets = append(spec.Secrets, domain.Secret{SecretUse: use})
	}
	for i, prereq := range s.Prereqs {
		prereq.Script = r.one(prereqText(at, &s.Settings, i))
		spec.Prereqs = append(spec.Prereqs, prereq)
	}
	if err := r.err(); err != nil {
		return nil, r.varies, err
	}
	return spec, r.varies, nil
}

// Command is one of a service's Commands, evaluated as instance 0.
func (t *Tree) Command(id, name string) (domain.Command, error) {
	r, err := t.renderer(id, 0)
	if err != nil {
		return domain.Command{}, err
	}
	command, ok := r.dot.Commands[name]
	if !ok {
		return domain.Command{}, noSuch(r.at, "command", name, r.dot.Commands)
	}
	command.Command = r.one(runText(r.at, &r.dot.Settings, name))
	return command, r.err()
}

// Action is the shell text of one of a service's Actions, evaluated for an instance.
func (t *Tree) Action(id, name string, index int) (string, error) {
	r, err := t.renderer(id, index)
	if err != nil {
		return "", err
	}
	if _, ok := r.dot.Actions[name]; !ok {
		return "", noSuch(r.at, "action", name, r.dot.Actions)
	}
	script := r.one(actionText(r.at, &r.dot.Settings, name))
	return script, r.err()
}

func noSuch[V any](at *place, what, name string, known map[string]V) error {
	var names []string
	for other := range sorted(known) {
		names = append(names, quote(other))
	}
	return domain.Errorf(domain.NotFound, "%s has no %s %s: it has %s", at.doc.name, what, quote(name), cmp.Or(strings.Join(names, ", "), "none"))
}

// renderer evaluates the texts of one instance.
type renderer struct {
	*evaluator
	at  *place
	dot *view
	// varies is set once a text has named the index.
	varies bool
}

func (t *Tree) renderer(id string, index int) (*renderer, error) {
	s := t.byID[id]
	switch {
	case s == nil:
		return nil, notInTree(id)
	case index < 0 || index >= domain.MaxInstances:
		return nil, domain.Errorf(domain.Invalid, "%s has no instance %d", t.Path(id), index)
	}
	return &renderer{evaluator: &evaluator{report: new(report), tree: t}, at: t.placeOf(s), dot: viewOf(s, index)}, nil
}

func (r *renderer) one(t text) string {
	r.varies = r.varies || t.varies()
	value, _ := r.result(t, r.dot)
	return value
}

func (r *renderer) all(texts []text) (values []string) {
	for _, t := range texts {
		values = append(values, r.one(t))
	}
	return values
}

func (r *renderer) environment() (variables []string) {
	for i := range r.dot.Environment {
		if variable := r.one(variableText(r.at, &r.dot.Settings, i)); variable != "" {
			variables = append(variables, variable)
		}
	}
	return variables
}

func (r *renderer) files() (files []domain.ConfigFile) {
	byName := map[string]domain.ConfigFile{}
	for label, file := range sorted(r.dot.ConfigFiles) {
		name, content := fileTexts(r.at, &r.dot.Settings, label)
		file.Filename, file.Content = path.Clean(r.one(name)), r.one(content)
		byName[file.Filename] = file
	}
	for _, file := range sorted(byName) {
		files = append(files, file)
	}
	return files
}

func (r *renderer) healthChecks() map[string]domain.HealthCheck {
	if len(r.dot.HealthChecks) == 0 {
		return nil
	}
	checks := maps.Clone(r.dot.HealthChecks)
	for name, check := range sorted(r.dot.HealthChecks) {
		results := r.all(checkTexts(r.at, name, check))
		check.Script, check.HTTP, check.TCP = results[0], checkURL(results[1]), checkAddress(results[2])
		if len(check.Exec) > 0 {
			check.Exec = slices.Clip(results[3:])
		}
		checks[name] = withDefaults(check)
	}
	return checks
}

func (r *renderer) endpoints() (exports []domain.Export, imports []domain.Import) {
	for i := range r.dot.Endpoints {
		e, at := &r.dot.Endpoints[i], r.at.field("Endpoints").item(i)
		application := r.one(applicationText(at, e))
		if e.Purpose != domain.PurposeExport {
			imports = append(imports, domain.Import{
				Name: e.Name, Pattern: application, All: e.Purpose == domain.PurposeImportAll,
				Port: e.PortNumber, PortTemplate: e.PortTemplate, VirtualAddress: e.VirtualAddress,
			})
			continue
		}
		port, _ := strconv.ParseUint(strings.TrimSpace(r.one(portText(at, e))), 10, 16) // an empty result leaves PortNumber
		exports = append(exports, domain.Export{
			Name: e.Name, Application: application, Protocol: e.Protocol, Port: cmp.Or(uint16(port), e.PortNumber),
			AddressConfig: e.AddressConfig, HostPort: e.HostPort,
		})
	}
	return exports, imports
}

func memoryThreshold(s *domain.Settings) domain.Bytes {
	return domain.Bytes(min(math.Ceil(float64(s.RAMCommitment.Bytes())*float64(s.RAMThreshold)/100), 1<<62))
}
