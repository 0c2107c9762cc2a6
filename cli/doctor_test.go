package cli

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheDoctorExaminesAHostWhoseSettingsNameAMasterButNoCredential(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(dir, "no-engine.sock"))
	_, stdout, stderr := runWithSettings(t, "SERVICED_ENDPOINT=127.0.0.1:1\nSERVICED_NO_AGENT=1\nSERVICED_LISTEN=127.0.0.1:0\nSERVICED_DATA_DIR="+dir+"\n", "doctor")
	assert.Contains(t, stderr, "only this machine is checked")
	assert.Contains(t, stdout, dir+" belongs to none yet")
}
