package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"serviced/domain"
)

func editService(s *session) error {
	match, err := s.findService(s.arg(0))
	if err != nil {
		return err
	}
	if s.IsSet("editor") || isTerminal(s.App.Reader) {
		return editInEditor(s, match.ID)
	}
	doc, err := s.readDocument("-")
	if err != nil {
		return err
	}
	return s.report(s.cluster.EditService(s.ctx, match.ID, doc))
}

func editInEditor(s *session, id string) error {
	service, err := s.cluster.Service(s.ctx, id)
	if err != nil {
		return err
	}
	before, err := formatJSON(service)
	if err != nil {
		return err
	}
	path, err := writeDraft(before)
	if err != nil {
		return fmt.Errorf("make a file to edit: %w", err)
	}

	editorErr := runEditor(s, path)
	doc, err := s.readDocument(path)
	switch {
	case err == nil && string(doc.Content) == before:
		if editorErr == nil {
			s.notef("Nothing changed: the text was not edited.")
		}
		return errors.Join(editorErr, os.Remove(path))
	case editorErr != nil:
		err = editorErr
	case err == nil:
		err = s.report(s.cluster.EditService(s.ctx, id, doc))
	}
	switch domain.KindOf(err) {
	case "":
		return os.Remove(path)
	case domain.Conflict:
		return fmt.Errorf("%w\nYour text is kept in %s", err, path)
	default:
		return fmt.Errorf("%w\nYour text is kept. When it is right, run: serviced service edit %s < %s", err, id, shellWord(path))
	}
}

// writeDraft makes a file that only its owner can read, since a service may hold passwords.
func writeDraft(text string) (string, error) {
	file, err := os.CreateTemp("", "serviced-edit-*.json")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

// runEditor lets the shell read the editor's name, which often has flags. An interrupt is left to the editor.
func runEditor(s *session, path string) error {
	editor := cmp.Or(s.String("editor"), os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")
	command := exec.CommandContext(context.WithoutCancel(s.ctx), "/bin/sh", "-c", editor+` "$1"`, "sh", path)
	command.Stdin, command.Stdout, command.Stderr = s.App.Reader, s.App.ErrWriter, s.App.ErrWriter
	if isTerminal(s.App.Writer) {
		command.Stdout = s.App.Writer
	}
	if err := command.Run(); err != nil {
		return fmt.Errorf("the editor %q failed (%w), so nothing was changed; choose another with --editor or $EDITOR", editor, err)
	}
	return nil
}
