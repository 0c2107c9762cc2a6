package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/rpc"
	"serviced/node/internal/driver/docker"
	"serviced/node/internal/images"
)

const (
	// maxImageCopies is how many hosts one serves at once. Each becomes a source in turn, so an image still spreads fast.
	maxImageCopies = 3
	// copyPatience is how long a copy may go without progress. An engine sends nothing until it has packed the whole image.
	copyPatience      = 15 * time.Minute
	imageCallPatience = 30 * time.Second
	shellSweepEvery   = time.Hour
)

// imageHost is a host's dealings in images with the rest of the cluster.
type imageHost struct {
	member     *membership
	engine     images.Engine
	shells     images.Shells
	scratchDir string
	turns      chan struct{}
}

func newImageHost(member *membership, cfg Config) *imageHost {
	return &imageHost{
		member: member, shells: images.Shells{ClusterID: member.ClusterID, HostID: member.HostID}, scratchDir: cfg.DataDir,
		turns: make(chan struct{}, maxImageCopies),
	}
}

// sweep removes old saved shells now and then, until ctx ends.
func (h *imageHost) sweep(ctx context.Context) {
	for again := h.member.cfg.Docker; again; again = await.Pause(ctx, shellSweepEvery) {
		_ = h.shells.Sweep(ctx) // the runner reports an engine that does not answer
	}
}

func needOf(spec *domain.InstanceSpec, id string) rpc.ImageNeed {
	need := rpc.ImageNeed{App: spec.AppID, Service: spec.ServiceID, ID: id}
	if spec.Shell != nil {
		need.Ticket = spec.Shell.Ticket
	}
	return need
}

// Claim implements docker.Peers.
func (h *imageHost) Claim(ctx context.Context, spec *domain.InstanceSpec, id string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, imageCallPatience)
	defer cancel()
	winner, err := h.member.masters.ClaimImage(ctx, rpc.ImageClaim{ImageNeed: needOf(spec, id), Name: spec.Image})
	if err != nil {
		return "", err
	}
	return winner.ID, nil
}

// Copy implements docker.Peers. It waits for a host that is busy, unless a registry has the image.
func (h *imageHost) Copy(ctx context.Context, spec *domain.InstanceSpec) error {
	need := needOf(spec, spec.ImagePin.ID)
	for {
		asking, cancel := context.WithTimeout(ctx, imageCallPatience)
		sources, err := h.member.masters.ImageSources(asking, need)
		cancel()
		if err != nil {
			return fmt.Errorf("find a host that has it: %w", err)
		}
		var failures []string
		busy := false
		for _, source := range sources.Hosts {
			if err = h.copyFrom(ctx, source, need); err == nil {
				return nil
			}
			if domain.KindOf(err) != domain.NotFound {
				failures = append(failures, fmt.Sprintf("copy from host %s: %v", source.Name, err))
			}
			busy = busy || domain.KindOf(err) == domain.Conflict
		}
		if !busy || spec.ImagePin.InRegistry() || !await.Pause(ctx, time.Second/2+rand.N(2*time.Second)) {
			return errors.New(cmp.Or(strings.Join(failures, "; "), "no other live host has it"))
		}
	}
}

func (h *imageHost) copyFrom(ctx context.Context, source rpc.ImageSource, need rpc.ImageNeed) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(copyPatience, func() { cancel(fmt.Errorf("no progress for %s", copyPatience)) })
	defer stalled.Stop()
	archive, err := rpc.CopyImage(ctx, h.member.creds, source, need)
	if err == nil {
		defer archive.Close()
		err = h.engine.Load(ctx, need.ID, watchedReader{archive, stalled})
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// watchedReader puts a timer off for as long as bytes come.
type watchedReader struct {
	io.Reader
	stalled *time.Timer
}

func (r watchedReader) Read(p []byte) (int, error) {
	defer r.stalled.Reset(copyPatience)
	return r.Reader.Read(p)
}

// OpenImage implements rpc.ImageHost.
func (h *imageHost) OpenImage(ctx context.Context, request rpc.ImageRequest) (_ io.ReadCloser, err error) {
	select {
	case h.turns <- struct{}{}:
	default:
		return nil, domain.Errorf(domain.Conflict, "it is busy sending images to %d other hosts", maxImageCopies)
	}
	turn := &servedImage{end: sync.OnceFunc(func() { <-h.turns })}
	asking, cancel := context.WithTimeout(ctx, imageCallPatience)
	defer cancel()
	if err = h.member.masters.VouchForImage(asking, request); err == nil {
		turn.ReadCloser, _, err = h.engine.Save(ctx, request.ID)
	}
	if err != nil {
		turn.end()
		return nil, err
	}
	return turn, nil
}

type servedImage struct {
	io.ReadCloser
	end func()
}

func (s *servedImage) Close() error {
	defer s.end()
	return s.ReadCloser.Close()
}

// Pull implements rpc.Engine.
func (h *imageHost) Pull(ctx context.Context, name string) (*domain.Image, error) {
	return docker.Pull(ctx, name)
}

// SavedShells implements rpc.Engine.
func (h *imageHost) SavedShells(ctx context.Context) ([]domain.SavedShell, error) {
	return h.shells.List(ctx)
}

// CommitShell implements rpc.Engine.
func (h *imageHost) CommitShell(ctx context.Context, containerID string) (string, error) {
	return h.shells.Commit(ctx, containerID, h.scratchDir)
}

// DropShell implements rpc.Engine.
func (h *imageHost) DropShell(ctx context.Context, containerID string) error {
	return h.shells.Drop(ctx, containerID)
}
