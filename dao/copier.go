package dao

import "serviced/coordinator"

// copier keeps the master's copy of the state.
type copier struct{}

func newCopier(string, coordinator.Backend) *copier { return &copier{} }

func (c *copier) following(dirs []coordinator.Dir) []coordinator.Dir { return dirs }
