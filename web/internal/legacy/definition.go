package legacy

import (
	"encoding/json"

	"serviced/domain"
	"serviced/domain/api"
)

// Our types leave out what is empty, but scripts look up any key that the original wrote. So each type
// here embeds ours, which keeps our own keys in a service that is sent back, and shadows the original's.

// Service is a whole deployed service.
type Service struct {
	domain.Service
	settings
	CurrentState      string
	EmergencyShutdown bool
	OriginalConfigs   map[string]File
	DisableImage      bool
}

// Template is a whole template.
type Template struct {
	ID, Name, Version, Description string
	Services                       []definition
	ConfigFiles                    map[string]File
}

type definition struct {
	domain.Definition
	settings
	Command    string
	LogFilters map[string]string
	Services   []definition
}

type settings struct {
	Title, Version, Description       string
	ImageID, RunAs, Hostname, PIDFile string
	Tags, Environment, ChangeOptions  []string
	Context                           map[string]any
	ConfigFiles                       map[string]File

	Launch                                           domain.Launch
	HostPolicy                                       string
	RAMCommitment                                    domain.Size
	CPUCommitment                                    float64
	MemoryLimit                                      domain.Bytes
	CPUShares                                        int64
	OomScoreAdj                                      int
	OomKillDisable, Privileged, DisableShell         bool
	StartLevel, EmergencyShutdownLevel, RAMThreshold uint

	Endpoints         []endpoint
	Volumes           []volume
	HealthChecks      map[string]healthCheck
	Prereqs           []domain.Prereq
	Commands          map[string]command
	Actions           map[string]string
	Runs              map[string]string // always null, but read in place of empty Commands
	LogConfigs        []logConfig
	Snapshot          struct{ Pause, Resume string }
	MonitoringProfile json.RawMessage
}

// File is a domain.ConfigFile.
type File struct{ Filename, Owner, Permissions, Content string }

type command struct {
	Command, Description string
	CommitOnSuccess      bool
}

type logConfig struct {
	Path, Type string
	Filters    []string
	LogTags    []domain.LogTag
	IsAudit    bool
}

type volume struct {
	domain.Volume
	Owner, Permission, InitContainerPath, Type string
	ExcludeFromBackups                         bool
}

type healthCheck struct {
	domain.HealthCheck
	Script                    string
	Interval, Timeout         float64
	Tolerance, KillCountLimit int
	KillExitCodes             []int
}

type endpoint struct {
	domain.Endpoint
	Protocol, PortTemplate, Application, ApplicationTemplate, VirtualAddress string

	PortNumber        uint16
	AddressConfig     domain.AddressConfig
	VHostList         []domain.VHost
	VHosts            []string // always null, but read in place of an empty VHostList
	PortList          []domain.PublicPort
	AddressAssignment *assignment `json:",omitempty"` // a definition has none
}

type assignment struct {
	AssignmentType, HostID, PoolID, IPAddr, ServiceID, EndpointName string
	Port                                                            uint16
}

// NewService converts a service.
func NewService(s api.WholeService) Service {
	converted := Service{Service: s.Service, settings: spell(&s.Settings), CurrentState: serviceState(s.CurrentState), EmergencyShutdown: InEmergency(s)}
	converted.OriginalConfigs = converted.ConfigFiles
	for i, e := range s.Endpoints {
		assigned := &assignment{}
		if s.Address.IP != "" && e.AddressConfig.Port != 0 {
			assigned = &assignment{
				AssignmentType: addressType(s.Address), HostID: s.Address.HostID, PoolID: s.PoolID, IPAddr: s.Address.IP,
				ServiceID: s.ID, EndpointName: e.Name, Port: e.AddressConfig.Port,
			}
		}
		converted.Endpoints[i].AddressAssignment = assigned
	}
	return converted
}

func addressType(address domain.Address) string {
	if address.HostID == "" {
		return api.IPVirtual
	}
	return api.IPStatic
}

// NewTemplate converts a template.
func NewTemplate(t *domain.Template) Template {
	return Template{
		ID: t.ID, Name: t.Name, Version: t.Version, Description: t.Description,
		Services: Map(t.Services, newDefinition), ConfigFiles: spellFiles(t.ConfigFiles),
	}
}

func newDefinition(d domain.Definition) definition {
	return definition{Definition: d, settings: spell(&d.Settings), Command: d.Command, LogFilters: d.LogFilters, Services: Map(d.Services, newDefinition)}
}

func spell(s *domain.Settings) settings {
	return settings{
		Title: s.Title, Version: s.Version, Description: s.Description, ImageID: s.ImageID, RunAs: s.RunAs, Hostname: s.Hostname, PIDFile: s.PIDFile,
		Tags: s.Tags, Environment: s.Environment, ChangeOptions: s.ChangeOptions, Context: s.Context, ConfigFiles: spellFiles(s.ConfigFiles),
		Launch: s.Launch, HostPolicy: s.HostPolicy, RAMCommitment: s.RAMCommitment, CPUCommitment: s.CPUCommitment,
		MemoryLimit: s.MemoryLimit, CPUShares: s.CPUShares, OomScoreAdj: s.OomScoreAdj,
		OomKillDisable: s.OomKillDisable, Privileged: s.Privileged, DisableShell: s.DisableShell,
		StartLevel: s.StartLevel, EmergencyShutdownLevel: s.EmergencyShutdownLevel, RAMThreshold: s.RAMThreshold,
		Endpoints: Map(s.Endpoints, spellEndpoint), Volumes: Map(s.Volumes, spellVolume), HealthChecks: mapValues(s.HealthChecks, spellCheck),
		Prereqs: s.Prereqs, Actions: s.Actions, Snapshot: struct{ Pause, Resume string }(s.Snapshot), MonitoringProfile: Profile(s),
		Commands:   mapValues(s.Commands, func(c domain.Command) command { return command(c) }),
		LogConfigs: Map(s.LogConfigs, func(l domain.LogConfig) logConfig { return logConfig(l) }),
	}
}

// Profile is a MonitoringProfile, which is always an object.
func Profile(s *domain.Settings) json.RawMessage {
	if len(s.MonitoringProfile) == 0 {
		return json.RawMessage("{}")
	}
	return s.MonitoringProfile
}

func spellFiles(files map[string]domain.ConfigFile) map[string]File {
	return mapValues(files, func(f domain.ConfigFile) File { return File(f) })
}

func spellEndpoint(e domain.Endpoint) endpoint {
	return endpoint{
		Endpoint: e, Protocol: e.Protocol, PortTemplate: e.PortTemplate, Application: e.Application, ApplicationTemplate: e.ApplicationTemplate,
		VirtualAddress: e.VirtualAddress, PortNumber: e.PortNumber, AddressConfig: e.AddressConfig, VHostList: e.VHostList, PortList: e.PortList,
	}
}

func spellVolume(v domain.Volume) volume {
	return volume{Volume: v, Owner: v.Owner, Permission: v.Permission, InitContainerPath: v.InitContainerPath, Type: v.Type, ExcludeFromBackups: v.ExcludeFromBackups}
}

func spellCheck(c domain.HealthCheck) healthCheck {
	return healthCheck{
		HealthCheck: c, Script: c.Script, Interval: c.Interval, Timeout: c.Timeout,
		Tolerance: c.Tolerance, KillCountLimit: c.KillCountLimit, KillExitCodes: c.KillExitCodes,
	}
}
