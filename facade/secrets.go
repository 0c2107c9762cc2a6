package facade

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
)

// Secrets stores values that only instances may read. No reply and no error holds one.
type Secrets struct{ state }

// List gives every secret, less its value.
func (s Secrets) List(ctx context.Context) ([]api.Secret, error) {
	if err := s.refresh(ctx); err != nil {
		return nil, err
	}
	list, uses := []api.Secret{}, s.uses()
	for _, secret := range s.store.Secrets() {
		if !mayName(CallerOf(ctx).Rights, uses[secret.Name]) {
			continue
		}
		users := []string{}
		for _, use := range within(ctx, uses[secret.Name], func(use secretUse) string { return use.poolID }) {
			if !slices.Contains(users, use.path) { // a schedule and its jobs have one path
				users = append(users, use.path)
			}
		}
		list = append(list, api.Secret{Name: secret.Name, UpdatedAt: secret.UpdatedAt, UsedBy: users})
	}
	return list, nil
}

type secretUse struct {
	domain.SecretUse
	path, poolID, appID string
	service             *domain.Service
	by                  *dependant // nil for a service
}

// uses lists the uses of current revisions, schedules and active jobs by the secret's name.
func (s Secrets) uses() map[string][]secretUse {
	uses := map[string][]secretUse{}
	for _, app := range s.store.Apps() {
		for _, service := range app.Services {
			for _, use := range service.Secrets {
				uses[use.Name] = append(uses[use.Name], secretUse{SecretUse: use, path: app.Tree.Path(service.ID), poolID: service.PoolID, appID: app.ID, service: service})
			}
		}
	}
	for _, d := range s.dependants() {
		if service := s.ownService(&d); service != nil {
			for _, use := range service.Secrets {
				uses[use.Name] = append(uses[use.Name], secretUse{SecretUse: use, path: d.path, poolID: d.poolID, appID: d.appID, service: service, by: &d})
			}
		}
	}
	return uses
}

// Set stores a secret's value.
func (s Secrets) Set(ctx context.Context, name string, request api.SecretValue) (api.Result, error) {
	if err := template.ValidateSecretName(name); err != nil {
		return api.Result{}, err
	}
	if len(request.Value) > domain.MaxSecretBytes {
		return api.Result{}, domain.Errorf(domain.Invalid, "the value of secret %s is longer than %s, the most that a secret holds", name, domain.Bytes(domain.MaxSecretBytes))
	}
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		old, uses := s.store.Secret(name), s.uses()[name]
		// Checked before the values are compared, or the answer would tell a right guess from a wrong one.
		if err := checkSecretOwned(ctx, name, uses); err != nil {
			return err
		}
		if err := s.checkSecretUnguarded(ctx, name, uses); err != nil {
			return err
		}
		if old != nil {
			if value, err := s.store.Reveal(old); err == nil && bytes.Equal(value, request.Value) {
				return nil
			}
		}
		for _, use := range uses {
			if err := dao.CheckDelivery(use.SecretUse, request.Value); err != nil {
				return fmt.Errorf("%s: %w", use.path, err)
			}
		}
		if len(uses) > 0 && uses[0].by == nil {
			result.Warnings = append(result.Warnings,
				"running instances keep the old value until `serviced service restart`; `serviced secret list` shows the services that use it")
		}
		if slices.ContainsFunc(uses, func(use secretUse) bool { return use.by != nil && use.by.job != nil }) {
			result.Warnings = append(result.Warnings, "running tasks keep the old value, and those that start from now on get the new one")
		}
		tx.SetSecret(old, name, request.Value, now())
		result.IDs = append(result.IDs, name)
		return nil
	})
}

// Remove removes a secret that no current revision, schedule, active job or placed instance names.
func (s Secrets) Remove(ctx context.Context, name string) (api.Result, error) {
	if err := template.ValidateSecretName(name); err != nil {
		return api.Result{}, err
	}
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		if err := s.sync(ctx); err != nil {
			return err
		}
		secret := s.store.Secret(name)
		if secret == nil {
			return domain.Errorf(domain.NotFound, "secret %q not found", name)
		}
		uses := s.uses()[name]
		if err := checkSecretOwned(ctx, name, uses); err != nil {
			return err
		}
		if len(uses) > 0 && uses[0].by != nil {
			return uses[0].by.objection(ctx, "secret "+name+" is used by")
		}
		if len(uses) > 0 {
			return domain.Errorf(domain.Conflict, "secret %s is used by %s; take it out of that service first", name, uses[0].path)
		}
		if len(s.store.UnreadableApps())+len(s.store.UnreadableJobs()) > 0 {
			return domain.Errorf(domain.Conflict, "secret %s may be used by an application or a job whose record cannot be read; see `serviced status`", name)
		}
		if err := s.checkUnplaced(ctx, name); err != nil {
			return err
		}
		tx.RemoveSecret(secret)
		result.IDs = append(result.IDs, name)
		return nil
	})
}

// checkUnplaced looks among the instances that run on earlier revisions, whose hosts may have to fetch the value again.
func (s Secrets) checkUnplaced(ctx context.Context, name string) error {
	for _, host := range s.store.Hosts() {
		for _, a := range assignments(host) {
			if a.Order == domain.OrderStop {
				continue
			}
			revision, err := s.store.Revision(ctx, a.App, a.Revision)
			if err != nil {
				return err
			}
			if revision == nil {
				continue
			}
			if service := revision.Tree.Service(a.Service); service != nil &&
				slices.ContainsFunc(service.Secrets, func(use domain.SecretUse) bool { return use.Name == name }) {
				return domain.Errorf(domain.Conflict, "secret %s is still used by %s/%d on host %s, which runs on earlier settings; restart or stop it first",
					name, revision.Tree.Path(a.Service), a.Index, host.Report.Name)
			}
		}
	}
	return nil
}

// addSecretValues fills in the values of a spec that is about to go to the host that runs it.
func (s state) addSecretValues(ctx context.Context, spec *domain.InstanceSpec) error {
	if len(spec.Secrets) == 0 {
		return nil
	}
	// A restart after `secret set` must get the new value from any master. Without the coordinator, the last known will do.
	if s.store.Connected() {
		if err := s.sync(ctx); err != nil {
			return err
		}
	}
	for i := range spec.Secrets {
		use := &spec.Secrets[i]
		secret := s.store.Secret(use.Name)
		if secret == nil {
			return domain.Errorf(domain.NotFound, "secret %q not found; set it with `serviced secret set %s`", use.Name, use.Name)
		}
		value, err := s.store.Reveal(secret)
		if err != nil {
			return err
		}
		if err := dao.CheckDelivery(use.SecretUse, value); err != nil {
			return err
		}
		use.Value = value
	}
	return nil
}
