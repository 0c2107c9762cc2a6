package cli

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
)

const (
	loaderDir = "/volumes"
	// loaderVolumes is the most that a service may mount.
	loaderVolumes = 64
)

// addLoaders gives each application a service for each pool of its volumes, whose only work is to mount them.
// A volume exists only once a user of it has started, and the real users must not start on empty ones.
func (s *session) addLoaders(apps []api.ImportedApp) error {
	existing, err := s.cluster.Volumes(s.ctx)
	if err != nil {
		return fmt.Errorf("the services are imported, but have no loader: %w", err)
	}
	for _, app := range apps {
		if slices.ContainsFunc(existing, func(v api.Volume) bool { return v.AppID == app.ID && !v.Spare }) {
			s.warn(app.Path + " has volumes here already, and a copy overwrites their files and mixes with the rest; stop it and take a snapshot first")
		}
		if len(app.Volumes) == 0 {
			s.notef("%s has no volumes, so it needs no loader.", app.Path)
		}
		pools := map[string][]api.NamedVolume{}
		for _, v := range app.Volumes {
			pools[v.PoolID] = append(pools[v.PoolID], v)
		}
		count := 0
		for _, pool := range sortedKeys(pools) {
			for volumes := range slices.Chunk(pools[pool], loaderVolumes) {
				count++
				if err := s.addLoader(app, fmt.Sprintf("loader-%d", count), volumes); err != nil {
					return fmt.Errorf("%s is imported, but has no loader: %w", app.Path, err)
				}
			}
		}
	}
	return nil
}

func (s *session) addLoader(app api.ImportedApp, name string, volumes []api.NamedVolume) error {
	def := domain.Definition{
		Settings: domain.Settings{Name: name, Description: "Mounts volumes while their data is copied in", ImageID: volumes[0].ImageID, Launch: domain.LaunchManual},
		Command:  "sleep 2147483647", Instances: domain.InstanceLimits{Default: 1},
	}
	var names []string
	for _, v := range volumes {
		def.Volumes = append(def.Volumes, domain.Volume{ResourcePath: template.Literal(v.Name), ContainerPath: path.Join(loaderDir, v.Name)})
		names = append(names, shellWord(v.Name))
	}
	text, err := formatJSON(template.ZenPack{ServicePath: "/", ServiceDefinition: def})
	if err != nil {
		return err
	}
	if _, err := s.cluster.Import(s.ctx, api.Import{Files: []api.Document{{Name: name, Content: []byte(text)}}, ParentID: app.ID, PoolID: volumes[0].PoolID}); err != nil {
		return err
	}
	s.notef(`To copy the data of %s, stop it in the original.
If tar cannot find a directory, its volume lacks the image's files and its Owner: afterwards run serviced volume remove --force %s:NAME.
In the application's directory in the original, such as /opt/serviced/var/volumes/%[2]s, run as root:
  serviced service start --sync %s
  tar -cf - --numeric-owner -- %s | serviced service shell %[3]s tar -xpf - --numeric-owner -C %[5]s
  serviced service stop --sync %[3]s
  serviced service remove %[3]s`, app.Path, app.ID, shellWord(app.Path+"/"+name), strings.Join(names, " "), loaderDir)
	return nil
}
