package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain/api"
	"serviced/internal/diskfile"
)

const keyFileUse = "A key file admits one machine, once. Take it there, and run `serviced host register FILE`."

func hostAddCommands() []*cli.Command {
	flags := func() []cli.Flag {
		return append(keyFileFlags(), &cli.StringFlag{Name: "memory", Usage: "let instances request only this `SIZE` of its memory, such as 20G or 50%"})
	}
	return []*cli.Command{{
		Name: "add", ArgsUsage: "HOST:PORT POOL",
		Usage:       "Add a host before its machine joins, write its key file and print its ID",
		Description: keyFileUse + "\nAdding an address again prints the same ID.",
		Flags:       flags(),
		Action:      remote(func(s *session) error { return addHost(s, s.Bool("register")) }),
	}, {
		Name: "add-private", Aliases: []string{"addme"}, ArgsUsage: "HOST:PORT POOL",
		Usage:       "Add a host, and register it if it is this machine",
		Description: "It is `host add` otherwise. Hosts never share a key.",
		Flags:       flags(),
		Action:      remote(func(s *session) error { return addHost(s, s.Bool("register") || isThisMachine(s.arg(0))) }),
	}, hostRegisterCommand()}
}

func keyCommand() *cli.Command {
	return &cli.Command{
		Name:  "key",
		Usage: "Show and replace hosts' keys",
		Subcommands: []*cli.Command{{
			Name: "list", ArgsUsage: "HOST",
			Usage:  "Print a host's public key",
			Flags:  []cli.Flag{jsonFlag()},
			Action: remote(listKey),
		}, {
			Name: "reset", ArgsUsage: "HOST",
			Usage:       "Write a key file with which a machine becomes that host under a new key",
			Description: keyFileUse + "\nThe host's earlier files stop working at once, and its present key when the file is used.",
			Flags:       keyFileFlags(),
			Action:      remote(resetKey),
		}},
	}
}

func keyFileFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "nat-address", Usage: "the `HOST:PORT` at which other machines reach it, if that is not its own"},
		&cli.StringFlag{Name: "key-file", Aliases: []string{"k"}, DefaultText: "IP-a-b-c-d.delegate.key", Usage: "the `FILE` to write"},
		&cli.StringFlag{Name: "ttl", DefaultText: "24h", Usage: "the `DURATION` for which the key file works"},
		&cli.BoolFlag{Name: "register", Aliases: []string{"r"}, Usage: "register it with its running daemon, by ssh unless it is this machine"},
		&cli.StringFlag{Name: "data-dir", Usage: "with --register, that daemon's `DIR` if it is not the default"},
	}
}

// checkKeyFileFlags finds what it can before anything is changed, and returns the file's life in seconds.
func checkKeyFileFlags(s *session, register bool) (ttl int64, err error) {
	if err := s.checkChangeFlags("key-file", "data-dir"); err != nil {
		return 0, err
	}
	if !register {
		s.warnIgnored("it concerns --register", "data-dir")
	}
	if path := s.String("key-file"); path != "" {
		if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
			return 0, fmt.Errorf("--key-file: there is no directory %s", filepath.Dir(path))
		}
		// Writing replaces the name, which would destroy a link or a device.
		if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
			return 0, fmt.Errorf("--key-file: %s is not a plain file", path)
		}
	}
	return ttlSeconds(s)
}

func addHost(s *session, register bool) error {
	ttl, err := checkKeyFileFlags(s, register)
	if err != nil {
		return err
	}
	file, err := s.cluster.AddHost(s.ctx, api.NewHost{
		Address: s.arg(0), PoolID: s.arg(1), RAMLimit: s.String("memory"), NATAddress: s.String("nat-address"), TTLSeconds: ttl,
	})
	if err != nil {
		return err
	}
	return deliver(s, file, s.arg(0), register)
}

func resetKey(s *session) error {
	ttl, err := checkKeyFileFlags(s, s.Bool("register"))
	if err != nil {
		return err
	}
	reset := api.KeyReset{TTLSeconds: ttl}
	if s.IsSet("nat-address") {
		reset.NATAddress = new(s.String("nat-address"))
	}
	file, err := s.cluster.ResetHostKey(s.ctx, s.arg(0), reset)
	if err != nil {
		return err
	}
	return deliver(s, file, file.Address, s.Bool("register"))
}

// deliver registers a key file, or writes it, or both. Whatever fails, the host exists, so its ID is the last line.
func deliver(s *session, file api.HostKeyFile, address string, register bool) (err error) {
	defer s.linef("%s", file.HostID)
	s.warn(file.Warnings...)
	machine, _ := splitAddress(address)
	if register {
		if err = registerAt(s, file, address); err == nil {
			s.linef("Registered host at %s", machine)
		}
		if err == nil && !s.IsSet("key-file") {
			return nil
		}
	}
	path := s.String("key-file")
	if path == "" {
		path = "IP-" + strings.NewReplacer(".", "-", ":", "-").Replace(machine) + ".delegate.key"
	}
	if writeErr := diskfile.Write(path, []byte(file.Content), 0o600); writeErr != nil {
		return errors.Join(err, fmt.Errorf("%w; get another key file with: serviced key reset %s --key-file FILE", writeErr, file.HostID))
	}
	s.linef("Wrote delegate key file to %s", path)
	if !file.Joined && (!register || err != nil) {
		s.notef("Keep it secret. Until %s, the machine joins with: serviced host register %s", file.Expires.Format(expiryLayout), shellWord(filepath.Base(path)))
	}
	return err
}

func listKey(s *session) error {
	key, err := s.cluster.HostKey(s.ctx, s.arg(0))
	switch {
	case err != nil || s.Bool("json"):
		return s.show(key, err)
	case key.Fingerprint == "":
		return fmt.Errorf("host %s has no key yet: its machine makes one when it registers", key.HostID)
	case key.PublicKey == "":
		s.linef("%s", key.Fingerprint)
	default:
		s.write(key.PublicKey)
	}
	return nil
}
