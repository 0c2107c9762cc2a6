package template

import (
	_ "crypto/sha256" // lets an image be named by its digest
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/distribution/reference"

	"serviced/domain"
)

const (
	maxCores = 10_000
	minCores = 0.001
	// maxMemory keeps the request of domain.MaxInstances instances within an int64.
	maxMemory domain.Bytes = 64 << 40
	// The bounds of Docker and the kernel.
	minMemoryLimit domain.Bytes = 6 << 20
	maxCPUShares                = 262144
	maxOomScoreAdj              = 1000

	maxStopSeconds = 3600

	noServices = "lists no service, so there is nothing to deploy"
	nameTaken  = "%s is also the name of a sibling"
)

// ValidateService makes every check that needs no other service. The error is of type Faults.
func ValidateService(s *domain.Service) error {
	v := newValidator()
	v.service(top(&document{name: s.Name}), s)
	return v.err()
}

// validator checks the services of one template, or one deployed service.
type validator struct {
	*report
	// draft lets through, with a warning, the faults that real templates have and that only a deploy must refuse.
	draft    bool
	programs *programs
	vhosts   map[string]bool
	public   []domain.HostPort
	badImage map[string]error // by name; nil for a good one
}

func newValidator() *validator {
	return &validator{report: new(report), programs: new(programs), vhosts: map[string]bool{}, badImage: map[string]error{}}
}

func (v *validator) faultAtDeploy(at *place, message string) {
	if v.draft {
		v.warn(at, "%s; a deploy will be refused", message)
	} else {
		v.fault(at, "%s", message)
	}
}

func (v *validator) service(at *place, s *domain.Service) {
	v.settings(at, "Startup", s.Startup, &s.Settings)
	v.idleKeys(at, s.Startup, s.Instances, &s.Settings)
	v.syntax(at, "Startup", s.Startup, &s.Settings)
	adviseOnPolicy(v.report, at, s)
	if s.JobKind != "" {
		v.fault(at.field("JobKind"), "cannot be set: submit a job with `serviced job run`")
	}
	limits := s.InstanceLimits
	v.uncounted(at.field("Instances"), s.Instances != 0, &s.Settings)
	v.uncounted(at.field("InstanceLimits"), limits != domain.InstanceLimits{}, &s.Settings)
	v.limits(at.field("InstanceLimits"), limits)
	switch at := at.field("Instances"); {
	case s.Instances < 0 || s.Instances > domain.MaxInstances:
		v.fault(at, "must be from 0 to %d, not %d", domain.MaxInstances, s.Instances)
	case s.Instances > 0 && s.Instances < limits.Min:
		v.fault(at, "%d is below InstanceLimits.Min, which is %d", s.Instances, limits.Min)
	case limits.Max > 0 && s.Instances > limits.Max:
		v.fault(at, "%d is above InstanceLimits.Max, which is %d", s.Instances, limits.Max)
	}
}

func (v *validator) limits(at *place, l domain.InstanceLimits) {
	v.within(at.field("Min"), int64(l.Min), 0, domain.MaxInstances)
	v.within(at.field("Default"), int64(l.Default), 0, domain.MaxInstances)
	switch {
	case l.Max < 0:
		v.fault(at.field("Max"), "must be 0 (no limit) or more, not %d", l.Max)
	case l.Max > 0 && l.Min > l.Max:
		v.fault(at.field("Min"), "%d is above Max, which is %d", l.Min, l.Max)
	case l.Max > 0 && l.Default > l.Max:
		v.fault(at.field("Default"), "%d is above Max, which is %d", l.Default, l.Max)
	case l.Default > 0 && l.Default < l.Min:
		v.fault(at.field("Default"), "%d is below Min, which is %d", l.Default, l.Min)
	}
}

func (v *validator) within(at *place, n, least, most int64) {
	if n < least || n > most {
		v.fault(at, "must be from %d to %d, not %d", least, most, n)
	}
}

// oneOf checks a word that may be left out.
func oneOf[S ~string](r *report, at *place, word S, known []S) {
	if word == "" || slices.Contains(known, word) {
		return
	}
	var choices []string
	for _, choice := range known[:len(known)-1] {
		choices = append(choices, string(choice))
	}
	r.fault(at, "must be %s or %s, not %s", strings.Join(choices, ", "), known[len(known)-1], quote(string(word)))
}

func (v *validator) settings(at *place, commandKey, command string, s *domain.Settings) {
	v.name(at.field("Name"), s.Name)
	v.image(at.field("ImageID"), s.ImageID)
	v.account(at.field("RunAs"), s.RunAs)
	v.process(at, commandKey, command, s)
	v.secrets(at.field("Secrets"), s)
	v.update(at.field("Update"), s)
	v.placement(at, s)
	v.groups(at, s)
	v.workers(at, commandKey, command, s)
	v.hosts(at, s)
	v.bestEffort(at, s)
	v.priority(at, s)
	v.resources(at, s)
	v.gpu(at, s)
	v.configFiles(at.field("ConfigFiles"), s.ConfigFiles)
	v.volumes(at.field("Volumes"), s.Volumes)
	v.logConfigs(at.field("LogConfigs"), s.LogConfigs)
	readPolicy(v.report, at.field("SnapshotPolicy"), s.SnapshotPolicy)
	for name, check := range sorted(s.HealthChecks) {
		v.healthCheck(at.field("HealthChecks").entry(name), check)
	}
	v.network(at, s)
	v.monitoring(at.field("MonitoringProfile"), s.MonitoringProfile)
}

func (v *validator) name(at *place, name string) {
	if name == "" {
		v.fault(at, "is required")
	} else if err := domain.ValidateName("the name", name); err != nil {
		v.fault(at, "%v", err)
	}
}

// process checks what an instance runs, and how.
func (v *validator) process(at *place, commandKey, command string, s *domain.Settings) {
	for key, words := range sorted(map[string][]string{"Entrypoint": s.Entrypoint, "Args": s.Args}) {
		switch {
		case len(words) == 0:
		case command != "":
			v.fault(at.field(key), "cannot go with %s, which is shell text for the whole command: keep only one", commandKey)
		case s.ImageID == "":
			v.fault(at.field(key), "needs an ImageID: a process is given as %s", commandKey)
		}
	}
	if dir := s.WorkingDir; dir != "" && (!path.IsAbs(dir) || strings.ContainsFunc(dir, unicode.IsControl)) {
		v.fault(at.field("WorkingDir"), "must be an absolute path, such as /srv/app, not %s", quote(dir))
	}
	v.within(at.field("StopSeconds"), int64(s.StopSeconds), 0, maxStopSeconds)
}

func (v *validator) update(at *place, s *domain.Settings) {
	v.within(at.field("BatchSize"), int64(s.Update.BatchSize), 0, domain.MaxInstances)
	v.within(at.field("Canary"), int64(s.Update.Canary), 0, domain.MaxInstances)
	v.within(at.field("DeadlineSeconds"), int64(s.Update.DeadlineSeconds), 0, day)
	v.within(at.field("WatchSeconds"), int64(s.Update.WatchSeconds), 0, day)
	oneOf(v.report, at.field("Order"), s.Update.Order, updateOrders)
	switch at := at.field("Order"); {
	case s.Update.Order != domain.StartFirst:
	case s.HasData():
		v.fault(at, "start-first runs two copies at once, which a service with data in Volumes must not: use stop-first")
	case s.Disconnect() != domain.DisconnectReplace:
		v.fault(at, "start-first runs two copies at once, which OnDisconnect %s rules out: use stop-first", quote(string(s.OnDisconnect)))
	}
}

// idleKeys warns of keys that the service's other keys leave with nothing to do.
func (v *validator) idleKeys(at *place, command string, instances int, s *domain.Settings) {
	if s.EveryHost && instances > 1 {
		v.warn(at.field("Instances"), "is ignored: EveryHost runs one instance on each host")
	}
	v.idleMinimum(at, instances, s)
	if s.RAMThreshold > 0 && s.RAMCommitment.Bytes() == 0 {
		v.warn(at.field("RAMThreshold"), "does nothing without a RAMCommitment, of which it is a percentage")
	}
	if s.ImageID != "" || command != "" {
		return
	}
	for key, set := range sorted(map[string]bool{
		"Secrets": len(s.Secrets) > 0, "WorkingDir": s.WorkingDir != "", "StopSeconds": s.StopSeconds != 0, "Update": s.Update != domain.UpdatePolicy{},
		"Constraints": len(s.Constraints) > 0, "Spread": s.Spread != "", "EveryHost": s.EveryHost, "Volumes": len(s.Volumes) > 0,
		"Tolerations": len(s.Tolerations) > 0, "CPUClass": s.CPUClass != 0, "BestEffort": s.BestEffort,
		"GPU":      s.GPU.Cards() > 0,
		"Priority": s.Priority != 0, "MinAvailable": s.MinAvailable != 0, "Colocate": s.Colocate != "", "Apart": s.Apart != "",
	}) {
		if set {
			v.warn(at.field(key), "does nothing here: %s has no image and no command, and its children do not inherit this key", quote(s.Name))
		}
	}
}

func (v *validator) configFiles(at *place, files map[string]domain.ConfigFile) {
	labels := make(map[string]string, len(files))
	for label, file := range sorted(files) {
		at, name := at.entry(label), path.Clean(file.Filename)
		if other, taken := labels[name]; taken {
			v.fault(at.field("Filename"), "%s is also the Filename of %s", quote(name), quote(other))
		}
		labels[name] = label
		v.account(at.field("Owner"), file.Owner)
		v.mode(at.field("Permissions"), file.Permissions)
	}
}

func (v *validator) image(at *place, image string) {
	if image == "" {
		return
	}
	err, seen := v.badImage[image]
	if !seen {
		err = checkImage(image)
		v.badImage[image] = err
	}
	if err != nil {
		v.fault(at, "%s %v", quote(image), err)
	}
}

func checkImage(image string) error {
	parsed, err := reference.ParseAnyReference(image)
	if err != nil {
		return fmt.Errorf("is not an image name such as nginx:1.27 or registry.example.com/team/app: %w", err)
	}
	if reference.FamiliarString(parsed) == domain.BuiltinImage {
		return errors.New("is reserved for the workers of load tests, and holds no files")
	}
	return nil
}

func (v *validator) account(at *place, account string) {
	unfit := func(r rune) bool { return r == ' ' || !strconv.IsPrint(r) }
	if strings.Count(account, ":") > 1 || strings.ContainsFunc(account, unfit) {
		v.fault(at, "must be a user or user:group, not %s", quote(account))
	}
}

func (v *validator) mode(at *place, mode string) {
	if _, err := strconv.ParseUint(mode, 8, 12); mode != "" && err != nil {
		v.fault(at, "must be an octal mode such as 0644, not %s", quote(mode))
	}
}

func (v *validator) placement(at *place, s *domain.Settings) {
	oneOf(v.report, at.field("Launch"), s.Launch, launchModes)
	v.hostPolicy(at.field("HostPolicy"), s.HostPolicy)
	oneOf(v.report, at.field("OnDisconnect"), s.OnDisconnect, disconnectModes)
	for i, option := range s.ChangeOptions {
		at := at.field("ChangeOptions").item(i)
		oneOf(v.report, at, option, changeOptions)
		if option == domain.RestartAllOnInstanceChanged && s.HostPolicy == domain.StrategyRequireSeparate {
			v.fault(at, "%s cannot go with the HostPolicy %s", option, s.HostPolicy)
		}
	}
	for i, constraint := range s.Constraints {
		if err := constraint.Validate(); err != nil {
			v.fault(at.field("Constraints").item(i), "%v", err)
		}
	}
	if err := domain.ValidateLabel(s.Spread); s.Spread != "" && err != nil {
		v.fault(at.field("Spread"), "%v", err)
	}
	if at := at.field("FenceSeconds"); s.FenceSeconds != 0 {
		v.within(at, int64(s.FenceSeconds), domain.MinFenceSeconds, domain.MaxFenceSeconds)
		if s.OnDisconnect != domain.DisconnectFence {
			v.warn(at, "does nothing unless OnDisconnect is fence")
		}
	}
}

func (v *validator) resources(at *place, s *domain.Settings) {
	if memory, err := domain.ParseSize(string(s.RAMCommitment)); err != nil {
		v.fault(at.field("RAMCommitment"), "%v", err)
	} else if memory > maxMemory {
		v.fault(at.field("RAMCommitment"), "must be at most %s, not %s", maxMemory, s.RAMCommitment)
	} else if doubt := s.RAMCommitment.Doubt(); doubt != "" {
		v.warn(at.field("RAMCommitment"), "%s", doubt)
	}
	if cores := s.CPUCommitment; cores != 0 && !(cores >= minCores && cores <= maxCores) {
		v.fault(at.field("CPUCommitment"), "must be 0, or from %g to %d cores, not %g", minCores, maxCores, cores)
	}
	if limit := s.MemoryLimit; limit != 0 && (limit < minMemoryLimit || limit > maxMemory) {
		v.fault(at.field("MemoryLimit"), "must be 0, or from %s to %s, not %d bytes", minMemoryLimit, maxMemory, limit)
	}
	v.within(at.field("CPUShares"), s.CPUShares, 0, maxCPUShares)
	v.within(at.field("OomScoreAdj"), int64(s.OomScoreAdj), -maxOomScoreAdj, maxOomScoreAdj)
}

// monitoring refuses the names that are reserved for built-in metrics. The rest of a profile is carried as it is.
func (v *validator) monitoring(at *place, raw json.RawMessage) {
	if len(raw) == 0 {
		return
	}
	var profile struct {
		MetricConfigs []struct{ ID string }
		GraphConfigs  []struct {
			ID      string
			BuiltIn bool
		}
	}
	if json.Unmarshal(raw, &profile) != nil {
		v.fault(at, "MetricConfigs and GraphConfigs must be lists of maps, with text for ID and true or false for BuiltIn")
		return
	}
	for i, metric := range profile.MetricConfigs {
		if metric.ID == "metrics" {
			v.fault(at.field("MetricConfigs").item(i).field("ID"), `"metrics" is reserved`)
		}
	}
	for i, graph := range profile.GraphConfigs {
		at := at.field("GraphConfigs").item(i)
		if strings.HasPrefix(graph.ID, "internal") {
			v.fault(at.field("ID"), `IDs that start with "internal" are reserved`)
		}
		if graph.BuiltIn {
			v.fault(at.field("BuiltIn"), "is reserved for built-in graphs")
		}
	}
}

// syntax checks the texts that may be Go templates, as far as that can be done without evaluating them.
func (v *validator) syntax(at *place, commandKey, command string, s *domain.Settings) {
	for _, t := range textsOf(at, commandKey, command, s) {
		if isTemplate(t.source) {
			if p := v.programs.get(t.source); p.err != nil {
				v.templateFault(t, "", p.err)
			}
		} else if err := t.check(t.source); err != nil {
			v.fault(t.at, "%v", err)
		}
	}
}
