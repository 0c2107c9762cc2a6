package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/web/internal/legacy"
)

// words joins those that are not empty.
func words(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// settings lists what a request sets.
type settings []string

func noteSetting[T any](list *settings, name string, value *T) {
	if value != nil {
		*list = append(*list, fmt.Sprintf("%s to %s", name, cmp.Or(fmt.Sprint(*value), "none")))
	}
}

func (list settings) of(subject string) string {
	return subject + when(len(list) > 0, ": "+strings.Join(list, ", "))
}

// madeID is the ID of what a request made. It is empty until then.
func (s scene) madeID() string {
	if result, _ := s.result.(api.Result); len(result.IDs) > 0 {
		return result.IDs[0]
	}
	return ""
}

func joinToken(s scene) []act {
	in, _ := s.body.(api.TokenRequest)
	if in.Master {
		return []act{{object: "a join token for a master"}}
	}
	pool := s.Pool(cmp.Or(in.PoolID, domain.DefaultPool))
	return []act{{"a join token for pool " + pool.Name, pool.Place}}
}

// revokedJoinToken quotes only what could be an ID, in case the token itself was given.
func revokedJoinToken(s scene) []act {
	return []act{{object: words("join token", when(len(s.id) == api.JoinTokenIDLength, s.id))}}
}

func newPool(s scene) []act {
	in, _ := s.body.(api.NewPool)
	return []act{{changedPool(in.ID, in.PoolChange), s.Pool(in.ID).Place}}
}

func changedPool(name string, in api.PoolChange) string {
	var list settings
	noteSetting(&list, "Description", in.Description)
	noteSetting(&list, "Strategy", in.Strategy)
	if in.ConnectionTimeout != nil {
		noteSetting(&list, "ConnectionTimeout", new(time.Duration(*in.ConnectionTimeout)*time.Millisecond))
	}
	noteSetting(&list, "MemoryRatio", in.MemoryRatio)
	noteSetting(&list, "CPURatio", in.CPURatio)
	noteSetting(&list, "Preemption", in.Preemption)
	noteSetting(&list, "QueueOrder", in.QueueOrder)
	noteSetting(&list, "AppQuota", in.AppQuota)
	noteSetting(&list, "SharedVolumes", in.SharedVolumes)
	noteSetting(&list, "the permission Admin", in.Permissions.Admin)
	noteSetting(&list, "the permission DFS", in.Permissions.DFS)
	noteSetting(&list, "the permission Privileged", in.Permissions.Privileged)
	noteSetting(&list, "the permission Processes", in.Permissions.Processes)
	return list.of(words("pool", name))
}

func removedIP(s scene) []act {
	return []act{{words("virtual IP", s.params["ip"], "from pool", s.id), s.Pool(s.id).Place}}
}

func changedHost(name string, in api.HostChange) string {
	var list settings
	noteSetting(&list, "Name", in.Name)
	noteSetting(&list, "RAMLimit", in.RAMLimit)
	for _, key := range slices.Sorted(maps.Keys(in.Labels)) {
		noteSetting(&list, "label "+key, cmp.Or(in.Labels[key], new("")))
	}
	if in.Taints != nil {
		taints := make([]string, len(*in.Taints))
		for i, taint := range *in.Taints {
			taints[i] = string(taint)
		}
		noteSetting(&list, "taints", new(strings.Join(taints, " and ")))
	}
	for _, taint := range in.AddTaints {
		list = append(list, "taint "+string(taint)+" added")
	}
	for _, key := range in.RemoveTaints {
		list = append(list, "taint "+key+" removed")
	}
	return list.of("host " + name)
}

func newTemplate(s scene) []act {
	if id := s.madeID(); id != "" {
		return []act{{object: "template " + s.Template(id).Name}}
	}
	return []act{{object: "a template"}}
}

func deployed(s scene) (acts []act) {
	in, _ := s.body.(api.Deployment)
	source, pool := "a file", s.Pool(cmp.Or(in.PoolID, domain.DefaultPool))
	if in.TemplateID != "" {
		source = "template " + s.Template(in.TemplateID).Name
	}
	result, _ := s.result.(api.Result)
	for _, id := range result.IDs {
		app := s.App(id)
		acts = append(acts, act{words(app.Name, "from", source, "to pool", pool.Name), app.Place})
	}
	if acts == nil {
		return []act{{words(source, when(in.DeploymentID != "", "as "+in.DeploymentID), "to pool", pool.Name), pool.Place}}
	}
	return acts
}

func applied(s scene) (acts []act) {
	outcome, _ := s.result.(api.Outcome)
	for _, app := range outcome.Apps {
		object := fmt.Sprintf("revision %d of %s", app.Revision, app.Path)
		acts = append(acts, act{object + when(!app.Changed, " again, which changed nothing"), s.App(app.ID).Place})
	}
	if in, _ := s.body.(api.Apply); acts == nil {
		return []act{{words("a file", when(in.DeploymentID != "", "to deployment "+in.DeploymentID)), s.Pool(in.PoolID).Place}}
	}
	return acts
}

func reverted(name string, in api.Revert) string {
	return name + when(in.Revision != 0, fmt.Sprintf(" to revision %d", in.Revision))
}

// committed finds the application by the snapshot that follows a commit.
func committed(s scene) []act {
	in, _ := s.body.(api.Commit)
	place := s.Stored().Place
	return []act{{words("the saved shell", in.Container, when(place.Path != "", "to "+place.Path)), place}}
}

func newService(s scene) []act {
	if id := s.madeID(); id != "" {
		return []act{{"service " + s.Service(id).Name, s.Service(id).Place}}
	}
	in, _ := s.body.(api.NewService)
	parent := s.Service(in.ParentID)
	return []act{{words("service", in.Name, when(parent.Name != "", "below "+parent.Name)), parent.Place}}
}

func cloned(s scene) []act {
	original := s.Service(s.id)
	return []act{{original.Name + when(s.madeID() != "", " as "+s.Service(s.madeID()).Name), original.Place}}
}

func tuned(s scene) []act {
	in, _ := s.body.(api.Tuning)
	service := s.Service(s.id)
	var list settings
	noteSetting(&list, "RAMCommitment", in.RAMCommitment)
	noteSetting(&list, "CPUCommitment", in.CPUCommitment)
	noteSetting(&list, "RAMThreshold", in.RAMThreshold)
	noteSetting(&list, "Launch", in.Launch)
	if in.Instances == nil {
		return []act{{object: list.of(service.Name), place: service.Place}}
	}
	object := words(service.Name, when(service.Place.Path != "", fmt.Sprint("from ", service.Instances)), fmt.Sprint("to ", *in.Instances))
	return []act{{object: object + when(len(list) > 0, ", with "+strings.Join(list, ", ")), place: service.Place}}
}

func controlled(s scene) (acts []act) {
	in, _ := s.body.(api.Control)
	for _, target := range in.Targets {
		service := s.Service(target.ID)
		if service.Place.Index = target.Index; target.Index != nil {
			service.Name += fmt.Sprint("/", *target.Index)
		}
		acts = append(acts, act{service.Name + when(in.Alone, " alone"), service.Place})
	}
	if acts == nil {
		return []act{{object: "services"}}
	}
	return acts
}

// executed names the program but not its arguments, which may hold a password.
func executed(name string, in api.Exec) string {
	if in.Index != nil {
		name += fmt.Sprint("/", *in.Index)
	}
	what := "a shell"
	switch {
	case in.Mode == "": // it was refused before it could say
		what = "a command"
	case in.Mode == api.ExecAction:
		what = "the action " + in.Name
	case in.Mode == api.ExecRun:
		what = "the command " + in.Name
	case len(in.Args) > 0:
		what, _, _ = strings.Cut(in.Args[0], " ")
	}
	apart := in.Mode == api.ExecShell || in.Mode == api.ExecRun
	return words(what, when(in.Terminal != nil, "on a terminal"), when(in.User != "", "as "+in.User), "in", when(apart, "a new copy of"), name)
}

func setAddress(name string, in api.SetIP) string {
	return words("the address of export", in.Endpoint, "of", name, when(in.IP != "", fmt.Sprintf("to %s, port %d", in.IP, in.Port)))
}

func entrance(name string, in api.PublicName) string {
	return words(cmp.Or(in.Type, "an endpoint"), in.Name, "of", name)
}

func switched(name string, in api.PublicSwitch) string {
	return words(cmp.Or(when(in.Enabled, "on"), "off"), entrance(name, in.PublicName))
}

func volume(app, name string, spare *int64) string {
	if spare != nil {
		return fmt.Sprintf("the spare copy %s@%d of %s", name, *spare, app)
	}
	return words("volume", name, "of", app)
}

func moved(s scene) []act {
	in, _ := s.body.(api.VolumeMove)
	app := s.App(s.id)
	return []act{{words("a move of", volume(app.Name, in.Name, nil), when(in.ToHost != "", "to host "+s.Host(in.ToHost).Name)), app.Place}}
}

func restored(name string, in api.VolumeRestore) string {
	return words("a restore of", volume(name, in.Name, in.Spare), when(in.Snapshot != "", "from snapshot "+in.Snapshot))
}

// signedIn repeats only a user's name, since people type their password into the wrong field.
func signedIn(s scene) []act {
	in, _ := s.body.(api.Login)
	switch name := strings.ToLower(strings.TrimSpace(in.Name)); {
	case in.Code != "":
		return []act{{object: "by a link"}}
	case s.IsUser(name):
		return []act{{object: "as " + name}}
	default:
		return []act{{object: "under an unknown name"}}
	}
}

func granted(rights domain.Rights) string {
	return words(when(rights.Role != "", "as "+string(rights.Role)), when(rights.Limited(), "in "+strings.Join(rights.Pools, ", ")))
}

func changedUser(name string, in api.UserChange) string {
	var list settings
	noteSetting(&list, "role", in.Role)
	if in.Pools != nil {
		list = append(list, "pools to "+cmp.Or(strings.Join(*in.Pools, " and "), "all"))
	}
	if in.Password != nil {
		list = append(list, "a new password")
	}
	return list.of("user " + name)
}

func aboutCard(s scene) []act {
	host := s.Host(s.id)
	return []act{{words("card", s.params["card"], "of host", host.Name), host.Place}}
}

func newHost(s scene) []act {
	in, _ := s.body.(api.NewHost)
	made, _ := s.result.(api.HostKeyFile)
	pool := s.Pool(cmp.Or(in.PoolID, domain.DefaultPool))
	pool.Place.HostID = made.HostID
	return []act{{words("host", made.HostID, when(in.Address != "", "at "+in.Address), "to pool", pool.Name), pool.Place}}
}

func imported(s scene) (acts []act) {
	result, _ := s.result.(api.Imported)
	for _, app := range result.Apps {
		acts = append(acts, act{fmt.Sprintf("%d service(s) of %s", len(app.Added), app.Path), s.App(app.ID).Place})
	}
	if in, _ := s.body.(api.Import); acts == nil {
		parent := s.Service(in.ParentID)
		return []act{{words("services", when(parent.Name != "", "below "+parent.Name)), parent.Place}}
	}
	return acts
}

func usedImage(name string, in api.ImageUse) string { return words("image", in.Image, "to", name) }

func migrated(name string, in legacy.Migration) string {
	return fmt.Sprintf("%s: %d service(s) modified, %d added and %d deployed", name, len(in.Modified), len(in.Added), len(in.Deploy))
}

// restoredBackup names the file, if the request does.
func restoredBackup(s scene) []act {
	return []act{{object: words("a backup", when(s.query.Get("filename") != "", "from "+s.query.Get("filename")))}}
}
