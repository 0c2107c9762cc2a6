// Package archive writes and reads backups. "Backups" in docs/storage-format.md describes them.
// It touches no disk, so no name in an archive can lead anywhere.
package archive

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"serviced/domain"
	"serviced/internal/format"
	"serviced/internal/pki"
)

const version format.Version = 1

// The members that are not data.
const (
	indexName   = "index.json"
	keyName     = "recovery.key"
	recordsName = "cluster.sealed"
	trailerName = "CHECKSUM"
)

const (
	maxIndexBytes   = 32 << 20
	maxIndexValues  = 1_000_000
	maxRecordsBytes = 256 << 20
	// maxHoleBytes bounds the zeros that are read for sparse files in a foreign form, of which a few bytes can claim exabytes.
	maxHoleBytes    = 1 << 30
	maxSmallBytes   = 1 << 10
	maxSegmentBytes = 200
	bufferBytes     = 256 << 10
)

// Index says what an archive holds. Anyone can read it.
type Index struct {
	// ID tells one backup from another, and KeyID one recovery key.
	ID, KeyID string
	Cluster   string
	TakenAt   time.Time
	// Images come first in the archive, and then each application's volumes, all in this order.
	Images []Image `json:",omitempty"`
	Apps   []App   `json:",omitempty"`
}

// Image is what `docker save` gave.
type Image struct {
	ID, Path string
	Size     domain.Bytes
}

// App is an application at one moment.
type App struct {
	ID, Deployment, Name string
	TakenAt              time.Time
	Volumes              []Volume `json:",omitempty"`
	// Excluded names the volumes that were left out.
	Excluded []string `json:",omitempty"`
	Images   []string `json:",omitempty"`
}

// Label names it for people.
func (a *App) Label() string { return a.Deployment + "/" + a.Name }

// Volume is a directory of the archive. Its Size counts any paths that were left out.
type Volume struct {
	Name, PoolID, Path string
	Size               domain.Bytes
}

// Size is that of the volumes and images.
func (x *Index) Size() (size domain.Bytes) {
	for _, image := range x.Images {
		size += image.Size
	}
	for _, app := range x.Apps {
		for _, volume := range app.Volumes {
			size += volume.Size
		}
	}
	return size
}

// Records are all that only the recovery key opens.
type Records struct {
	Pools        []domain.Pool
	Templates    []*domain.Template
	Secrets      map[string][]byte
	Certificates []*domain.Certificate
	Stores       []Store
	// Tokens has the hashes of admin tokens, by cluster.
	Tokens    map[string]string
	Users     []User  `json:",omitempty"`
	APITokens []Token `json:",omitempty"`
	// Apps is keyed by ID.
	Apps      map[string]Definition
	Schedules []Schedule `json:",omitempty"`
}

// Schedule is a schedule, with what it gives each of its jobs.
type Schedule struct {
	domain.Schedule
	Service *domain.Service `json:",omitempty"`
	Params  json.RawMessage `json:",omitempty"`
}

// User is a person who may sign in.
type User struct {
	Name string
	domain.Rights
	Password  pki.PasswordHash
	CreatedAt time.Time
}

// Token is an API token, with the hash of its secret.
type Token struct {
	Hash, Name string
	User       string `json:",omitempty"`
	domain.Rights
	CreatedAt time.Time
	Expires   time.Time `json:",omitzero"`
}

// Store is a snapshot store's settings.
type Store struct {
	domain.SnapshotStore
	AccessKey, SecretKey string `json:",omitempty"`
}

// Definition is an application's services, the root first, and what was asked of them.
type Definition struct {
	Services []domain.Service
	Controls map[string]domain.Control
}

// sealedRecords vouch for the index, which is acted on long before the trailer is read.
type sealedRecords struct {
	IndexSum string
	Records
}

func sumOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func keyID(key pki.Key) string { return key.Name([]byte("key")) }

// trailerOf fills one block of tar, so that no padding is left that nothing checks.
func trailerOf(sum []byte, key pki.Key) string {
	return fmt.Sprintf("%x\n%-446s\n", sum, key.Name(sum))
}

// layOut gives everything a readable path of its own, also where letter case does not count.
func (x *Index) layOut() {
	taken := map[string]bool{}
	free := func(dir, name string) string {
		first := dir + "/" + segment(name)
		chosen := first
		for n := 2; taken[strings.ToLower(chosen)]; n++ {
			chosen = fmt.Sprintf("%s~%d", first, n)
		}
		taken[strings.ToLower(chosen)] = true
		return chosen
	}
	for i := range x.Images {
		x.Images[i].Path = free("images", strings.Replace(x.Images[i].ID, ":", "-", 1)) + ".tar"
	}
	for _, app := range x.Apps {
		dir := free("apps/"+segment(app.Deployment), app.Name)
		for i := range app.Volumes {
			app.Volumes[i].Path = free(dir, app.Volumes[i].Name)
		}
	}
}

func segment(name string) string {
	if strings.Trim(name, ".") == "" {
		return "_"
	}
	return strings.Map(func(r rune) rune {
		if r == '/' || !unicode.IsPrint(r) {
			return '_'
		}
		return r
	}, strings.ToValidUTF8(name[:min(len(name), maxSegmentBytes)], "_"))
}

var (
	idPattern    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,99}$`)
	imagePattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
)

// check refuses names that could not have been a cluster's, since hosts make directories of them.
func (x *Index) check(records *Records) error {
	images, services := map[string]bool{}, map[string]bool{}
	for _, image := range x.Images {
		if !imagePattern.MatchString(image.ID) || images[image.ID] {
			return fmt.Errorf("%q is not the ID of an image, or comes twice", image.ID)
		}
		images[image.ID] = true
	}
	for _, app := range x.Apps {
		defined := records.Apps[app.ID].Services
		if len(defined) == 0 || defined[0].ID != app.ID || defined[0].ParentServiceID != "" || defined[0].DeploymentID != app.Deployment || defined[0].Name != app.Name {
			return fmt.Errorf("it lacks the services of application %q", app.Label())
		}
		for i := range defined {
			if id := defined[i].ID; !idPattern.MatchString(id) || services[id] {
				return fmt.Errorf("%q is not the ID of a service, or comes twice", id)
			}
			services[defined[i].ID] = true
		}
		if slices.ContainsFunc(app.Images, func(id string) bool { return !images[id] }) {
			return fmt.Errorf("it lacks an image of application %q", app.Label())
		}
		volumes := map[string]bool{}
		for _, v := range app.Volumes {
			clean := v.Name == "." || v.Name != "" && path.Clean("/" + v.Name)[1:] == v.Name
			if !clean || strings.ContainsAny(v.Name, "\x00\n") || volumes[v.Name] {
				return fmt.Errorf("%q is not the name of a volume, or comes twice", v.Name)
			}
			volumes[v.Name] = true
		}
	}
	return nil
}
