package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/cli/internal/conf"
	"serviced/cli/internal/daemon"
	"serviced/cli/internal/examine"
	"serviced/domain/api"
)

func hostRegisterCommand() *cli.Command {
	return &cli.Command{
		Name: "register", ArgsUsage: "FILE|-",
		Usage: "Make this machine the host that a key file is for",
		Description: "The file comes from `host add` or `key reset`. If the daemon runs, this waits for it to register, and fails if it cannot.\n" +
			"Otherwise the daemon registers when it is started.",
		Flags: []cli.Flag{&cli.StringFlag{Name: "data-dir", Value: conf.DefaultDataDir(), Usage: "the daemon's `DIR`"}},
		Action: local(func(s *session) error {
			if err := s.checkChangeFlags("data-dir"); err != nil {
				return err
			}
			file, err := s.readDocument(s.arg(0))
			if err != nil {
				return err
			}
			if err := registerHere(s, file.Content); err != nil {
				return fmt.Errorf("cannot register with %s: %w", file.Name, err)
			}
			return nil
		}),
	}
}

func registerHere(s *session, content []byte) error {
	if err := adoptSettings(s.Context); err != nil {
		return err
	}
	note, err := daemon.Register(s.ctx, cmp.Or(s.String("data-dir"), conf.DefaultDataDir()), content)
	if note != "" {
		s.notef("%s", note)
	}
	return err
}

// registerAt takes a key file to the machine at an address. The cluster has the last word on whether that worked,
// since a file that is left for no daemon, as in the home of a user who is not root, is no failure there.
func registerAt(s *session, file api.HostKeyFile, address string) (err error) {
	switch {
	case file.Joined:
		return nil
	case isThisMachine(address):
		err = registerHere(s, []byte(file.Content))
	default:
		err = registerBySSH(s, file)
	}
	var host api.Host
	if err == nil {
		host, err = s.cluster.Host(s.ctx, file.HostID)
	}
	if host.State == api.HostUnregistered {
		err = errors.New("no daemon took the key file there; check that it runs, and that the data directory is its own")
	}
	if err != nil {
		return fmt.Errorf("host %s was not registered: %w", file.HostID, err)
	}
	return nil
}

// registerBySSH leaves the user, the port and the keys to ssh's own configuration. The secret goes by standard input.
func registerBySSH(s *session, file api.HostKeyFile) error {
	machine, _ := splitAddress(file.Address)
	line := programName + " host register -"
	if dir := s.String("data-dir"); dir != "" {
		line += " --data-dir " + shellWord(dir)
	}
	ssh := exec.CommandContext(s.ctx, "ssh", "-o", "ConnectTimeout=10", "--", machine, line)
	ssh.Stdin, ssh.Stdout, ssh.Stderr = strings.NewReader(file.Content), s.App.ErrWriter, s.App.ErrWriter
	if err := ssh.Run(); err != nil {
		return fmt.Errorf("ssh %s: %w", machine, err)
	}
	return nil
}

// isThisMachine goes by the machine's own name and addresses, and asks no name server.
func isThisMachine(address string) bool {
	machine, _ := splitAddress(address)
	ip := net.ParseIP(machine)
	if ip == nil {
		name, _ := os.Hostname()
		return machine == "localhost" || strings.EqualFold(machine, name)
	}
	return examine.IsOwn(ip)
}
