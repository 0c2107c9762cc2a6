package stacktest

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/pki"
)

func TestAServerTakesTheOriginalsFileAndForgetsWhatLeavesIt(t *testing.T) {
	dir, file := t.TempDir(), filepath.Join(t.TempDir(), "serviced")
	kept := "SERVICED_DATA_DIR='" + dir + "'\nSERVICED_RPC_PORT=1 # the flag wins\n"
	require.NoError(t, os.WriteFile(file, []byte(kept+`
SITE=north
SERVICED_NAME="$SITE-1"
SERVICED_MASTER_POOLID=$SITE
SERVICED_OPTS="--cpu-class 7"
SERVICED_ALLOW_PROCESSES=Yes
SERVICED_FS_TYPE=btrfs
`), 0o600))
	t.Setenv("SERVICED_NAME", "outer")
	t.Setenv("SITE", "") // which the daemon sets
	d := startServer(t, dir, "--config-file", file)
	assert.Equal(t, 1, strings.Count(d.log.String(), "warning:"), d.log.String())
	assert.Contains(t, d.log.String(), "SERVICED_FS_TYPE at "+file+":9 does nothing")
	assert.Empty(t, d.through(file).run("pool", "list").stderr, "the CLI follows the data directory, and repeats no warning")
	var host api.Host
	d.await("the host runs processes", func() bool {
		host = read[api.Host](d.cluster, "host", "list", "north-1")
		return len(host.Runtimes) > 0
	})
	assert.Equal(t, []any{"north", 7, []domain.Runtime{domain.RuntimeProcess}}, []any{host.PoolID, host.CPUClass, host.Runtimes})

	d.stop()
	require.NoError(t, os.WriteFile(file, []byte(kept), 0o600))
	d = startServer(t, dir, "--config-file", file)
	d.await("the defaults are back", func() bool {
		host = read[api.Host](d.cluster, "host", "list", "north-1")
		return host.CPUClass == 0 && len(host.Runtimes) == 0
	})
}

func TestTheOriginalsSettingsForCertificatesSnapshotsAndSpaceWork(t *testing.T) {
	ca, err := pki.NewCA("operator", time.Now())
	require.NoError(t, err)
	site, err := ca.NewPass("control.example.test")
	require.NoError(t, err)
	dir := t.TempDir()
	save := func(name string, content []byte) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	settings := "SERVICED_ALLOW_PROCESSES=1\nSERVICED_SNAPSHOT_TTL=0" +
		"\nSERVICED_CERT_FILE=" + save("site.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Cert})) +
		"\nSERVICED_KEY_FILE=" + save("site.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: site.Key}))
	start := func(more string) *daemon {
		return startServer(t, filepath.Join(dir, "data"), "--config-file", save("serviced", []byte(settings+more)))
	}
	d := start("")
	d.await("the certificate is on record", func() bool { return strings.Contains(d.ok("events", "--audit"), "added certificate") })
	assert.Contains(t, d.ok("cert", "list"), "control.example.test")

	d.ok("apply", d.save("site.yaml", "{Name: site, Services: [{Name: site}]}"))
	d.ok("snapshot", "add", "site")
	assert.Equal(t, "for ever", read[[]api.Snapshot](d.cluster, "snapshot", "list")[0].Kept)

	d.stop()
	d = start("\nSERVICED_STORAGE_MIN_FREE=900T")
	d.await("no disk has that much free", func() bool { return strings.Contains(d.ok("volume", "status", "--json"), "900T must be") })
}
