package cli

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"serviced/domain/api"
)

func snapshotCommitCommand() *cli.Command {
	return &cli.Command{
		Name: "commit", ArgsUsage: "CONTAINER",
		Usage: "Make a saved shell its application's image, and take a snapshot",
		Description: "CONTAINER is the name that was given to `service shell --saveas`, or the container's ID.\n" +
			"It prints the snapshot's ID. Instances run the new image once they are restarted.",
		Action: remote(commitShell),
	}
}

func commitShell(s *session) error {
	return s.commit(s.arg(0), func(op api.Operation) { s.linef("%s", op.Snapshot) })
}

// commit calls done once the snapshot that follows has been taken.
func (s *session) commit(container string, done func(api.Operation)) error {
	s.notef("Making an image of %s, which takes a while if it is large.", container)
	result, err := s.cluster.Commit(s.ctx, api.Commit{Container: container})
	if err != nil {
		return err
	}
	if err := s.operate(result, nil, done); err != nil {
		return fmt.Errorf("the image was committed, but %w", err)
	}
	return nil
}
