package supervisor

import (
	"serviced/domain"
	"serviced/node/internal/imports"
	"serviced/node/internal/instance"
)

// startImports comes after the config files, one of which may be /etc/hosts, and before the prereqs.
func startImports(plan *instance.Plan, cfg imports.Config) *imports.Proxy {
	if cfg.Pass = plan.Pass; !plan.Names {
		cfg.Names = nil
	}
	return imports.Start(cfg)
}

// shown is the status, with what ails the imports for as long as that matters.
func (s *supervisor) shown() instance.Status {
	status := s.status
	s.showWorker(&status)
	if s.imports != nil && !s.quitting && status.Outcome == nil && status.State != domain.InstanceFenced {
		status.Message = sentences(status.Message, s.imports.Problem())
	}
	return status
}
