package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"serviced/internal/await"
	"serviced/internal/diskfile"
	"serviced/internal/pki"
	"serviced/node"
)

const registerPatience = 2 * rekeyPatience

// Register hands a key file to the daemon of a data directory, and if that runs, waits for its answer.
// The note says why, if the file was not used just now.
func Register(ctx context.Context, dataDir string, content []byte) (note string, err error) {
	p := &process{Options: Options{DataDir: dataDir}}
	hostID, err := node.HostOf(p.agentDir())
	if err != nil {
		return "", err
	}
	file, err := readKeyFile(content, hostID)
	switch isMaster := exists(p.masterFile()); {
	case err != nil:
		return "", err
	case isMaster && hostID == "":
		return "", fmt.Errorf("%s belongs to a master, whose own agent joins by itself; register on the host's machine, or give its --data-dir", dataDir)
	case file.Token == "", hostID != "" && p.receiptOf(content) == receipt{File: pki.SecretID(content), Final: true}:
		return fmt.Sprintf("Nothing changed: this machine is host %s already.", hostID), nil
	case isMaster:
		return fmt.Sprintf("Nothing changed: host %s is a master's own, and keeps its key.", hostID), nil
	case file.Expires.Before(time.Now()):
		return "", fmt.Errorf("it expired at %s; make another with `serviced key reset %s`", file.Expires.Format(time.RFC3339), file.HostID)
	}
	// A daemon that takes a new key lets go of its directory for a moment, so this comes before the file does.
	runs := isLocked(dataDir)
	if err := errors.Join(os.RemoveAll(p.receiptFile()), diskfile.Write(p.keyFile(), content, 0o600)); err != nil {
		return "", err
	}
	if !runs {
		return fmt.Sprintf("No daemon runs on %s. It registers once it is started there, which must be before %s.", dataDir, file.Expires.Format(time.RFC3339)), nil
	}
	return "", p.awaitReceipt(ctx, content)
}

// receiptOf is empty if the daemon has said nothing of that file.
func (p *process) receiptOf(content []byte) receipt {
	var last receipt
	if receiptFormat.ReadFile(p.receiptFile(), &last) != nil || last.File != pki.SecretID(content) {
		return receipt{}
	}
	return last
}

func (p *process) awaitReceipt(ctx context.Context, content []byte) error {
	ctx, cancel := context.WithTimeout(ctx, registerPatience)
	defer cancel()
	for {
		switch answer := p.receiptOf(content); {
		case answer.Final && answer.Trouble == "":
			return nil
		case answer.Final:
			return errors.New(answer.Trouble)
		case !await.Pause(ctx, waitingLook):
			return fmt.Errorf("the daemon has the file, and has not registered with it yet: %s", cmp.Or(answer.Trouble, "see its log"))
		}
	}
}

// isLocked reports whether a daemon has the directory.
func isLocked(dir string) bool {
	lock, err := os.Open(filepath.Join(dir, lockName))
	if err != nil {
		return false
	}
	defer lock.Close()
	return errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
