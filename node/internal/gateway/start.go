package gateway

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"serviced/node/internal/selfcopy"
	"serviced/node/internal/sockpath"
)

const lastWordsBytes = 300

func (h *Handle) program() (selfcopy.Copy, error) {
	if h.cfg.InProcess {
		return selfcopy.Copy{}, nil
	}
	if err := os.MkdirAll(h.cfg.Dir, 0o700); err != nil { // before the store makes it, which lets others in
		return selfcopy.Copy{}, err
	}
	return h.copies.Current()
}

// edition names the binary and the settings that the gateway should have.
func (h *Handle) edition() (string, error) {
	program, err := h.program()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(append(settingsFormat.Encode(h.cfg.Settings), program.Name...))
	return hex.EncodeToString(sum[:12]), nil
}

// start returns once a new gateway waits for its first order.
func (h *Handle) start(ctx context.Context, edition string) (*session, error) {
	if err := settingsFormat.WriteFile(h.dir.launchFile(), launch{Settings: h.cfg.Settings, Edition: edition}); err != nil {
		return nil, err
	}
	number := 1
	if numbers := h.dir.sockets(); len(numbers) > 0 {
		number += numbers[len(numbers)-1]
	}
	socket := h.dir.socket(number)
	listener, err := sockpath.With(socket, new(net.ListenConfig).Listen)
	if err != nil {
		return nil, err
	}
	control, _ := listener.(*net.UnixListener)
	control.SetUnlinkOnClose(false)

	var s *session
	if err = h.spawn(socket, control); err == nil {
		s, err = h.connect(number)
	}
	if err == nil {
		if err = s.await(ctx, answerPatience, anyStatus); err == nil {
			return s, nil
		}
		s.close()
	}
	_ = os.Remove(socket) // one that is merely slow quits on finding it gone
	if said := h.lastWords(); said != "" {
		err = fmt.Errorf("%w: %s", err, said)
	}
	return nil, err
}

// spawn hands the socket to a new gateway.
func (h *Handle) spawn(socket string, control *net.UnixListener) error {
	if h.cfg.InProcess {
		h.inside.Go(func() {
			if err := serve(context.Background(), socket, control, h.cfg.Log); err != nil {
				h.cfg.Log.Warn("the gateway failed", "error", err)
			}
		})
		return nil
	}
	defer control.Close()
	program, err := h.program()
	if err != nil {
		return err
	}
	// A gateway that runs has no more need of its files.
	if err := h.copies.Collect(func() map[string]bool { return nil }); err != nil {
		h.cfg.Log.Warn("cannot remove an old gateway's program", "error", err)
	}
	crashes, err := os.OpenFile(h.dir.crashFile(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer crashes.Close()
	inherited, err := control.File()
	if err != nil {
		return err
	}
	defer inherited.Close()

	argv := program.Command(program.Dir, "supervise", Word, socket)
	cmd := &exec.Cmd{
		Path: argv[0], Args: argv, Env: []string{}, Dir: "/", Stderr: crashes,
		ExtraFiles:  []*os.File{inherited}, // controlFD
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("%w; check that the data directory is not mounted noexec", err)
	} else if err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // only to leave no zombie: the socket tells of its end
	return nil
}

// lastWords is the first line that the newest gateway wrote in failing, if it did.
func (h *Handle) lastWords() string {
	file, err := os.Open(h.dir.crashFile())
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, lastWordsBytes))
	first, _, _ := strings.Cut(string(text), "\n")
	return first
}
