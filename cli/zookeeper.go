package cli

import (
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"serviced/cli/internal/conf"
	"serviced/cli/internal/ensemble"
)

func zooKeeperCommand() *cli.Command {
	force := func() cli.Flag {
		return &cli.BoolFlag{Name: "force", Usage: "go on although somebody's configuration would be replaced or left unused"}
	}
	timeout := func() cli.Flag {
		return &cli.DurationFlag{Name: "timeout", Value: time.Minute, Usage: "the `DURATION` to wait for a quorum; with 0 it does not wait"}
	}
	return &cli.Command{
		Name:  "zookeeper",
		Usage: "Form a ZooKeeper ensemble with TLS from Debian's package zookeeperd",
		Subcommands: []*cli.Command{{
			Name: "setup", ArgsUsage: "IP...",
			Usage: "Make this machine the first of three or five members, and print the token for the others",
			Description: "It configures and restarts ZooKeeper here, and sets SERVICED_ZK and its TLS files in " + conf.SystemFile + ".\n" +
				"On a machine that is a member already, it prints the same token again.",
			Flags:  []cli.Flag{force()},
			Action: local(setUpEnsemble),
		}, {
			Name:  "join",
			Usage: "Make this machine a member, and wait for a quorum",
			Description: "It asks for the token that `setup` printed, or reads it from standard input. The token never expires, so it is no argument:\n" +
				"that would leave it in the list of processes, the shell's history and sudo's log.",
			Flags:  []cli.Flag{force(), timeout()},
			Action: local(joinEnsemble),
		}, {
			Name:   "renew",
			Usage:  "Renew this member's certificates, and print the token with which the others join again, one at a time",
			Flags:  []cli.Flag{&cli.BoolFlag{Name: "new-secret", Usage: "with --force, also replace the CA, which makes earlier tokens worthless; the quorum is lost meanwhile"}, force(), timeout()},
			Action: local(renewEnsemble),
		}, {
			Name: "replace", ArgsUsage: "OLD_IP NEW_IP",
			Usage:  "Give a lost member's place to another machine, and print the token with which that and the others join",
			Flags:  []cli.Flag{force()},
			Action: local(replaceMember),
		}},
	}
}

func setUpEnsemble(s *session) error {
	members, err := ensemble.ParseMembers(s.Args().Slice())
	if err != nil {
		return usageErrorf("%w", err)
	}
	machine, err := ensemble.Survey(s.ctx, conf.SystemFile)
	if err != nil {
		return err
	}
	e, isMember := machine.Ensemble()
	if !isMember || !e.Has(members) {
		if err := machine.CheckUnformed(s.ctx, members); err != nil && !s.Bool("force") {
			return err
		}
		e = ensemble.New(members, time.Now())
	}
	if _, err := installMember(s, machine, e); err != nil {
		return err
	}
	printEnsembleToken(s, e, "")
	return nil
}

func joinEnsemble(s *session) error {
	token, err := s.readSecretInput("The ensemble's token")
	if err != nil {
		return err
	}
	e, err := ensemble.ParseToken(string(token))
	if err != nil {
		return err
	}
	machine, err := ensemble.Survey(s.ctx, conf.SystemFile)
	if err != nil {
		return err
	}
	member, err := installMember(s, machine, e)
	if err != nil {
		return err
	}
	return awaitQuorum(s, member)
}

func renewEnsemble(s *session) error {
	if s.Bool("new-secret") && !s.Bool("force") {
		return usageErrorf("with a new secret, ZooKeeper is down until the other members have joined with it and the masters are restarted; if that is meant, add --force")
	}
	machine, e, err := surveyMember(s)
	if err != nil {
		return err
	}
	if e = e.Renewed(time.Now()); s.Bool("new-secret") {
		e = ensemble.New(e.Members, time.Now())
	}
	member, err := installMember(s, machine, e)
	if err != nil {
		return err
	}
	if s.Bool("new-secret") {
		printEnsembleToken(s, e, " --force")
		return nil
	}
	printEnsembleToken(s, e, "")
	return awaitQuorum(s, member)
}

func replaceMember(s *session) error {
	old, err := ensemble.ParseAddress(s.arg(0))
	if err != nil {
		return usageErrorf("%w", err)
	}
	successor, err := ensemble.ParseAddress(s.arg(1))
	if err != nil {
		return usageErrorf("%w", err)
	}
	machine, e, err := surveyMember(s)
	if err != nil {
		return err
	}
	if e, err = e.Replacing(old, successor, time.Now()); err != nil {
		return err
	}
	if _, err := installMember(s, machine, e); err != nil {
		return err
	}
	printEnsembleToken(s, e, "")
	return nil
}

func surveyMember(s *session) (*ensemble.Machine, ensemble.Ensemble, error) {
	machine, err := ensemble.Survey(s.ctx, conf.SystemFile)
	if err != nil {
		return nil, ensemble.Ensemble{}, err
	}
	e, isMember := machine.Ensemble()
	if !isMember {
		return nil, e, fmt.Errorf("this machine is in no ensemble that `%s zookeeper setup` made; run this on a member", programName)
	}
	return machine, e, nil
}

func installMember(s *session, machine *ensemble.Machine, e ensemble.Ensemble) (*ensemble.Member, error) {
	member, err := machine.Install(s.ctx, e, s.Bool("force"))
	if err != nil {
		return nil, err
	}
	for _, kept := range member.Kept {
		s.notef("A file that was replaced is kept as %s.", kept)
	}
	if !member.Restarted {
		s.notef("Nothing changed: ZooKeeper runs here as member %s already.", member.Address)
		return member, nil
	}
	s.notef("ZooKeeper runs here as member %s, on %s, with certificates until %s.", member.Address, ensemble.ConfigDir, e.Expires().Format(time.DateOnly))
	s.notef("From its next start, `%s server` finds the ensemble through %s.", programName, conf.SystemFile)
	return member, nil
}

func printEnsembleToken(s *session, e ensemble.Ensemble, flags string) {
	s.notef("\nOn each of the others of %s, one at a time, run `%s zookeeper join%s` as root, and give it this token.\n"+
		"It is the ensemble's secret and never expires, so guard it like a password.\n", e, programName, flags)
	s.linef("%s", e.Token())
}

func awaitQuorum(s *session, member *ensemble.Member) error {
	if s.Duration("timeout") <= 0 {
		return nil
	}
	s.notef("Waiting for a quorum.")
	servers, err := member.AwaitQuorum(s.ctx, s.Duration("timeout"))
	for _, server := range servers {
		if server.Failure == "" {
			s.notef("  %s  %s", server.Address, server.Mode)
		} else {
			s.notef("  %s  is not serving yet: %s", server.Address, server.Failure)
		}
	}
	if err == nil {
		s.notef("The ensemble has a quorum.")
	}
	return err
}
