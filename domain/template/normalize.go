package template

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"serviced/domain"
)

// The words that some keys are limited to.
var (
	launchModes     = []domain.Launch{domain.LaunchAuto, domain.LaunchManual}
	disconnectModes = []domain.OnDisconnect{domain.DisconnectReplace, domain.DisconnectWait, domain.DisconnectFence}
	hostPolicies    = []string{
		domain.StrategyBalance, domain.StrategyPack, domain.StrategyDefrag, domain.StrategyNone,
		domain.StrategyPreferSeparate, domain.StrategyRequireSeparate, domain.StrategyLeastCommitted,
	}
	changeOptions   = []string{domain.RestartAllOnInstanceChanged, domain.RestartAllOnInstanceZeroDown}
	updateOrders    = []domain.UpdateOrder{domain.StartFirst, domain.StopFirst}
	purposes        = []string{domain.PurposeExport, domain.PurposeImport, domain.PurposeImportAll}
	transports      = []string{domain.TCP, domain.UDP}
	overlapRules    = []domain.Overlap{domain.OverlapSkip, domain.OverlapWait, domain.OverlapReplace, domain.OverlapAllow}
	missedRules     = []domain.Missed{domain.MissedRun, domain.MissedSkip}
	publicProtocols = []string{"http", "https", "tcp"}
)

// normalize gives each value its one spelling. What it does not know, it leaves for the validator.
func normalize(r *report, at *place, s *domain.Settings) {
	respell(&s.Launch, launchModes)
	respell(&s.OnDisconnect, disconnectModes)
	respellHostPolicy(&s.HostPolicy)
	for i := range s.ChangeOptions {
		respell(&s.ChangeOptions[i], changeOptions)
	}
	respell(&s.Update.Order, updateOrders)
	s.ImageID, s.Spread = strings.TrimSpace(s.ImageID), strings.TrimSpace(s.Spread)
	for i, name := range s.DependsOn {
		s.DependsOn[i] = strings.TrimSpace(name)
	}
	for i, alias := range s.Aliases {
		s.Aliases[i] = strings.TrimSpace(alias)
	}
	for name, check := range s.HealthChecks {
		s.HealthChecks[name] = normalizeCheck(check)
	}
	if s.MemoryLimit < 0 {
		s.MemoryLimit = 0
		r.warn(at.field("MemoryLimit"), "is negative, which means no limit")
	}
	if s.CPUShares < 0 {
		s.CPUShares = 0
		r.warn(at.field("CPUShares"), "is negative, which means the default share")
	}
	for label, file := range s.ConfigFiles {
		if file.Filename == "" {
			file.Filename = label
			s.ConfigFiles[label] = file
		}
	}
	for i := range s.Endpoints {
		normalizeEndpoint(&s.Endpoints[i])
	}
}

func normalizeEndpoint(e *domain.Endpoint) {
	e.Name = strings.TrimSpace(e.Name)
	respell(&e.Purpose, purposes)
	respell(&e.Protocol, transports)
	respell(&e.AddressConfig.Protocol, transports)
	respell(&e.HostPort.Protocol, transports)
	for i := range e.VHostList {
		e.VHostList[i].Name = strings.TrimSpace(e.VHostList[i].Name)
	}
	for i := range e.PortList {
		port := &e.PortList[i]
		respell(&port.Protocol, publicProtocols)
		port.PortAddr = strings.TrimSpace(port.PortAddr)
		if _, address, ok := strings.Cut(port.PortAddr, "://"); ok {
			port.PortAddr = address
		}
		if isPort(port.PortAddr) {
			port.PortAddr = ":" + port.PortAddr
		}
	}
}

func respell[S ~string](word *S, known []S) {
	*word = S(strings.TrimSpace(string(*word)))
	if i := slices.IndexFunc(known, func(k S) bool { return strings.EqualFold(string(k), string(*word)) }); i >= 0 {
		*word = known[i]
	}
}

// sorted ranges over a map in order of key, so that results do not vary from run to run.
func sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		if len(m) == 0 {
			return
		}
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}
