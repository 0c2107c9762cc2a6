package dao

import (
	"fmt"
	"hash/maphash"
	"slices"
	"sync"

	"serviced/coordinator"
)

func newWork(hostID string, node coordinator.Node) *Work {
	return &Work{Version: node.Version, created: node.Created, decoded: sync.OnceValues(func() (*workRecord, error) {
		record, err := decode[workRecord](node.Data)
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", child(workDir, hostID), err)
		}
		record.Assignments = slices.Clone(record.Assignments) // the decoder leaves up to as much room again, which every master would keep
		return record, nil
	})}
}

// sentWork holds what this master's leaders have sent for each host, until it comes back by the watch.
// The cache then need not decode it, and shares its memory with the leader.
type sentWork struct {
	seed maphash.Seed
	mu   sync.Mutex
	// byHost has the last two, the newer first, as the next plan may be sent before the last has been read back.
	byHost map[string][2]encodedWork
}

type encodedWork struct {
	digest uint64
	record *workRecord
}

func newSentWork() *sentWork {
	return &sentWork{seed: maphash.MakeSeed(), byHost: map[string][2]encodedWork{}}
}

func (s *sentWork) note(hostID string, data []byte, record *workRecord) {
	sent := encodedWork{digest: maphash.Bytes(s.seed, data), record: record}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byHost[hostID] = [2]encodedWork{sent, s.byHost[hostID][0]}
}

// receive makes the cache's entry for a host's node, which is nil if that is gone.
func (s *sentWork) receive(hostID string, e *coordinator.Entry) *Work {
	s.mu.Lock()
	defer s.mu.Unlock()
	recent := s.byHost[hostID]
	delete(s.byHost, hostID)
	if e == nil {
		return nil
	}
	digest := maphash.Bytes(s.seed, e.Data)
	for age, sent := range recent {
		if record := sent.record; record != nil && sent.digest == digest {
			if age > 0 {
				s.byHost[hostID] = [2]encodedWork{recent[0]}
			}
			return &Work{Version: e.Version, created: e.Created, decoded: func() (*workRecord, error) { return record, nil }}
		}
	}
	return newWork(hostID, e.Node)
}
