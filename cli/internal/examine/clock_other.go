//go:build !linux

package examine

func unsynchronised() bool { return false }
