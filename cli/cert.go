package cli

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain/api"
	"serviced/web/client"
)

func certCommand() *cli.Command {
	return &cli.Command{
		Name:  "cert",
		Usage: "Manage the certificates of virtual hosts and public ports",
		Subcommands: []*cli.Command{{
			Name: "add", ArgsUsage: "NAME",
			Usage: "Add a certificate, or replace the one of that name",
			Description: "Hosts serve it at once, for the names that it covers; NAME is only a label. Both files are PEM, and\n" +
				"'-' is standard input. The key must have no passphrase. No command prints a key.",
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "cert", Usage: "the `FILE` with the certificate and its intermediates"},
				&cli.StringFlag{Name: "key", Usage: "the `FILE` with the private key, unless the certificate's holds it too"},
			},
			Action: remote(addCert),
		}, {
			Name:   "list",
			Usage:  "List the certificates, the names that they cover, and when they expire",
			Flags:  listFlags(certTable()),
			Action: listAll(certTable(), (*client.Client).Certificates),
		}, {
			Name: "remove", Aliases: []string{"rm"}, ArgsUsage: "NAME...",
			Usage:  "Remove certificates",
			Action: remote(func(s *session) error { return s.forEachArg(s.cluster.RemoveCertificate) }),
		}},
	}
}

func certTable() table[api.Certificate] {
	return table[api.Certificate]{
		empty: "no certificates found; add one with: serviced cert add NAME --cert FILE --key FILE",
		columns: []column[api.Certificate]{
			{"Name", func(c api.Certificate) string { return c.Name }},
			{"Covers", func(c api.Certificate) string { return strings.Join(c.Names, ",") }},
			{"Expires", func(c api.Certificate) string { return timestamp(c.Expires) }},
			{"Issuer", func(c api.Certificate) string { return c.Issuer }},
		},
	}
}

func addCert(s *session) (err error) {
	if s.String("cert") == "" {
		return usageErrorf("name the certificate's file with --cert")
	}
	var files api.CertificateFiles
	if files.Chain, err = s.readPEM("cert"); err != nil {
		return err
	}
	if s.IsSet("key") && s.String("key") != s.String("cert") {
		if files.Key, err = s.readPEM("key"); err != nil {
			return err
		}
	}
	return s.report(s.cluster.AddCertificate(s.ctx, s.arg(0), files))
}

// readPEM reads the file that a flag names. It never repeats a key that was given in place of its file's name.
func (s *session) readPEM(flag string) (api.Document, error) {
	path := s.String(flag)
	if path == "" || strings.Contains(path, "-----BEGIN") {
		return api.Document{}, usageErrorf("--%s takes the name of a file, or - for standard input", flag)
	}
	file, err := s.readDocument(path)
	if err == nil && len(file.Content) > api.MaxCertificateFileBytes {
		err = fmt.Errorf("%s is larger than the limit of %d KiB; nothing was changed", file.Name, api.MaxCertificateFileBytes>>10)
	}
	return file, err
}
