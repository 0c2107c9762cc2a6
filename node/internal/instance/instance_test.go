package instance

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func newDir(t *testing.T) Dir {
	dir := At(t.TempDir(), "web-0-1")
	require.NoError(t, dir.Create())
	return dir
}

func TestShortStatusReplacesLong(t *testing.T) {
	dir := newDir(t)
	require.NoError(t, dir.WriteStatus(Status{Life: 1, State: domain.InstanceFailed, Message: strings.Repeat("<", 5000)}))
	long, err := dir.ReadStatus()
	require.NoError(t, err)
	assert.Len(t, long.Message, domain.MaxMessageBytes)

	short := Status{Life: 1, State: domain.InstanceStarted, Runs: 1}
	require.NoError(t, dir.WriteStatus(short))
	got, err := dir.ReadStatus()
	require.NoError(t, err)
	assert.Equal(t, short, got)
}

func TestStatusIsNotTrusted(t *testing.T) {
	for _, forged := range []string{
		`{"Life":1,"State":"refused"}`,
		`{"Life":1,"State":"started","Runs":-1}`,
		`{"Life":1,"State":"started","StartedAt":"2020-01-01T00:00:00+24:00"}`,
		`{"Life":1,"State":"started","LastExit":{"Code":999}}`,
		`{"Life":1,"State":"started","Message":"` + strings.Repeat("x", maxLine) + `"}`,
	} {
		dir := newDir(t)
		require.NoError(t, writeLine(dir.StatusFile(), json.RawMessage(forged)))
		_, err := dir.ReadStatus()
		assert.Error(t, err, "%.80s", forged)
	}

	dir, other := newDir(t), newDir(t)
	require.NoError(t, other.WriteStatus(Status{Life: 1, State: domain.InstanceStarted}))
	require.NoError(t, os.Remove(dir.StatusFile()))
	require.NoError(t, os.Symlink(other.StatusFile(), dir.StatusFile()))
	_, err := dir.ReadStatus()
	assert.Error(t, err, "a link is not followed")
}

func TestLeaseHoldsOnlyOnItsOwnBoot(t *testing.T) {
	dir := newDir(t)
	clock, err := NewClock()
	require.NoError(t, err)
	want := clock.Now() + time.Hour
	require.NoError(t, dir.WriteLease(clock, want))
	deadline, err := dir.ReadLease(clock)
	require.NoError(t, err)
	assert.Equal(t, want, deadline)

	deadline, err = dir.ReadLease(Clock{boot: "the next"})
	assert.ErrorIs(t, err, ErrOtherBoot)
	assert.Zero(t, deadline)

	whole, err := os.ReadFile(dir.leaseFile())
	require.NoError(t, err)
	torn := strings.Replace(string(whole), `"Deadline":`, `"Deadline":9`, 1)
	require.NoError(t, os.WriteFile(dir.leaseFile(), []byte(torn), 0o600))
	deadline, err = dir.ReadLease(clock)
	assert.Error(t, err)
	assert.Zero(t, deadline)
}

func TestLoadTellsALaterReleaseFromDamage(t *testing.T) {
	dir := newDir(t)
	want := &Plan{Command: "true", Names: true}
	require.NoError(t, dir.WritePlan(want))
	got, err := dir.ReadPlan()
	require.NoError(t, err)
	assert.Equal(t, want, got)

	for content, newer := range map[string]bool{`{"Format":2,"Data":[]}`: true, `{"Format":1,"Data":[]}`: false, `{"Format":2`: false, `{}`: false} {
		require.NoError(t, os.WriteFile(dir.planFile(), []byte(content), 0o600))
		_, err := dir.ReadPlan()
		require.Error(t, err, content)
		assert.Equal(t, newer, errors.Is(err, ErrNewerFormat), content)
	}
}

func TestAskingForAPauseRingsTheBell(t *testing.T) {
	dir := newDir(t)
	require.NoError(t, dir.AskPause(true), "with nobody listening")
	bell, err := dir.Listen()
	require.NoError(t, err)
	defer bell.Close()
	for _, paused := range []bool{false, true} {
		require.NoError(t, dir.AskPause(paused))
		_ = bell.SetReadDeadline(time.Now().Add(time.Minute)) // some systems have none for a pipe
		_, err := bell.Read(make([]byte, 1))
		require.NoError(t, err)
		asked, err := dir.PauseAsked()
		require.NoError(t, err)
		require.Equal(t, paused, asked)
	}
}
