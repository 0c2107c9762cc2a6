package domain

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Mount is a Volume, evaluated for one instance. Those of an application that have one Name are one directory.
type Mount struct {
	// Name is the ResourcePath, cleaned. It is empty for a volume that goes with its container.
	Name          string `json:",omitempty"`
	ContainerPath string
	Owner         string `json:",omitempty"`
	Permission    string `json:",omitempty"`
	// InitPath is the directory of the image that a new volume is filled from, if it is not ContainerPath.
	InitPath string `json:",omitempty"`
	ReadOnly bool   `json:",omitempty"`
}

// VolumeNames is a list of names, one a line, so that what holds it can be compared.
type VolumeNames string

// JoinVolumes is the list of some names.
func JoinVolumes(names []string) VolumeNames { return VolumeNames(strings.Join(names, "\n")) }

// List is the names.
func (v VolumeNames) List() []string {
	if v == "" {
		return nil
	}
	return strings.Split(string(v), "\n")
}

// Copy is one directory that holds, held or will hold a volume's data. It never moves, and its Generation is never used again:
// a rollback or a move fills another, and then makes that the live one in a single write.
type Copy struct {
	Name       string
	Generation int64 `json:",omitempty"`
	PoolID     string
	// HostID is the host whose disk has it. It is empty on a pool's shared mount.
	HostID string      `json:",omitempty"`
	Shared SharedMount `json:",omitzero"`
}

// SharedMount is a directory that all of a pool's hosts have mounted.
type SharedMount struct {
	Path string
	// Mark is what a file there says, by which a host knows that it is mounted.
	Mark string
}

// LiveVolume is the copy of a volume that instances use.
type LiveVolume struct {
	Copy
	// Filled is set once its directory is known to exist. From then on a host that lacks it says so, and does not start afresh.
	Filled bool `json:",omitempty"`
	// Locked says why no instance may use it for now.
	Locked    string `json:",omitempty"`
	CreatedAt time.Time
}

// SpareCopy is a copy that no instance uses.
type SpareCopy struct {
	Copy
	// Doomed orders it deleted. Nothing else ever deletes data: least of all that no record names it.
	Doomed bool `json:",omitempty"`
	// Why says how it came to be spare.
	Why string `json:",omitempty"`
	// SavedAs is the snapshot that should hold all of it. It is doomed once that has been read back whole.
	SavedAs string `json:",omitempty"`
}

// Data is the record of what an application keeps on disks. It outlives the application.
type Data struct {
	// Volumes are keyed by name. One is entered when an instance that uses it is first told to run.
	Volumes map[string]LiveVolume `json:",omitempty"`
	Spares  []SpareCopy           `json:",omitempty"`
	// Generation is that of a volume that is entered now. It is above that of every spare or deleted copy.
	Generation int64 `json:",omitempty"`
	// Floor is above the generations that may have been given in changes which the coordinator lost.
	Floor int64 `json:",omitempty"`
	// Halted says why all of the application's instances must be stopped, whatever their controls say.
	Halted string `json:",omitempty"`
	// Pulled has the ID of each image that no host had at deploy, as the first host to pull it found it.
	Pulled map[string]string `json:",omitempty"`
	// TakenOver is when the application last inherited from a removed one. Its older snapshots age from then.
	TakenOver time.Time `json:",omitzero"`
}

// Clone is a copy that may be changed.
func (d Data) Clone() Data {
	volumes, pulled := map[string]LiveVolume{}, map[string]string{}
	maps.Copy(volumes, d.Volumes)
	maps.Copy(pulled, d.Pulled)
	d.Volumes, d.Pulled, d.Spares = volumes, pulled, slices.Clone(d.Spares)
	return d
}

// Reserve returns a generation for new copies that no other has or will have.
func (d *Data) Reserve() int64 {
	d.Generation = max(d.Generation, d.Floor) + 2
	return d.Generation - 1
}

// Retire makes a volume's live copy, if it has one, a spare.
func (d *Data) Retire(name, why string, doomed bool) {
	if live, ok := d.Volumes[name]; ok {
		delete(d.Volumes, name)
		d.Spares = append(d.Spares, SpareCopy{Copy: live.Copy, Doomed: doomed, Why: why})
		d.Generation = max(d.Generation, d.Floor) + 1
	}
}

// Live is a volume as an instance on that host of that pool would find it, whether or not it has been entered.
func (d *Data) Live(name string, pool *Pool, hostID string) LiveVolume {
	if live, ok := d.Volumes[name]; ok {
		return live
	}
	fresh := Copy{Name: name, Generation: d.Generation, PoolID: pool.ID, Shared: pool.Shared}
	if pool.Shared.Path == "" {
		fresh.HostID = hostID
	}
	return LiveVolume{Copy: fresh}
}

// Stamp changes whenever an instance with those volumes would be given other directories. It is empty for none.
func (d *Data) Stamp(names []string, pool *Pool) string {
	if len(names) == 0 {
		return ""
	}
	sum := sha256.New()
	for _, name := range names {
		live := d.Live(name, pool, "")
		fmt.Fprintf(sum, "%q %d %q\n", name, live.Generation, live.Shared.Mark)
	}
	return hex.EncodeToString(sum.Sum(nil)[:6])
}

// Stock is what a host has on its disks. Only its agent changes it, and far less often than its Report.
type Stock struct {
	// Images are its engine's, the most lately tagged first, as far as they fit.
	Images []Image `json:",omitempty"`
	// Disks has one entry for its own volume directory, and one for each shared mount that it uses.
	Disks []Disk `json:",omitempty"`
	// Copies are the directories that it has, on its own disk and of those that it uses on a shared one.
	Copies []StockedCopy `json:",omitempty"`
}

// Image is one of an engine's images.
type Image struct {
	// ID and EngineID are as in an ImagePin.
	ID       string
	EngineID string   `json:",omitempty"`
	Tags     []string `json:",omitempty"`
	// Digests are the names under which registries may have it.
	Digests  []string  `json:",omitempty"`
	TaggedAt time.Time `json:",omitzero"`
}

// Disk is a file system that holds volumes.
type Disk struct {
	Path       string
	Shared     bool `json:",omitempty"`
	Size, Free Bytes
	Reflinks   bool `json:",omitempty"`
	// Filling says that it is nearly full, or soon will be, with the figures. What writes to it is then stopped.
	Filling string `json:",omitempty"`
	// Problem says why it cannot be used.
	Problem string `json:",omitempty"`
}

// StockedCopy is a copy that exists. Its Size is measured now and then.
type StockedCopy struct {
	App, Name  string
	Generation int64 `json:",omitempty"`
	Shared     bool  `json:",omitempty"`
	Size       Bytes `json:",omitempty"`
}
