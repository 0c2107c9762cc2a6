package api

// Import records services that come from the original serviced, all or none, and starts none of them.
// What is here already is left as it is.
type Import struct {
	// Files are lists of deployed services, or with ParentID they are ZenPacks' service files.
	Files []Document
	// ParentID is the service at or below which each file's servicePath is looked for.
	ParentID string `json:",omitempty"`
	// PoolID takes every service. Without it each goes to its own pool if that exists, and otherwise to its parent's.
	PoolID string `json:",omitempty"`
	// DeploymentID takes the place of a list's own.
	DeploymentID string `json:",omitempty"`
	// Images replaces images. One of the built-in registry may also be named by its last part.
	Images map[string]string `json:",omitempty"`
	// ManualAssignIPs gives no address to the services that cannot keep their own.
	ManualAssignIPs bool `json:",omitempty"`
	DryRun          bool `json:",omitempty"`
}

// Imported is what an import does, or would do.
type Imported struct {
	Apps     []ImportedApp
	Warnings []string `json:",omitempty"`
}

// ImportedApp is what an import adds to one application.
type ImportedApp struct {
	ID      string
	Path    string
	Created bool `json:",omitempty"`
	// Added has the paths of the new services, parents first.
	Added []string
	// Volumes are all that the application's services name.
	Volumes []NamedVolume `json:",omitempty"`
}

// NamedVolume is a volume that services name, whether or not it exists yet, with the pool and image of the first of them.
type NamedVolume struct {
	Name    string
	PoolID  string
	ImageID string `json:",omitempty"`
}

// ServiceChanges changes several services of one application, in one revision that restarts nothing.
// Its Result holds the top service of each of Deploy, then those of Added, and then those of Modified that changed.
type ServiceChanges struct {
	// Modified are whole deployed services, known by their IDs. One may have another parent than before.
	Modified []Document `json:",omitempty"`
	// Added are deployed services, which get new IDs. The ParentServiceID of one may be the ID that another has here.
	Added  []Document `json:",omitempty"`
	Deploy []Graft    `json:",omitempty"`
}

// Graft deploys a service's definition, with its children, below a service.
type Graft struct {
	ParentID string
	// PoolID is by default the parent's.
	PoolID     string `json:",omitempty"`
	Definition Document
	// Overwrite lets it replace services of the same names, which keep their IDs and their other children.
	Overwrite bool `json:",omitempty"`
}

// ImageUse gives an image to those of an application's services whose own has the same last name part, whatever its registry and tag.
// It restarts nothing. Its Result holds the services that changed.
type ImageUse struct {
	Image string
	// Replace names further images, by their last part, whose services change too.
	Replace []string `json:",omitempty"`
	// ServiceID limits Replace to one service.
	ServiceID string `json:",omitempty"`
}
