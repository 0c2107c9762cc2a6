// Package zookeeper holds the ZooKeeper configuration that serviced recommends.
package zookeeper

import _ "embed"

//go:embed zoo.cfg
var config string

// Config returns the text of zoo.cfg.
func Config() string { return config }
