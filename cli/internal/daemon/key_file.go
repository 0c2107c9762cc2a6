package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/format"
	"serviced/internal/pki"
	"serviced/node"
)

// A key file reaches the daemon through its data directory, and the daemon answers with a receipt there.
// So `host register` needs no port or credential, and may come before the daemon is started.
const (
	keyFileName                  = "delegate.key"
	receiptName                  = "registration.json"
	receiptFormat format.Version = 1

	// An agent that has joined looks for a key file less often than one that waits for it.
	waitingLook, joinedLook = 100 * time.Millisecond, 2 * time.Second
	registerRetry           = time.Second
	// rekeyPatience is well under the minute for which the cluster waits for an agent to come back.
	rekeyPatience = 15 * time.Second
)

// errKeyFileCame has a running agent start afresh, to take a new key.
var errKeyFileCame = errors.New("a key file has come")

// receipt says what has become of the last key file.
type receipt struct {
	// File is the hash of its content.
	File string
	// Final is set once the daemon has stopped trying. If there is no Trouble, it succeeded.
	Final   bool
	Trouble string `json:",omitempty"`
}

func (p *process) keyFile() string     { return filepath.Join(p.DataDir, keyFileName) }
func (p *process) receiptFile() string { return filepath.Join(p.DataDir, receiptName) }

func (p *process) hasKeyFile() bool { return exists(p.keyFile()) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// awaitKeyFile reports false if ctx ended first.
func (p *process) awaitKeyFile(ctx context.Context, look time.Duration) bool {
	for !p.hasKeyFile() {
		if !await.Pause(ctx, look) {
			return false
		}
	}
	return ctx.Err() == nil
}

// awaitRegistration returns once the machine is a host.
func (p *process) awaitRegistration(ctx context.Context, cfg node.Config) error {
	for !node.HasJoined(cfg.DataDir) {
		p.Log.Info("this host has not joined a cluster, and waits for a key file: run `serviced host add` on a master, " +
			"and then here `serviced host register FILE --data-dir " + p.DataDir + "`")
		if !p.awaitKeyFile(ctx, waitingLook) {
			return ctx.Err()
		}
		if err := p.takeKeyFile(ctx, cfg); err != nil {
			return err
		}
	}
	return nil
}

// takeKeyFile uses the key file up, if there is one. A file that is refused is no error: its receipt and the log say why.
func (p *process) takeKeyFile(ctx context.Context, cfg node.Config) error {
	trying := ctx
	if node.HasJoined(cfg.DataDir) { // its instances are untended meanwhile
		var cancel context.CancelFunc
		trying, cancel = context.WithTimeout(ctx, rekeyPatience)
		defer cancel()
	}
	for said := (receipt{}); ; await.Pause(trying, registerRetry) {
		content, err := os.ReadFile(p.keyFile())
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err == nil {
			err = register(trying, cfg, content)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		news := judge(content, err, said, trying.Err() != nil)
		if news == said {
			continue
		}
		if said = news; news.Trouble != "" {
			p.Log.Warn("cannot register with the key file", "error", news.Trouble, "retrying", !news.Final)
		}
		if err := p.giveReceipt(content, news); err != nil || news.Final {
			return err
		}
	}
}

// judge makes the receipt of one attempt. An attempt that ran out of time says less than the one before it.
func judge(content []byte, err error, last receipt, timeUp bool) receipt {
	news := receipt{File: pki.SecretID(content), Final: true}
	if err == nil {
		return news
	}
	kind := domain.KindOf(err)
	news.Trouble, news.Final = err.Error(), timeUp || (kind != domain.Unavailable && kind != domain.Conflict)
	if timeUp && last.File == news.File {
		news.Trouble = last.Trouble
	}
	return news
}

// giveReceipt first removes a file that is done with, unless another has taken its place.
func (p *process) giveReceipt(content []byte, news receipt) error {
	if now, _ := os.ReadFile(p.keyFile()); news.Final && bytes.Equal(now, content) {
		if err := os.RemoveAll(p.keyFile()); err != nil {
			return err
		}
	}
	return receiptFormat.WriteFile(p.receiptFile(), news)
}

func register(ctx context.Context, cfg node.Config, content []byte) error {
	hostID, err := node.HostOf(cfg.DataDir)
	if err != nil {
		return err
	}
	file, err := readKeyFile(content, hostID)
	if err != nil || file.Token == "" {
		return err
	}
	if cfg.Invitation, err = invitation(file.Token); err != nil {
		return err
	}
	return node.Register(ctx, cfg)
}

// readKeyFile refuses a file that is not for this machine, whose hostID is empty if it has not joined.
func readKeyFile(content []byte, hostID string) (pki.KeyFile, error) {
	file, err := pki.ParseKeyFile(content)
	switch {
	case err != nil:
	case hostID != "" && hostID != file.HostID:
		err = fmt.Errorf("it is for host %s, and this machine is host %s already; remove the one that is not wanted with `serviced host remove`", file.HostID, hostID)
	case hostID == "" && file.Token == "":
		err = fmt.Errorf("it admits no machine, as host %s had joined already; for this one to take its place, use `serviced key reset %[1]s`", file.HostID)
	}
	return file, err
}
