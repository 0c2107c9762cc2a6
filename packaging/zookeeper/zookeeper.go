// Package zookeeper holds the ZooKeeper configuration that serviced recommends.
package zookeeper

import _ "embed"

//go:embed zoo.cfg
var config string

//go:embed jvm.options
var javaOptions string

//go:embed tls.cfg
var tlsConfig string

// TLSConfig returns the text of tls.cfg, which is added to zoo.cfg.
func TLSConfig() string { return tlsConfig }

// Config returns the text of zoo.cfg.
func Config() string { return config }

// JavaOptions returns the text of jvm.options, which is one of Java's argument files.
func JavaOptions() string { return javaOptions }
