package ensemble

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"time"

	"serviced/internal/diskfile"
	"serviced/internal/zkserver"
)

const logFile = "/var/log/zookeeper/zookeeper.log"

// Member is a machine whose server runs.
type Member struct {
	ensemble Ensemble
	Address  netip.Addr
	// Restarted is false if all was as it should be.
	Restarted bool
	// Kept are the new names of the files that were replaced by force.
	Kept []string
}

// Install makes the machine a member, and returns once its server listens.
func (m *Machine) Install(ctx context.Context, e Ensemble, force bool) (*Member, error) {
	p, err := m.plan(e, force)
	if err != nil {
		return nil, err
	}
	member := &Member{ensemble: e, Address: p.self, Restarted: p.changed || !listens(ctx, p.self)}
	for _, path := range p.setAside {
		kept := path + time.Now().Format(".20060102-150405.old")
		if err := os.Link(path, kept); err != nil {
			return nil, fmt.Errorf("keep a file that is to be replaced: %w", err)
		}
		member.Kept = append(member.Kept, kept)
	}
	if err := m.write(p); err != nil {
		return nil, err
	}
	if !member.Restarted {
		return member, nil
	}
	for _, command := range [][]string{
		{"update-alternatives", "--install", zkserver.DebianConfigDir, "zookeeper-conf", ConfigDir, "50"},
		{"update-alternatives", "--set", "zookeeper-conf", ConfigDir},
		{"service", "zookeeper", "restart"},
	} {
		if err := run(ctx, command[0], command[1:]...); err != nil {
			return nil, err
		}
	}
	// This comes last, so that a run that was cut short is finished by the next.
	if err := recordFormat.WriteFile(recordFile, p.record); err != nil {
		return nil, err
	}
	return member, member.awaitListening(ctx)
}

func (m *Machine) write(p *plan) error {
	uid, gid, err := serviceAccount()
	if err != nil {
		return err
	}
	if err := errors.Join(makeDir(ConfigDir, 0o755, 0, 0), makeDir(dataDir, 0o750, uid, gid)); err != nil {
		return err
	}
	if p.settings != m.settingsText {
		if err := replaceSettings(m.settingsFile, p.settings); err != nil {
			return err
		}
	}
	// The secret is stored before anything relies on it.
	if err := recordFormat.WriteFile(recordFile, record{p.record.Ensemble, m.record.Checksums}); err != nil {
		return err
	}
	for name, f := range p.write {
		if err := diskfile.Write(filepath.Join(ConfigDir, name), []byte(f.text), f.mode); err != nil {
			return err
		}
	}
	for name := range p.record.Checksums {
		if err := os.Lchown(filepath.Join(ConfigDir, name), 0, gid); err != nil {
			return err
		}
	}
	return linkID()
}

// linkID puts back the package's link, which goes when the data directory is emptied.
func linkID() error {
	const link, target = dataDir + "/myid", zkserver.DebianConfigDir + "/myid"
	if now, _ := os.Readlink(link); now == target {
		return nil
	}
	if err := os.Remove(link); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Symlink(target, link)
}

// replaceSettings keeps the file's mode, since it may hold a password, and follows a link to it.
func replaceSettings(path, text string) error {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	return diskfile.Write(path, []byte(text), mode)
}

func serviceAccount() (uid, gid int, err error) {
	account, err := user.Lookup("zookeeper")
	if err != nil {
		return 0, 0, fmt.Errorf("find the account that ZooKeeper's package makes: %w", err)
	}
	uid, badUser := strconv.Atoi(account.Uid)
	gid, badGroup := strconv.Atoi(account.Gid)
	return uid, gid, errors.Join(badUser, badGroup)
}

// makeDir leaves one that exists as it is.
func makeDir(dir string, mode fs.FileMode, uid, gid int) error {
	if err := os.Mkdir(dir, mode); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(os.Chmod(dir, mode), os.Chown(dir, uid, gid))
}

// run also looks in /usr/sbin, which a plain `su` leaves off the PATH.
func run(ctx context.Context, program string, args ...string) error {
	if _, err := exec.LookPath(program); err != nil {
		program = filepath.Join("/usr/sbin", program)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(said))
	}
	return nil
}
