package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	agelib "filippo.io/age"
	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/backupdir"
)

func backupCommand() *cli.Command {
	return &cli.Command{
		Name: "backup", ArgsUsage: "DIR",
		Usage: "Write every application, with pools, templates and secrets, to one archive",
		Description: "Secrets and definitions are sealed under the cluster's recovery key, which is written beside the archive.\n" +
			"With --recipient or --passphrase-file the whole archive is encrypted with age, and the key is inside.",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "recipient", Usage: "encrypt for this age public `KEY`; may be repeated"},
			&cli.StringFlag{Name: "passphrase-file", Usage: "encrypt with the passphrase in `FILE`, or - for standard input"},
			&cli.BoolFlag{Name: "no-key-file", Usage: "do not write the recovery key, which is the same for all of a cluster's backups"},
			&cli.StringSliceFlag{Name: "exclude", Usage: "leave out the volumes of this `NAME`, or VOLUME/PATH in them; may be repeated"},
			&cli.BoolFlag{Name: "check", Usage: "only estimate the size, and exit 1 if there is no room"},
			&cli.BoolFlag{Name: "force", Usage: "go on although the data would not fit uncompressed"},
		},
		Action: remote(backUp),
	}
}

func backUp(s *session) error {
	recipients, err := s.recipients()
	if err != nil {
		return err
	}
	dir, request := s.arg(0), api.Backup{Exclude: s.StringSlice("exclude"), IncludeKey: len(recipients) > 0}
	if request.IncludeKey {
		s.warnIgnored("an encrypted archive holds its own key", "no-key-file")
	}
	if info, err := os.Stat(dir); err != nil {
		return err
	} else if !info.IsDir() {
		return fmt.Errorf("%s is not a directory", dir)
	}
	estimate, err := s.cluster.EstimateBackup(s.ctx, request)
	if err != nil {
		return err
	}
	if s.warn(estimate.Warnings...); s.Bool("check") {
		s.linef("%d application(s), with %s in %d volume(s) as last measured, and %d image(s) besides", estimate.Apps, estimate.Size, estimate.Volumes, estimate.Images)
	}
	if err := s.checkRoom(dir, estimate.Size); err != nil || s.Bool("check") {
		return err
	}
	file, err := os.CreateTemp(dir, ".backup-*.partial")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	made, err := s.download(file, request, recipients)
	if err != nil {
		return fmt.Errorf("no backup was written: %w", err)
	}
	return s.publish(file.Name(), made, request.IncludeKey)
}

// recipients never repeats what it is given, which may be a private key by mistake.
func (s *session) recipients() (recipients []agelib.Recipient, err error) {
	keys := s.StringSlice("recipient")
	if s.IsSet("passphrase-file") {
		if len(keys) > 0 {
			return nil, usageErrorf("give --recipient or --passphrase-file, but not both")
		}
		passphrase, err := s.passphrase()
		if err != nil {
			return nil, err
		}
		recipient, err := agelib.NewScryptRecipient(passphrase)
		return []agelib.Recipient{recipient}, err
	}
	for i, key := range keys {
		parsed, err := agelib.ParseRecipients(strings.NewReader(key))
		if err != nil {
			return nil, usageErrorf("--recipient number %d is not an age public key, such as age1...", i+1)
		}
		recipients = append(recipients, parsed...)
	}
	return recipients, nil
}

func (s *session) passphrase() (string, error) {
	file, err := s.readSecretDocument("passphrase-file")
	return strings.TrimRight(string(file.Content), "\r\n"), err
}

func (s *session) checkRoom(dir string, size domain.Bytes) error {
	if s.Bool("force") {
		return nil
	}
	free, err := backupdir.Room(s.ctx, dir)
	if err != nil {
		return fmt.Errorf("cannot tell how much room %s has: %w; --force goes on without that", dir, err)
	}
	if size > free {
		return fmt.Errorf("the data takes %s before compression, and %s has %s free; make room, use --exclude, or try it anyway with --force", size, dir, free)
	}
	return nil
}

// download leaves the whole archive on disk.
func (s *session) download(file *os.File, request api.Backup, recipients []agelib.Recipient) (made api.BackupArchive, err error) {
	var to io.Writer = file
	flush := func() error { return nil }
	if len(recipients) > 0 {
		encrypted, err := agelib.Encrypt(file, recipients...)
		if err != nil {
			return made, err
		}
		to, flush = encrypted, encrypted.Close
	}
	bar := s.newProgress()
	defer bar.end()
	err = s.cluster.Backup(s.ctx, request, to, func(event api.BackupEvent) error {
		if s.showEvent(bar, event); event.Archive == nil {
			return nil
		}
		made = *event.Archive
		return s.checkRoom(filepath.Dir(file.Name()), made.Size)
	})
	if err != nil {
		return made, err
	}
	return made, errors.Join(flush(), file.Sync(), file.Close())
}

func (s *session) showEvent(bar *progress, event api.BackupEvent) {
	switch {
	case event.Warning != "":
		s.warn(event.Warning)
	case event.Note != "":
		s.notef("%s", event.Note)
	case event.Progress != domain.Progress{}:
		bar.update(event.Progress)
	}
}

// publish gives a whole archive its name, once its key is on disk.
func (s *session) publish(partial string, made api.BackupArchive, encrypted bool) error {
	path, key := backupdir.FreePath(filepath.Dir(partial), made.TakenAt, encrypted), ""
	withKey := !encrypted && !s.Bool("no-key-file")
	if withKey {
		key = made.RecoveryKey
	}
	if err := backupdir.Publish(partial, path, key); err != nil {
		return fmt.Errorf("no backup was written: %w", err)
	}
	switch {
	case withKey:
		s.notef("A restore needs the recovery key in %s. It opens the secrets in every backup of this cluster, so keep it apart from them.", path+backupdir.KeySuffix)
	case !encrypted:
		s.notef("A restore needs this cluster's recovery key, which a backup without --no-key-file writes.")
	}
	s.linef("%s", filepath.Base(path))
	return nil
}
