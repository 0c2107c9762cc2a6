//go:build !linux

package dao

import bolt "go.etcd.io/bbolt"

func shedPages(*bolt.DB) {}
