package stacktest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

func TestAServerRemembersItsHardwareAndGivesOutItsCards(t *testing.T) {
	dir, file := t.TempDir(), filepath.Join(t.TempDir(), "cards.yaml")
	require.NoError(t, os.WriteFile(file, []byte("- {ID: GPU-a, Vendor: nvidia, Model: L4}\n- {ID: GPU-b, Vendor: nvidia, Model: A100}"), 0o600))
	startServer(t, dir, "--gpus", file, "--cpu-class", "3", "--allow-processes").stop()

	server := startServer(t, dir, "--hand-over")
	server.ok("apply", "--wait", server.save("app.yaml", `Name: lab
Services:
- {Name: train, Command: "echo on $CUDA_VISIBLE_DEVICES; sleep 1000", Instances: 1, Launch: auto, CPUClass: 3, GPU: {Models: A100}}`))
	assert.Equal(t, domain.CardIDs("GPU-b"), server.instances("train")[0].Cards.IDs)
	server.await("it names its card", func() bool { return server.ok("service", "logs", "train") == "on GPU-b" })
	assert.Equal(t, 3, read[[]api.Host](server.cluster, "host", "list")[0].CPUClass)
}
