package compose_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestNamedVolumesAreTheApplications(t *testing.T) {
	inProject(t, "compose.yaml", web(
		"volumes: [data:/data, 'logs:/logs:ro', {type: volume, source: media, target: /m, read_only: true, volume: {subpath: a}}]",
	)+"volumes:\n  data:\n  logs: {name: kept, driver: local}\n  media: {}\n")
	services, warnings := mustRead(t)
	assert.Empty(t, warnings)
	assert.Equal(t, []domain.Volume{
		{ResourcePath: "data", ContainerPath: "/data"},
		{ResourcePath: "kept", ContainerPath: "/logs", ReadOnly: true},
		{ResourcePath: "media/a", ContainerPath: "/m", ReadOnly: true},
	}, services[0].Volumes)
}

func TestVolumesThatMeanSomethingElseHereWarn(t *testing.T) {
	const declared = "volumes:\n  data: {}\n"
	for _, test := range []struct {
		keys, top, want string
		mounts          int
	}{
		{"volumes: [/cache]", "", "volumes[0]: has no name, so its data is NOT kept", 1},
		{"volumes: [{type: tmpfs, target: /t}]", "", "not in memory", 1},
		{"tmpfs: ['/run:size=1m']", "", "tmpfs[0]: goes with its container", 1},
		{"tmpfs: /dev/shm", "", "is ignored: its path may not be /dev", 0},
		{"volumes: [./dir:/data]", "", "is NOT mounted", 0},
		{"volumes: [./binary:/data]", "", "is NOT mounted", 0},
		{"volumes: ['../outside:/etc/x:ro']", "", "is NOT mounted", 0},
		{"volumes: ['./link:/etc/x:ro']", "", "is NOT mounted", 0},
		{"volumes: ['data:/d:nocopy']", declared, "nocopy: is ignored: a new volume is filled", 1},
		{"volumes: [data:/d]\n    scale: 2", declared, "all run on one host", 1},
		{"volumes: [data:/d]", "volumes:\n  data: {external: true}\n", "volumes.data.external: is ignored", 1},
		{"volumes: [data:/d]", "volumes:\n  data: {driver: nfs}\n", "volumes.data.driver: is ignored", 1},
		{"volumes: [data:/d]", "volumes:\n  data: {driver_opts: {type: nfs}}\n", "starts without any data", 1},
	} {
		t.Run(test.keys, func(t *testing.T) {
			inProject(t, "compose.yaml", web(test.keys)+test.top, "binary", "\x00", "../outside", "text")
			require.NoError(t, os.Symlink("../outside", "link"))
			require.NoError(t, os.Mkdir("dir", 0o755))
			services, warnings := mustRead(t)
			require.Len(t, warnings, 1)
			assert.Contains(t, warnings[0], test.want)
			assert.Len(t, services[0].Volumes, test.mounts)
			assert.Empty(t, services[0].ConfigFiles)
		})
	}
}

func TestABoundTextFileOfTheProjectIsCopied(t *testing.T) {
	inProject(t, "compose.yaml", web("volumes: ['./a.conf:/etc/a.conf:ro', ./a.conf:/etc/b.conf]"), "a.conf", "{{x}}")
	services, warnings := mustRead(t)
	assert.Equal(t, domain.ConfigFile{Filename: "/etc/a.conf", Content: `{{"{{"}}x}}`, Permissions: "0644"}, services[0].ConfigFiles["/etc/a.conf"])
	assert.Regexp(t, `^[^\n]*volumes\[1\]: is copied into each instance[^\n]*$`, strings.Join(warnings, "\n"))
}
