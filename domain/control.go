package domain

import (
	"iter"
	"maps"
	"slices"
	"strconv"
)

// Control is what operators have asked of a service. It outlives edits, and holds restarts and stops as
// counters, so that a leader that looks late still sees that they happened.
type Control struct {
	Run bool `json:",omitempty"`
	// Generation counts the restart and stop requests.
	Generation int64 `json:",omitempty"`
	// Restart and Replace are the generations below which an instance is restarted on its host, or placed afresh.
	Restart int64 `json:",omitempty"`
	Replace int64 `json:",omitempty"`
	// ReplaceOne is Replace for single instances, by index.
	ReplaceOne map[int]int64 `json:",omitempty"`
	// Moves are a rebalance's wishes, by index.
	Moves map[int]Move `json:",omitempty"`
	// Update is the generation below which an instance is replaced if it is out of shape.
	Update int64 `json:",omitempty"`
	// Canary, while above 0, keeps that to the instances of a lower index. Halted keeps it from going any further.
	Canary int  `json:",omitempty"`
	Halted bool `json:",omitempty"`
	// Slots are the indexes of an Elastic service that should run, in order.
	Slots []int `json:",omitempty"`
	// Paused counts only with Run.
	Paused bool `json:",omitempty"`
	// Emergency says why it was stopped before a disk filled. It does not run until an operator clears that.
	Emergency string `json:",omitempty"`
	// Address is where its AddressConfig ports are published. A service that has any cannot start without one.
	Address Address `json:",omitzero"`
}

// Move sends an instance of a lower generation to another host.
type Move struct {
	Generation int64
	HostID     string
}

// Wants reports whether any instance of the service should run.
func (c Control) Wants(s *Service) bool {
	return c.Run && c.Emergency == "" && s.Runtime() != "" && (s.EveryHost || c.size(s) > 0)
}

// Idle reports whether the service is a worker group that may run, and has no worker only as no job calls for one.
func (c Control) Idle(s *Service) bool {
	return c.Run && c.Emergency == "" && s.Runtime() != "" && s.IsGroup() && len(c.Slots) == 0
}

// Enabled reports whether an instance of the service should run, or may be called for at any moment.
func (c Control) Enabled(s *Service) bool { return c.Wants(s) || c.Idle(s) }

func (c Control) size(s *Service) int {
	if s.Elastic() {
		return len(c.Slots)
	}
	return s.Instances
}

// Updating is the control after a change that is to be rolled out.
func (c Control) Updating(canary int) Control {
	c.Generation++
	c.Update, c.Canary, c.Halted = c.Generation, canary, false
	return c
}

// Moving is the control after a rebalance, which names a host for some indexes.
func (c Control) Moving(hostIDs map[int]string) Control {
	c.Generation++
	moves := map[int]Move{}
	maps.Copy(moves, c.Moves)
	for index, hostID := range hostIDs {
		moves[index] = Move{Generation: c.Generation, HostID: hostID}
	}
	c.Moves = moves
	return c
}

// Updates reports whether an update has yet to reach the assignment, given the shape that its instance should have.
func (c Control) Updates(a *Assignment, shape string) bool {
	return a.Generation < c.Update && a.Shape != shape
}

// Count is how many instances of the service should run. It is 0 for one on every host, whose leader picks the indexes.
func (c Control) Count(s *Service) int {
	if !c.Wants(s) || s.EveryHost {
		return 0
	}
	return c.size(s)
}

// Indexes yields, in order, those that Count counts.
func (c Control) Indexes(s *Service) iter.Seq[int] {
	return func(yield func(int) bool) {
		for index := range c.Count(s) {
			if s.Elastic() {
				index = c.Slots[index]
			}
			if !yield(index) {
				return
			}
		}
	}
}

// Has reports whether an index is among the Indexes.
func (c Control) Has(s *Service, index int) bool {
	if s.Elastic() && c.Count(s) > 0 {
		_, found := slices.BinarySearch(c.Slots, index)
		return found
	}
	return index < c.Count(s)
}

// Started is the control after a start.
func (c Control) Started() Control {
	c.Run, c.Paused = true, false
	return c
}

// Stopped is the control after a stop.
func (c Control) Stopped() Control {
	return Control{Generation: c.Generation + 1, Replace: c.Generation + 1, Address: c.Address, Emergency: c.Emergency}
}

// Restarted is the control after a rolling restart.
func (c Control) Restarted() Control {
	c.Run, c.Paused = true, false
	c.Generation++
	c.Restart = c.Generation
	return c
}

// Replacing is the control after a request to place one instance afresh.
func (c Control) Replacing(index int) Control {
	c.Generation++
	one := map[int]int64{}
	maps.Copy(one, c.ReplaceOne)
	one[index] = c.Generation
	c.ReplaceOne = one
	return c
}

// Replaces reports whether the assignment must stop and be placed afresh.
func (c Control) Replaces(a *Assignment) bool {
	return a.Generation < max(c.Replace, c.ReplaceOne[a.Index])
}

// Restarts reports whether a rolling restart has yet to reach the assignment.
func (c Control) Restarts(a *Assignment) bool { return a.Generation < c.Restart }

// Backlog is a leader's account of what waits in its pool.
type Backlog struct {
	// Notes concern the whole pool.
	Notes []string `json:",omitempty"`
	Waits []Wait   `json:",omitempty"`
	// Queue holds the IDs of the services that lack places, in the order in which they began to, if the pool goes by that.
	Queue []string   `json:",omitempty"`
	Gangs []GangWait `json:",omitempty"`
}

// Wait is one reason, and all that waits for it.
type Wait struct {
	Reason string
	// Routine is set if the wait ends by itself when all goes well.
	Routine bool `json:",omitempty"`
	// EvictedFor is the path of the service that its subjects had to make room for, if any.
	EvictedFor string `json:",omitempty"`
	// Subjects are made by Slot, or are service IDs, which stand for a service's other vacant slots and holds.
	Subjects []string
}

// Slot names an instance of a service, whichever host has it.
func Slot(serviceID string, index int) string { return serviceID + "/" + strconv.Itoa(index) }
