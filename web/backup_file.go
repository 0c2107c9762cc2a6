package web

import (
	"context"
	"io"
	"mime"
	"net/http"
	"strings"
	"sync"
	"time"

	"filippo.io/age"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/backupdir"
)

const maxFormBytes = 16 << 10

// backupFile answers a form, since only then does a browser write the reply to disk as it comes.
func backupFile(write func(context.Context, api.Backup, io.Writer, facade.Report) error) handler {
	var stretching sync.Mutex
	return raw(body{media: mediaBytes}, func(ctx context.Context, r *request) (http.Handler, error) {
		recipient, err := formRecipient(r)
		if err != nil {
			return nil, err
		}
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			file := &attachment{w: w, recipient: recipient, stretching: &stretching}
			file.end(r.trail.failure(write(ctx, api.Backup{IncludeKey: true}, file, file.note)))
		}), nil
	}).reading(bodyOf[api.BackupForm](mediaForm))
}

// formRecipient never quotes the form, which is all secrets.
func formRecipient(r *request) (age.Recipient, error) {
	r.r.Body = http.MaxBytesReader(r.w, r.r.Body, maxFormBytes)
	if r.r.ParseForm() != nil {
		return nil, domain.Errorf(domain.Invalid, "the body must be a URL-encoded form of at most %d KiB", maxFormBytes>>10)
	}
	for name := range r.r.PostForm {
		if name != "key" && name != "passphrase" {
			return nil, domain.Errorf(domain.Invalid, "the form may have only the fields key and passphrase")
		}
	}
	switch passphrase := r.r.PostForm.Get("passphrase"); {
	case passphrase == "":
		return nil, domain.Errorf(domain.Invalid, "send a URL-encoded form with a passphrase, which encrypts the archive and the recovery key in it")
	case strings.ContainsAny(passphrase, "\r\n"):
		return nil, domain.Errorf(domain.Invalid, "the passphrase must be one line")
	default:
		return age.NewScryptRecipient(passphrase)
	}
}

// attachment begins its reply with the archive's first byte, so that a failure before that still has its status.
type attachment struct {
	w         http.ResponseWriter
	recipient age.Recipient
	// stretching lets one passphrase at a time be made into a key, which takes 256 MiB.
	stretching *sync.Mutex

	takenAt   time.Time
	begun     bool
	encrypted io.WriteCloser
}

func (a *attachment) note(event api.BackupEvent) {
	if event.Archive != nil {
		a.takenAt = event.Archive.TakenAt
	}
}

func (a *attachment) Write(p []byte) (int, error) {
	if !a.begun {
		if err := a.begin(); err != nil {
			return 0, err
		}
	}
	return a.encrypted.Write(p)
}

func (a *attachment) begin() (err error) {
	name := backupdir.Name(a.takenAt, true)
	a.w.Header().Set("Content-Type", mediaBytes)
	a.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	a.stretching.Lock()
	defer a.stretching.Unlock()
	a.encrypted, err = age.Encrypt(hurried{a.w, stallPatience}, a.recipient)
	a.begun = err == nil
	return err
}

// end breaks the connection after a failure midway, so that no client takes a part of the archive for the whole.
func (a *attachment) end(err error) {
	switch {
	case !a.begun:
		a.w.Header().Del("Content-Disposition")
		writeError(a.w, statusOf(err), err)
	case err != nil || a.encrypted.Close() != nil:
		panic(http.ErrAbortHandler)
	}
}
