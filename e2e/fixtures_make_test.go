//go:build e2e && linux

package e2e

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/format"
	"serviced/internal/pki"
	"serviced/internal/testbed"
)

var addFixture = flag.Bool("fixture", false, "have TestAddFixture store the next fixture")

func TestAddFixture(t *testing.T) {
	if !*addFixture {
		return // not a skip, which would count as a suite that could not run
	}
	s := newSite(t)
	made := s.scratch.Path("fixture")
	require.NoError(t, os.Mkdir(made, 0o755))
	for _, d := range []*daemon{s.master, s.agent} { // so that what they store names no path of this machine
		neutral := "/tmp/serviced-fixture-" + d.name
		require.NoError(t, os.Symlink(d.dataDir(), neutral))
		t.Cleanup(func() { require.NoError(t, os.Remove(neutral)) })
		d.args[len(d.args)-1] = neutral
	}
	s.foundForEver()
	s.fill(made)
	s.record(made+"/backup.json", lastingQuestions())
	backup := filepath.Join(made, s.run("backup", made))
	require.NoError(t, os.Rename(backup, made+"/backup.tgz"))
	require.NoError(t, os.Rename(backup+".key", made+"/backup.tgz.key"))
	eventually(t, "no operation is under way", func() error {
		all := mustRead[[]api.Operation](s.operator, "operation", "list")
		return expect(len(mustRead[[]api.Snapshot](s.operator, "snapshot", "list", "shop")) == 2 &&
			!slices.ContainsFunc(all, func(o api.Operation) bool { return o.EndedAt.IsZero() }), "there are %+v", all)
	})
	s.record(made+"/single.json", append(lastingQuestions(), ownQuestions()...))
	s.pack(s.master, made+"/single.tgz")

	s.startZooKeeper(1)
	s.master.start("--zk", strings.Join(s.zooKeeper.Addrs(), ","))
	s.awaitHosts(1)
	s.agent.start("--join", s.run("host", "token", domain.DefaultPool))
	s.awaitHosts(2)
	s.run("apply", s.write("branch.yaml", fmt.Sprintf(branchTemplate, tillKeys)), "--wait")
	s.setCash(s.agent, "400")
	s.record(made+"/cluster.json", append(lastingQuestions(), []string{"host", "list"}, []string{"volume", "list"}, []string{"snapshot", "list"}))
	s.requireEveryKindOfRecord()
	eventually(t, "the master's copy is current", func() error {
		r := s.finish(s.network, s.cli("cluster", "recover"), patience)
		return expect(strings.Contains(r.stdout+r.stderr, "is current"), "it says: %s %s", r.stdout, r.stderr)
	})
	s.pack(s.master, made+"/master.tgz")
	s.pack(s.agent, made+"/agent.tgz")

	earlier, err := filepath.Glob(fixturesDir + "/[0-9]*")
	require.NoError(t, err)
	next := fmt.Sprint(fixturesDir, "/", len(earlier)+1)
	require.NoError(t, os.CopyFS(next, os.DirFS(made))) // which overwrites no file
	t.Log("made", next)
}

// foundForEver starts a cluster whose CA no calendar makes invalid. Daemons renew all other certificates by themselves.
func (s *site) foundForEver() {
	cluster, err := dao.NewCluster(time.Now())
	require.NoError(s.t, err)
	cluster.CA.Cert = s.timeless(cluster.CA)
	require.NoError(s.t, format.Version(1).WriteFile(s.master.dataDir()+"/master.json", struct{ Cluster dao.Cluster }{cluster}))
	s.master.start()
	s.master.awaitAdminFile()
	s.awaitHosts(1)
}

// timeless signs a CA's certificate again, with the widest dates and any host names.
func (s *site) timeless(ca pki.CA, names ...string) []byte {
	cert, err := x509.ParseCertificate(ca.Cert)
	require.NoError(s.t, err)
	key, err := x509.ParsePKCS8PrivateKey(ca.Key)
	require.NoError(s.t, err)
	cert.NotBefore, cert.NotAfter, cert.DNSNames = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC), names
	signed, err := x509.CreateCertificate(rand.Reader, cert, cert, cert.PublicKey, key)
	require.NoError(s.t, err)
	return signed
}

// tillKeys are a service that says what its volume and its secret hold, and counts its starts.
const tillKeys = `Name: till
        Command: cd $SERVICED_INSTANCE_DIR/data; touch cash; echo >>starts; echo the till has $(cat cash) and $PIN; exec sleep 86400
        Instances: 1
        RAMCommitment: 8M
        StopSeconds: 1
        Secrets: [{Name: pin, Variable: PIN}]
        Volumes: [{ResourcePath: cash, ContainerPath: /data}]`

const branchTemplate = `Name: branch
Services:
  - Name: branch
    Services:
      - %s
        Constraints: host=h2
`

const shopTemplate = `Name: prod
Services:
  - Name: shop
    Context: {greeting: %s}
    SnapshotPolicy: {Keep: 3, TTL: "0"}
    Services:
      - %s
        Environment: [COLOUR=green]
        ConfigFiles: {/till.conf: {Content: "till {{.InstanceID}}", Permissions: 0640}}
        HealthChecks: {open: {Script: "true", Interval: 1}}
        Endpoints: [{Name: http, Purpose: export, Application: till, PortNumber: 8080, VHosts: [shop.test]}]
        Update: {Order: stop-first}
      - {Name: boxed, ImageID: "` + fixtureImage + `", Args: [/none], Instances: 1, Launch: manual}
      - {Name: waiter, Command: sleep 86400, Instances: 1, Launch: manual, GPU: {Share: 0.5}, Priority: 3}
`

// fill gives the cluster one of every kind of record. Nothing that a test asks for later may expire.
func (s *site) fill(dir string) {
	feed := func(input string, args ...string) {
		cmd := s.cli(args...)
		cmd.Stdin = strings.NewReader(input)
		r := s.finish(s.network, cmd, patience)
		require.Zero(s.t, r.code, r.stderr)
	}
	s.run("pool", "add", "spare", "--description", "For tests only", "--strategy", "pack", "--quota-cores", "4")
	s.run("pool", "add-virtual-ip", "spare", "192.0.2.10", "24", "eth0")
	s.run("host", "label", "h1", "rack=a")
	feed(fixturePassword, "secret", "set", "pin")
	feed(fixturePassword, "user", "add", "deployer", "--role", "operator", "--pool", "default", "--password-stdin")
	require.NoError(s.t, os.WriteFile(dir+"/api-token", []byte(s.run("token", "create", "for-tests-only")), 0o644))
	ca, err := pki.NewCA("for tests only", time.Now())
	require.NoError(s.t, err)
	s.run("cert", "add", "shop", "--cert", s.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.timeless(ca, "shop.test")}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: ca.Key}))))
	require.NoError(s.t, s.master.engine.ImportImage(fixtureImage, []testbed.ImageFile{{Path: "readme", Mode: 0o644, Data: []byte("For tests only.")}}))

	// What a removed application leaves.
	s.run("apply", s.write("gone.yaml", "Name: gone\nServices:\n      - "+tillKeys), "--wait")
	s.run("service", "stop", "gone/till", "--sync")
	s.run("service", "remove", "gone/till")

	for _, greeting := range []string{"Hello", "Welcome"} {
		s.run("apply", s.write("shop.yaml", fmt.Sprintf(shopTemplate, greeting, tillKeys)), "--wait")
	}
	s.run("template", "add", s.scratch.Path("shop.yaml"))
	s.setCash(s.master, "100")
	s.run("snapshot", "add", "shop", "--tag", "plain", "--description", "In the first store")
	require.NoError(s.t, os.Mkdir(s.master.dataDir()+"/sealed", 0o700))
	s.run("snapshot", "store", "add", "sealed", "/mnt/sealed", "--master", "h1", "--encrypt")
	s.setCash(s.master, "200")
	s.run("snapshot", "add", "shop", "--tag", "sealed")
	s.setCash(s.master, "300")

	feed(`{"Name": "count", "Command": "echo counted", "Count": 2}`, "job", "run", "-", "--wait")
	feed(`{"Name": "yearly", "Command": "echo", "Schedule": "@yearly", "TimeZone": "Europe/Berlin"}`, "job", "run", "-")
	s.run("job", "schedule", "pause", "yearly")
	s.run("loadtest", "prod/shop/till", "--rate", "2", "--duration", "1s")
	s.run("service", "start", "waiter")
	s.awaitWaiting("waiter", "")
}

// setCash writes to each till's volume on a host.
func (s *site) setCash(d *daemon, cash string) {
	files, err := filepath.Glob(d.dataDir() + "/agent/volumes/*/*/*/data/cash")
	require.NoError(s.t, err)
	require.NotEmpty(s.t, files)
	for _, file := range files {
		require.NoError(s.t, os.WriteFile(file, []byte(cash), 0o644))
	}
}

// lastingQuestions have the same answers after a restore.
func lastingQuestions() [][]string {
	return [][]string{
		{"pool", "list", "spare"}, {"template", "list", "prod"}, {"secret", "list"}, {"cert", "list"}, {"user", "list"}, {"token", "list"},
		{"service", "list", "prod/shop"}, {"service", "list", "prod/shop/till"}, {"service", "list", "boxed"}, {"service", "list", "waiter"},
		{"job", "schedule", "list"},
	}
}

// ownQuestions are about what a backup lacks.
func ownQuestions() [][]string {
	return [][]string{
		{"host", "list"}, {"history", "shop"}, {"volume", "list"}, {"snapshot", "list"}, {"snapshot", "store", "list"}, {"operation", "list"},
		{"job", "status", "count"}, {"job", "status", "loadtest"},
		{"events", "--type", "snapshot.done"}, {"events", "--audit", "--type", "user.add"}, {"log", "search", "counted"},
	}
}

// record stores the answers to some commands.
func (s *site) record(file string, questions [][]string) {
	var answers []answer
	for _, args := range questions {
		value := s.ask(args)
		require.NotEmpty(s.t, value, "serviced %s", args)
		answers = append(answers, answer{args, lasting(value)})
	}
	text, err := json.MarshalIndent(answers, "", " ")
	require.NoError(s.t, err)
	require.NoError(s.t, os.WriteFile(file, append(text, '\n'), 0o644))
}

// requireEveryKindOfRecord fails once the tree has a folder that fill does not know of.
func (s *site) requireEveryKindOfRecord() {
	conn := s.stranger()
	require.NoError(s.t, conn.AddAuth("digest", []byte(superUser+":"+superPassword)))
	kinds, _, err := conn.Children("/serviced")
	require.NoError(s.t, err)
	for _, kind := range kinds {
		records, _, err := conn.Children("/serviced/" + kind)
		require.NoError(s.t, err)
		require.True(s.t, len(records) > 0 || kind == "receipts", "the fixture has no record in %s", kind)
	}
}

// pack stops a daemon, whose instances die with it as at a power cut, and stores its data directory but for the copies of the program.
func (s *site) pack(d *daemon, archive string) {
	d.stop(syscall.SIGTERM)
	plain := strings.TrimSuffix(archive, ".tgz") + ".tar"
	require.NoError(s.t, testbed.Run(nil, exec.Command("tar", "--sparse", "--numeric-owner", "--exclude", "serviced", "-cf", plain, "-C", d.dataDir(), ".")))
	content, err := os.ReadFile(plain)
	require.NoError(s.t, err)
	checkout, err := filepath.Abs("..")
	require.NoError(s.t, err)
	for _, path := range []string{"serviced-testbed-", checkout} {
		require.False(s.t, bytes.Contains(content, []byte(path)), "%s names %s", archive, path)
	}
	require.NoError(s.t, testbed.Run(nil, exec.Command("gzip", "-9n", plain)))
	require.NoError(s.t, os.Rename(plain+".gz", archive))
}
