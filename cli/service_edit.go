package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

func editorFlag() cli.Flag {
	return &cli.StringFlag{Name: "editor", Aliases: []string{"e"}, Usage: "edit with this `COMMAND`"}
}

// draft is a text to edit.
type draft struct {
	text      string
	extension string // of the file that the editor opens
	command   string // saves a text from standard input
	save      func(api.Document) error
}

func editService(s *session, service domain.Service) error {
	text, err := formatJSON(service)
	if err != nil {
		return err
	}
	return s.edit(draft{text: text, extension: ".json", command: "serviced service edit " + service.ID, save: func(doc api.Document) error {
		return s.report(s.cluster.EditService(s.ctx, service.ID, doc))
	}})
}

func (s *session) edit(d draft) error {
	if s.IsSet("editor") || isTerminal(s.App.Reader) {
		return s.editInEditor(d)
	}
	doc, err := s.readDocument("-")
	if err != nil {
		return err
	}
	return d.save(doc)
}

func (s *session) editInEditor(d draft) error {
	path, err := writeDraft(d)
	if err != nil {
		return fmt.Errorf("make a file to edit: %w", err)
	}

	editorErr := runEditor(s, path)
	doc, err := s.readDocument(path)
	switch {
	case err == nil && string(doc.Content) == d.text:
		if editorErr == nil {
			s.notef("Nothing changed: the text was not edited.")
		}
		return errors.Join(editorErr, os.Remove(path))
	case editorErr != nil:
		err = editorErr
	case err == nil:
		err = d.save(doc)
	}
	switch domain.KindOf(err) {
	case "":
		return os.Remove(path)
	case domain.Conflict:
		return fmt.Errorf("%w\nYour text is kept in %s", err, path)
	default:
		return fmt.Errorf("%w\nYour text is kept. When it is right, run: %s < %s", err, d.command, shellWord(path))
	}
}

// writeDraft makes a file that only its owner can read, since a service may hold passwords.
func writeDraft(d draft) (string, error) {
	file, err := os.CreateTemp("", "serviced-edit-*"+d.extension)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(d.text)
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
