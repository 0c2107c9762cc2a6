package plan

import (
	"iter"
	"slices"
)

// The indexes that are wanted of a service are 0 to Count-1, unless it is Elastic. Then they are its Control.Slots.

// nth is the index of the wanted slot that has n before it.
func (s *Service) nth(n int) int {
	if s.Elastic {
		return s.Control.Slots[n]
	}
	return n
}

// wanted yields the indexes that should run, in order. A service on every host has its homes instead.
func (s *Service) wanted() iter.Seq[int] {
	return func(yield func(int) bool) {
		for n := range s.Count {
			if !yield(s.nth(n)) {
				return
			}
		}
	}
}

// has reports whether an index is wanted.
func (s *Service) has(index int) bool {
	if s.Elastic && s.Count > 0 {
		_, found := slices.BinarySearch(s.Control.Slots, index)
		return found
	}
	return index < s.Count
}

// possible yields the indexes that it has whenever it runs, or may have. Of a job's, which are many, only the open ones count.
func (s *Service) possible() iter.Seq[int] {
	if s.Job {
		return slices.Values(s.Control.Slots)
	}
	return upTo(s.Instances)
}

// roomFor yields the indexes that a host must have room for. A worker group needs what it has now, and at least one.
func (s *Service) roomFor() iter.Seq[int] {
	switch {
	case !s.Elastic:
		return upTo(s.Instances)
	case s.Job || len(s.Control.Slots) > 0:
		return slices.Values(s.Control.Slots)
	default:
		return upTo(1)
	}
}

// idle reports whether it has no instance only because none is called for now.
func (s *Service) idle() bool {
	return s.Elastic && s.Count == 0 && s.Control.Run && s.Control.Emergency == ""
}

// completedOfWave counts the tasks of a gang's present wave that are wanted no longer, while others are.
func (s *Service) completedOfWave() int {
	if !s.Once || s.BatchSize == 0 {
		return 0
	}
	first := s.nth(0) / s.BatchSize * s.BatchSize
	return min(s.BatchSize, s.Instances-first) - s.Count
}

func upTo(end int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for index := range end {
			if !yield(index) {
				return
			}
		}
	}
}
