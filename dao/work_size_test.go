package dao

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/coordinator"
	"serviced/domain"
)

func TestTheFullestHostsWorkFitsInOneRequest(t *testing.T) {
	id := strings.Repeat("x", 25)
	longest := domain.Assignment{
		App: id, Service: id, Revision: id, Shape: id[:12], Index: domain.MaxInstances, Serial: 1e12, Generation: 1e9, Paused: true, Exclusive: true,
		Order: domain.OrderRevoked, Runtime: domain.RuntimeProcess, OnDisconnect: domain.DisconnectReplace, FenceSeconds: domain.MaxFenceSeconds,
		Resources: domain.Resources{Millicores: 1e7, Memory: 64 << 40},
	}
	work := workRecord{Work: domain.Work{Assignments: slices.Repeat([]domain.Assignment{longest}, 2*domain.MaxHostInstances)}}
	assert.Less(t, len(encode(work)), coordinator.MaxCommitBytes*3/4)
}
