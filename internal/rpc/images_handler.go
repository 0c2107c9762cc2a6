package rpc

import (
	"context"
	"io"
	"net/http"
	"time"

	"serviced/domain"
)

// imageWritePatience frees the turn of a host that has stopped reading.
const imageWritePatience = 5 * time.Minute

func handleImageBroker(mux *http.ServeMux, master Master) {
	broker, able := master.(imageBroker)
	if !able {
		return
	}
	mux.Handle("POST "+pathImageClaim, answerHost(broker.ClaimImage))
	mux.Handle("POST "+pathImageSources, answerHost(broker.ImageSources))
	mux.Handle("POST "+pathImageVouch, answerHost(func(ctx context.Context, _ string, request ImageRequest) (*struct{}, error) {
		return &struct{}{}, broker.VouchForImage(ctx, request)
	}))
}

// ImageHost is what a host does with images, for masters and for other hosts.
type ImageHost interface {
	Engine
	// OpenImage checks that the host in the request, which has proved who it is, may have the image.
	OpenImage(ctx context.Context, request ImageRequest) (io.ReadCloser, error)
}

// AddImages adds to the calls of a host that has been added.
func (s *Server) AddImages(hostID string, host ImageHost) {
	mux := http.NewServeMux()
	mux.Handle("POST "+pathImageCopy, copyHandler(host))
	mux.Handle("POST "+pathImagePull, answerMaster(host.Pull))
	mux.Handle("POST "+pathShellCommit, answerMaster(host.CommitShell))
	mux.Handle("POST "+pathShellList, answerMaster(func(ctx context.Context, _ string) ([]domain.SavedShell, error) {
		return host.SavedShells(ctx)
	}))
	mux.Handle("POST "+pathShellDrop, answerMaster(func(ctx context.Context, id string) (struct{}, error) {
		return struct{}{}, host.DropShell(ctx, id)
	}))

	s.mu.Lock()
	defer s.mu.Unlock()
	agent := s.roles[HostName(hostID)]
	mux.Handle("/", agent.handler)
	agent.handler = mux
	s.roles[HostName(hostID)] = agent
}

func copyHandler(host ImageHost) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request ImageRequest
		var archive io.ReadCloser
		var err error
		if request.HostID, err = provenHost(r); err == nil {
			request.ImageNeed, err = readRequest[ImageNeed](w, r)
		}
		if err == nil {
			archive, err = host.OpenImage(r.Context(), request)
		}
		if err != nil {
			writeError(w, err)
			return
		}
		defer archive.Close()
		if _, err := io.Copy(impatientWriter{w}, archive); err != nil {
			panic(http.ErrAbortHandler) // so that the part that was sent does not pass for the whole
		}
	}
}

type impatientWriter struct{ w http.ResponseWriter }

func (i impatientWriter) Write(p []byte) (int, error) {
	if err := http.NewResponseController(i.w).SetWriteDeadline(time.Now().Add(imageWritePatience)); err != nil {
		return 0, err
	}
	return i.w.Write(p)
}
