package supervisor

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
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
func (p *program) writeSecrets(t tree, secrets []domain.Secret) error {
	for i, secret := range secrets {
		if secret.File == "" {
			continue
		}
		file := domain.ConfigFile{
			Filename: secret.File, Owner: secret.Owner, Permissions: cmp.Or(secret.Permissions, "0400"), Content: string(secret.Value),
		}
		if file.Owner == "" && p.credential != nil {
			file.Owner = fmt.Sprintf("%d:%d", p.credential.Uid, p.credential.Gid)
		}
		var err error
		if !p.onHost && !strings.HasPrefix(secret.File, instance.SecretsDir+"/") {
			// Only that directory is in memory. The container's layer gets a link.
			file.Filename = filepath.Join(instance.SecretsDir, "..linked", strconv.Itoa(i))
			err = link(file.Filename, secret.File)
		}
		if err == nil {
			err = writeFile(t, file)
		}
		if err != nil {
			return fmt.Errorf("the secret %s, as the file %s: %w", secret.Name, secret.File, err)
		}
	}
	return nil
}

// link puts a symbolic link in the place of whatever file the container has at path.
func link(target, path string) error {
	name := below(path)
	if err := makeDirs(containerTree{}, filepath.Dir(name)); err != nil {
		return err
	}
	if err := os.Remove("/" + name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Symlink(target, "/"+name)
}
