package node

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/dao"
	"serviced/domain"
)

func TestNoLeaseIsExtendedRightAfterTakingOverAHost(t *testing.T) {
	u := newUplink(nil, "machine", nil, nil)
	u.setWork(&dao.HostSession{}, &domain.Work{Assignments: []domain.Assignment{{FenceSeconds: 3600}}}, 1)
	u.noteTakeOver()
	assert.ErrorContains(t, u.Confirm(t.Context(), 1), "must lapse first")
}

func TestMachineIDTellsCopiesApartButNotRestarts(t *testing.T) {
	own := machineID("/data", "10.0.0.1:4979")
	assert.Equal(t, own, machineID("/data", "10.0.0.1:5000"))
	assert.NotEqual(t, own, machineID("/copy", "10.0.0.1:4979"))
	assert.NotEqual(t, own, machineID("/data", "10.0.0.2:4979"))
}
