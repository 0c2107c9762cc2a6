package supervisor

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"strings"

	"serviced/domain"
	"serviced/node/internal/instance"
)

// maxVariable is the longest NAME=value that Linux passes to a program.
const maxVariable = 128<<10 - 1

func secretVariables(secrets []domain.Secret) (env []string, err error) {
	for _, secret := range secrets {
		switch {
		case secret.Variable == "":
		case bytes.IndexByte(secret.Value, 0) >= 0, len(secret.Variable)+1+len(secret.Value) > maxVariable:
			return nil, fmt.Errorf("the secret %s cannot be the variable %s, since it holds a NUL byte or is over 128 KB: deliver it as a File", secret.Name, secret.Variable)
		default:
			env = append(env, secret.Variable+"="+string(secret.Value))
		}
	}
	return env, nil
}

// writeSecrets comes after the command's user is known, who owns the files by default.
func (p *program) writeSecrets(secrets []domain.Secret) error {
	for _, secret := range secrets {
		if secret.File == "" {
			continue
		}
		file := domain.ConfigFile{
			Filename: secret.File, Owner: secret.Owner, Permissions: cmp.Or(secret.Permissions, "0400"), Content: string(secret.Value),
		}
		if file.Owner == "" && p.credential != nil {
			file.Owner = fmt.Sprintf("%d:%d", p.credential.Uid, p.credential.Gid)
		}
		if err := p.at(file.Filename, func(to place) error { return p.writeSecret(to, file) }); err != nil {
			return fmt.Errorf("the secret %s, as the file %s: %w", secret.Name, secret.File, err)
		}
	}
	return nil
}

// writeSecret keeps the value out of a container's layer, and out of volumes, where snapshots would take it. Those get a link.
func (p *program) writeSecret(to place, file domain.ConfigFile) error {
	if to.volume == "" && (p.onHost || strings.HasPrefix("/"+to.name, instance.SecretsDir+"/")) {
		return writeFile(to.tree, to.name, file)
	}
	// All containers that share the volume make the same link.
	sum := sha256.Sum256([]byte(to.volume + "/" + cmp.Or(to.inside, to.name)))
	hidden := filepath.Join(instance.SecretsDir, "..linked", hex.EncodeToString(sum[:8]))
	err := p.at(hidden, func(safe place) error {
		if safe.volume != "" && (p.onHost || safe.inside == filepath.Join("..linked", filepath.Base(hidden))) {
			return fmt.Errorf("the volume %s covers %s, where its value would be kept", safe.volume, instance.SecretsDir)
		}
		return writeFile(safe.tree, safe.name, file)
	})
	if err != nil {
		return err
	}
	if p.onHost {
		hidden = filepath.Join(p.workDir, hidden)
	}
	return link(to, hidden, to.volume == "")
}
