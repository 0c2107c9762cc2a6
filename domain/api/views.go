package api

import "serviced/domain"

// Condition sums up an instance in one word.
type Condition string

// The conditions.
const (
	ConditionHealthy  Condition = "healthy"
	ConditionChanging Condition = "changing" // on its way up or down, or paused
	ConditionFailing  Condition = "failing"  // unhealthy, crashing, unable to start, or on a silent host
	ConditionWaiting  Condition = "waiting"  // no host has it
)

// Tally counts instances by their Condition.
type Tally struct {
	Healthy  int `json:",omitempty"`
	Changing int `json:",omitempty"`
	Failing  int `json:",omitempty"`
	Waiting  int `json:",omitempty"`
}

// Overview is the cluster at a glance. It lists no host and no instance, so its size does not follow the cluster's.
type Overview struct {
	Masters   []Master
	Pools     []Pool
	Hosts     map[HostState]int
	Apps      int
	Instances Tally
	Problems  []Problem
}

// Placements says which instances each host has, in few bytes.
type Placements struct {
	Services []PlacedService
	Hosts    []PlacedHost
}

// PlacedService is a service that some host has an instance of.
type PlacedService struct {
	ID      string
	AppID   string
	Path    string
	Request domain.Resources
}

// PlacedHost is a host with its instances.
type PlacedHost struct {
	ID        string
	Name      string
	PoolID    string
	State     HostState
	Cordoned  bool     `json:",omitempty"`
	Problems  []string `json:",omitempty"`
	Capacity  domain.Resources
	Instances []PlacedInstance
}

// PlacedInstance is an instance on a host.
type PlacedInstance struct {
	// Service is an index into Placements.Services.
	Service   int
	Index     int
	Condition Condition
}

// HostInstance is an instance with its service.
type HostInstance struct {
	ServiceID string
	Path      string
	Request   domain.Resources
	Instance
}

// Waiting is a service with instances that wait for one reason.
type Waiting struct {
	ServiceID string
	Path      string
	PoolID    string
	Count     int
	Reason    string
	// Stuck is set if the wait does not end by itself.
	Stuck bool `json:",omitempty"`
}

// Changes is an event of the stream that tells a client what to read again.
type Changes struct {
	Topics []Topic
	// Stale says why the master has only the last known state.
	Stale string `json:",omitempty"`
}

// Topic is a part of what can be read.
type Topic string

// The topics.
const (
	TopicCluster Topic = "cluster" // pools, masters and certificates
	TopicHosts   Topic = "hosts"   // hosts, and the instances on them
	TopicApps    Topic = "apps"    // templates, secrets, applications, and what waits
	TopicData    Topic = "data"    // snapshots, operations, volumes and stores
	TopicJobs    Topic = "jobs"    // jobs, their measurements and schedules
	TopicAccess  Topic = "access"  // users and tokens
)

// Source is a template or a Compose file, to be read without any other file.
type Source struct {
	File Document
	// Project names the application of a Compose file, in place of the name that the file gives. With neither it is "app".
	Project string `json:",omitempty"`
	// Variables stand in for the environment of a Compose file.
	Variables map[string]string `json:",omitempty"`
}

// Compiled is a template that can be added, deployed or applied.
type Compiled struct {
	Name     string
	Template Document
	// Compose is set if it was made from a Compose file.
	Compose  bool     `json:",omitempty"`
	Warnings []string `json:",omitempty"`
}
