package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	agelib "filippo.io/age"
	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/archive"
	"serviced/internal/backupdir"
	"serviced/internal/pki"
)

const ageMagic = "age-encryption.org/"

func restoreCommand() *cli.Command {
	return &cli.Command{
		Name: "restore", ArgsUsage: "FILE",
		Usage: "Rebuild applications, pools, templates and secrets from a backup",
		Description: "The whole archive is checked before anything changes. What ran runs again, on hosts that are chosen afresh.\n" +
			"After a failure or an interruption, the same command does what is left.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "key-file", Usage: "the `FILE` with the recovery key, if that is not the archive's name with .key added"},
			&cli.StringFlag{Name: "identity", Usage: "the `FILE` with the age private key of an encrypted archive"},
			&cli.StringFlag{Name: "passphrase-file", Usage: "the `FILE` with its passphrase, or - for standard input"},
			&cli.BoolFlag{Name: "force-restart", Usage: "also take back applications that run here, or were restored from this backup before"},
			&cli.BoolFlag{Name: "no-credentials", Usage: "do not accept the admin token, users and API tokens of the cluster that made the backup"},
		},
		Action: remote(restoreBackup),
	}
}

// backupFile is an archive that can be read more than once.
type backupFile struct {
	*os.File
	size       int64
	encrypted  bool
	identities []agelib.Identity
	key        pki.Key
}

func restoreBackup(s *session) error {
	file, err := os.Open(s.arg(0))
	if err != nil {
		return err
	}
	defer file.Close()
	bar := s.newProgress()
	defer bar.end()
	backup, err := s.unlock(file)
	if err == nil {
		err = backup.verify(s.ctx, bar)
	}
	if err != nil {
		return fmt.Errorf("nothing was changed: %s: %w", file.Name(), err)
	}
	request := api.Restore{ForceRestart: s.Bool("force-restart"), NoCredentials: s.Bool("no-credentials")}
	if backup.key != nil {
		request.RecoveryKey = pki.FormatRecoveryKey(backup.key)
	}
	return s.cluster.Restore(s.ctx, request, func() (io.ReadCloser, error) {
		plain, err := backup.decrypt(backup.whole())
		return io.NopCloser(plain), err
	}, func(event api.BackupEvent) error {
		s.showEvent(bar, event)
		return nil
	})
}

// unlock gathers the keys that the file needs.
func (s *session) unlock(file *os.File) (*backupFile, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it must be a file, since it is read twice")
	}
	b := &backupFile{File: file, size: info.Size()}
	start, _ := bufio.NewReader(b.whole()).Peek(len(ageMagic)) // a fault shows again when it is verified
	if b.encrypted = string(start) == ageMagic; b.encrypted {
		if b.identities, err = s.identities(); err != nil {
			return nil, err
		}
	} else {
		s.warnIgnored("the archive is not encrypted", "identity", "passphrase-file")
	}
	if b.encrypted && !s.IsSet("key-file") {
		return b, nil
	}
	var text api.Document
	if s.String("key-file") != "" {
		text, err = s.readSecretDocument("key-file")
	} else if text, err = s.readDocument(file.Name() + backupdir.KeySuffix); errors.Is(err, os.ErrNotExist) {
		return b, nil // one that was decrypted by hand holds its key
	}
	if err != nil {
		return nil, err
	}
	if b.key, err = pki.ParseRecoveryKey(string(text.Content)); err != nil {
		return nil, fmt.Errorf("%s: %w", text.Name, err)
	}
	return b, nil
}

func (s *session) identities() (identities []agelib.Identity, err error) {
	if s.IsSet("identity") {
		file, err := s.readSecretDocument("identity")
		if err != nil {
			return nil, err
		}
		if identities, err = agelib.ParseIdentities(bytes.NewReader(file.Content)); err != nil {
			return nil, fmt.Errorf("%s is not a file of age private keys, as age-keygen writes", file.Name)
		}
	}
	if s.IsSet("passphrase-file") {
		passphrase, err := s.passphrase()
		if err != nil {
			return nil, err
		}
		identity, err := agelib.NewScryptIdentity(passphrase)
		return append(identities, identity), err
	}
	if len(identities) == 0 {
		return nil, errors.New("it is encrypted; give --identity or --passphrase-file")
	}
	return identities, nil
}

func (b *backupFile) whole() io.Reader { return io.NewSectionReader(b.File, 0, b.size) }

func (b *backupFile) decrypt(from io.Reader) (io.Reader, error) {
	if !b.encrypted {
		return from, nil
	}
	plain, err := agelib.Decrypt(from, b.identities...)
	if _, wrong := errors.AsType[*agelib.NoIdentityMatchError](err); wrong {
		return nil, errors.New("it was encrypted for another key or passphrase")
	} else if err != nil {
		return nil, fmt.Errorf("it cannot be decrypted: %w", err)
	}
	return plain, nil
}

func (b *backupFile) verify(ctx context.Context, bar *progress) error {
	plain, err := b.decrypt(&metered{ctx: ctx, from: b.whole(), bar: bar, at: domain.Progress{Step: "checking the archive", Total: domain.Bytes(b.size)}})
	if err != nil {
		return err
	}
	reader, err := archive.Open(plain, b.key)
	if err == nil {
		err = reader.Verify()
	}
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case errors.Is(err, archive.ErrNoKey):
		return fmt.Errorf("%w, and there is no %s; name the file with --key-file", err, b.Name()+backupdir.KeySuffix)
	default:
		return err
	}
}

// metered shows how much has been read, and can be interrupted.
type metered struct {
	ctx  context.Context
	from io.Reader
	bar  *progress
	at   domain.Progress
}

func (m *metered) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	m.bar.update(m.at)
	n, err := m.from.Read(p)
	m.at.Done += domain.Bytes(n)
	return n, err
}
