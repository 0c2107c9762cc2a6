package web

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
)

// maxActs bounds the records of one request.
const maxActs = 200

// deed is how the audit record words an operation.
type deed struct {
	try, did string
	about    func(scene) []act
	// makes is set if what it concerns may exist only afterwards, so that the result must name it.
	makes bool
}

func (d deed) acts(s scene) []act { return summed(d.about(s), maxActs) }

// act is one record's worth of a request: the words after the verb, and where the record belongs.
type act struct {
	object string
	place  domain.Record
}

// scene is what is known of a request. Its body is nil if that was not read, and its result is nil unless it made something.
type scene struct {
	facade.Subjects
	id           string
	params       map[string]string
	query        url.Values
	body, result any
}

func (s scene) flag(name string) bool {
	given, _ := strconv.ParseBool(cmp.Or(s.query.Get(name), "true"))
	return given && s.query.Has(name)
}

// summed keeps so many acts, the last of which tells of the rest.
func summed(acts []act, most int) []act {
	if len(acts) <= most {
		return acts
	}
	last := acts[most-1]
	last.object += fmt.Sprintf(" and %d more", len(acts)-most)
	return append(acts[:most-1:most-1], last)
}

func saying(object string) func(scene) []act {
	return func(scene) []act { return []act{{object: object}} }
}

func recovered(s scene) []act {
	if result, ok := s.result.(api.Result); ok && len(result.IDs) == 0 {
		return []act{{object: "nothing, as the coordinator had lost nothing"}}
	}
	return []act{{object: "the coordinator's state"}}
}

type lookup = func(facade.Subjects, string) facade.Subject

func asGiven(_ facade.Subjects, id string) facade.Subject { return facade.Subject{Name: id} }

// of puts the name of what the path's ID stands for into a format.
func of(find lookup, format string) func(scene) []act {
	return with(find, func(name string, _ any) string { return fmt.Sprintf(format, name) })
}

// with words a request from that name and its body, which is the zero value if it was not read.
func with[In any](find lookup, word func(name string, in In) string) func(scene) []act {
	return func(s scene) []act {
		subject := find(s.Subjects, s.id)
		in, _ := s.body.(In)
		return []act{{word(subject.Name, in), subject.Place}}
	}
}

// flagged adds words if the query has a flag.
func flagged(about func(scene) []act, flag, words string) func(scene) []act {
	return func(s scene) []act {
		acts := about(s)
		acts[0].object += when(s.flag(flag), words)
		return acts
	}
}

// deeds has an entry for each route that changes something. None may quote a password, a secret's value or a file.
func deeds() map[string]deed {
	service, app, host, pool := facade.Subjects.Service, facade.Subjects.App, facade.Subjects.Host, facade.Subjects.Pool
	snapshot, schedule := facade.Subjects.Snapshot, facade.Subjects.Schedule
	return map[string]deed{
		"cluster.confirm":   {try: "confirm", did: "confirmed", about: saying("the coordinator's state")},
		"cluster.recover":   {try: "recover", did: "recovered", about: recovered, makes: true},
		"master.remove":     {try: "remove", did: "removed", about: of(facade.Subjects.Master, "master %s")},
		"join-token.create": {try: "make", did: "made", about: joinToken},
		"join-token.revoke": {try: "revoke", did: "revoked", about: revokedJoinToken},

		"pool.add":       {try: "add", did: "added", about: newPool, makes: true},
		"pool.change":    {try: "change", did: "changed", about: with(pool, changedPool)},
		"pool.remove":    {try: "remove", did: "removed", about: of(pool, "pool %s")},
		"pool.rebalance": {try: "rebalance", did: "rebalanced", about: of(pool, "pool %s")},
		"ip.add":         {try: "add", did: "added", about: with(pool, func(name string, in domain.VirtualIP) string { return words("virtual IP", in.IP, "to pool", name) })},
		"ip.remove":      {try: "remove", did: "removed", about: removedIP},

		"host.add":          {try: "add", did: "added", about: newHost, makes: true},
		"host.reset-key":    {try: "make", did: "made", about: of(host, "a key file for host %s")},
		"host.change":       {try: "change", did: "changed", about: with(host, changedHost)},
		"host.remove":       {try: "remove", did: "removed", about: flagged(flagged(of(host, "host %s"), "force", " by force"), "now", " at once")},
		"host.declare-gone": {try: "declare", did: "declared", about: of(host, "host %s gone")},
		"host.cordon":       {try: "cordon", did: "cordoned", about: of(host, "host %s")},
		"host.uncordon":     {try: "uncordon", did: "uncordoned", about: of(host, "host %s")},
		"host.drain":        {try: "drain", did: "drained", about: of(host, "host %s")},
		"card.disable":      {try: "disable", did: "disabled", about: aboutCard},
		"card.enable":       {try: "enable", did: "enabled", about: aboutCard},
		"card.drain":        {try: "drain", did: "drained", about: aboutCard},

		"template.add":    {try: "add", did: "added", about: newTemplate, makes: true},
		"template.remove": {try: "remove", did: "removed", about: of(facade.Subjects.Template, "template %s")},
		"template.deploy": {try: "deploy", did: "deployed", about: deployed, makes: true},
		"app.apply":       {try: "apply", did: "applied", about: applied, makes: true},
		"app.import":      {try: "import", did: "imported", about: imported, makes: true},
		"image.use":       {try: "give", did: "gave", about: with(app, usedImage)},
		"app.revert":      {try: "revert", did: "reverted", about: with(app, reverted)},
		"app.promote":     {try: "promote", did: "promoted", about: of(app, "the update of %s")},
		"image.commit":    {try: "commit", did: "committed", about: committed, makes: true},

		"service.add":             {try: "add", did: "added", about: newService, makes: true},
		"service.clone":           {try: "clone", did: "cloned", about: cloned, makes: true},
		"service.edit":            {try: "edit", did: "edited", about: flagged(of(service, "%s"), "rollout", ", with a rollout")},
		"service.migrate":         {try: "migrate", did: "migrated", about: with(service, migrated)},
		"service.tune":            {try: "tune", did: "tuned", about: tuned},
		"service.remove":          {try: "remove", did: "removed", about: flagged(of(service, "%s"), "volumes", " with its volumes")},
		"service.start":           {try: "start", did: "started", about: controlled},
		"service.stop":            {try: "stop", did: "stopped", about: controlled},
		"service.pause":           {try: "pause", did: "paused", about: controlled},
		"service.restart":         {try: "restart", did: "restarted", about: controlled},
		"service.clear-emergency": {try: "clear", did: "cleared", about: of(service, "the emergency stop of %s")},
		"service.exec":            {try: "run", did: "ran", about: with(service, executed)},

		"service.assign-ip": {try: "assign", did: "assigned", about: with(service, func(name string, in api.AssignIP) string { return words(cmp.Or(in.IP, "an address"), "to", name) })},
		"service.set-ip":    {try: "set", did: "set", about: with(service, setAddress)},
		"service.remove-ip": {try: "remove", did: "removed", about: with(service, func(name string, in api.RemoveIP) string {
			return words("the address of export", in.Endpoint, "of", name)
		})},

		"public-endpoint.add":    {try: "publish", did: "published", about: with(service, func(name string, in api.Publication) string { return entrance(name, in.PublicName) })},
		"public-endpoint.switch": {try: "switch", did: "switched", about: with(service, switched)},
		"public-endpoint.remove": {try: "remove", did: "removed", about: with(service, entrance)},

		"job.run":          {try: "submit", did: "submitted", about: submitted, makes: true},
		"job.loadtest":     {try: "submit", did: "submitted", about: loadTested, makes: true},
		"job.stop":         {try: "stop", did: "stopped", about: stoppedJob, makes: true},
		"schedule.pause":   {try: "pause", did: "paused", about: of(schedule, "schedule %s")},
		"schedule.resume":  {try: "resume", did: "resumed", about: of(schedule, "schedule %s")},
		"schedule.trigger": {try: "trigger", did: "triggered", about: triggered, makes: true},
		"schedule.remove":  {try: "remove", did: "removed", about: of(schedule, "schedule %s")},

		"secret.set":         {try: "set", did: "set", about: of(asGiven, "secret %s")},
		"secret.remove":      {try: "remove", did: "removed", about: of(asGiven, "secret %s")},
		"certificate.add":    {try: "add", did: "added", about: of(asGiven, "certificate %s")},
		"certificate.remove": {try: "remove", did: "removed", about: of(asGiven, "certificate %s")},
		"store.add":          {try: "add", did: "added", about: of(asGiven, "snapshot store %s")},
		"store.remove":       {try: "remove", did: "removed", about: of(asGiven, "snapshot store %s")},
		"store.use":          {try: "send", did: "sent", about: of(asGiven, "new snapshots to store %s")},
		"store.set-keys":     {try: "replace", did: "replaced", about: of(asGiven, "the keys of snapshot store %s")},

		"operation.cancel":    {try: "cancel", did: "canceled", about: of(facade.Subjects.Operation, "%s")},
		"snapshot.add":        {try: "ask for", did: "asked for", about: of(app, "a snapshot of %s")},
		"snapshot.verify-all": {try: "ask for", did: "asked for", about: of(app, "a check of the snapshots of %s")},
		"snapshot.verify":     {try: "ask for", did: "asked for", about: of(snapshot, "a check of snapshot %s")},
		"snapshot.rollback":   {try: "ask for", did: "asked for", about: of(snapshot, "a rollback to snapshot %s")},
		"snapshot.remove":     {try: "remove", did: "removed", about: of(snapshot, "snapshot %s")},
		"snapshot.tag":        {try: "put", did: "put", about: with(snapshot, func(name string, in api.Tag) string { return words("the tag", in.Tag, "on snapshot", name) })},
		"snapshot.untag":      {try: "take", did: "took", about: with(snapshot, func(name string, in api.Tag) string { return words("the tag", in.Tag, "off snapshot", name) })},
		"volume.remove":       {try: "remove", did: "removed", about: with(app, func(name string, in api.VolumeRemoval) string { return volume(name, in.Name, in.Spare) })},
		"volume.move":         {try: "ask for", did: "asked for", about: moved},
		"volume.restore":      {try: "ask for", did: "asked for", about: with(app, restored)},

		"backup.take":     {try: "take", did: "began", about: saying("a backup")},
		"backup.download": {try: "download", did: "began to download", about: saying("a backup")},
		"backup.restore":  {try: "restore", did: "began to restore", about: restoredBackup},

		"session.login":    {try: "sign in", did: "signed in", about: signedIn},
		"session.logout":   {try: "sign out", did: "signed out", about: saying("")},
		"session.password": {try: "change", did: "changed", about: saying("their own password")},
		"session.link":     {try: "make", did: "made", about: saying("a sign-in link")},
		"user.add":         {try: "add", did: "added", about: with(asGiven, func(_ string, in api.NewUser) string { return words("user", in.Name, granted(in.Rights)) })},
		"user.change":      {try: "change", did: "changed", about: with(asGiven, changedUser)},
		"user.remove":      {try: "remove", did: "removed", about: of(asGiven, "user %s")},
		"token.create":     {try: "make", did: "made", about: with(asGiven, func(_ string, in api.NewToken) string { return words("token", in.Name, granted(in.Rights)) })},
		"token.revoke":     {try: "revoke", did: "revoked", about: of(facade.Subjects.Token, "token %s")},
	}
}
