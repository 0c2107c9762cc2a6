package rpc

import (
	"context"
	"io"
	"net/http"

	"serviced/domain"
	"serviced/internal/pki"
)

const (
	pathImageClaim   = "/v1/images/claim"
	pathImageSources = "/v1/images/sources"
	pathImageVouch   = "/v1/images/vouch"

	pathImageCopy   = "/v1/engine/copy"
	pathImagePull   = "/v1/engine/pull"
	pathShellList   = "/v1/engine/shells"
	pathShellCommit = "/v1/engine/commit"
	pathShellDrop   = "/v1/engine/drop"
)

// ImageNeed is a host's reason to want an image: an assignment of that service, or the ticket of a shell.
type ImageNeed struct {
	App, Service string
	ID           string
	Ticket       []byte `json:",omitempty"`
}

// ImageClaim says which image a host found under a name that was not pinned.
type ImageClaim struct {
	ImageNeed
	Name string
}

// ImageRequest is a host's request for an image, as the host that was asked passes it on.
type ImageRequest struct {
	HostID string
	ImageNeed
}

// ImageSource is a host that should have an image.
type ImageSource struct{ HostID, Name, Address string }

// ImageSources are to be tried in order.
type ImageSources struct{ Hosts []ImageSource }

// imageBroker is a Master that tells hosts which images to run, and where to get them.
type imageBroker interface {
	// ClaimImage answers with the image that the host is to run.
	ClaimImage(ctx context.Context, hostID string, claim ImageClaim) (*domain.ImagePin, error)
	ImageSources(ctx context.Context, hostID string, need ImageNeed) (*ImageSources, error)
	// VouchForImage fails unless the host in the request may have the image.
	VouchForImage(ctx context.Context, request ImageRequest) error
}

// ClaimImage offers an image as the one that a name stands for, and returns the one that won.
func (m *Masters) ClaimImage(ctx context.Context, claim ImageClaim) (*domain.ImagePin, error) {
	return call[domain.ImagePin](ctx, m, pathImageClaim, claim)
}

// ImageSources asks where the calling host can copy an image from.
func (m *Masters) ImageSources(ctx context.Context, need ImageNeed) (*ImageSources, error) {
	return call[ImageSources](ctx, m, pathImageSources, need)
}

// VouchForImage asks whether another host may have an image.
func (m *Masters) VouchForImage(ctx context.Context, request ImageRequest) error {
	_, err := call[struct{}](ctx, m, pathImageVouch, request)
	return err
}

// CopyImage opens an image's archive on another host. The error is domain.Conflict if that is busy.
func CopyImage(ctx context.Context, creds *pki.Credentials, source ImageSource, need ImageNeed) (io.ReadCloser, error) {
	return post(ctx, patientTransport(creds, source.HostID), source.Address, pathImageCopy, need)
}

// Engine is what a host does with images for masters.
type Engine interface {
	// Pull pulls an image whether or not the host has it.
	Pull(ctx context.Context, name string) (*domain.Image, error)
	SavedShells(ctx context.Context) ([]domain.SavedShell, error)
	// CommitShell returns the ID of the new image.
	CommitShell(ctx context.Context, containerID string) (string, error)
	DropShell(ctx context.Context, containerID string) error
}

// Engine is a client for one host's images.
func (a *Agents) Engine(hostID, address string) Engine {
	return remoteEngine{transport: patientTransport(a.creds, hostID), address: address}
}

type remoteEngine struct {
	transport *http.Transport
	address   string
}

func (e remoteEngine) Pull(ctx context.Context, name string) (*domain.Image, error) {
	image, err := askOne[domain.Image](ctx, e.transport, e.address, pathImagePull, name)
	return &image, err
}

func (e remoteEngine) SavedShells(ctx context.Context) ([]domain.SavedShell, error) {
	return askOne[[]domain.SavedShell](ctx, e.transport, e.address, pathShellList, "")
}

func (e remoteEngine) CommitShell(ctx context.Context, containerID string) (string, error) {
	return askOne[string](ctx, e.transport, e.address, pathShellCommit, containerID)
}

func (e remoteEngine) DropShell(ctx context.Context, containerID string) error {
	_, err := askOne[struct{}](ctx, e.transport, e.address, pathShellDrop, containerID)
	return err
}
