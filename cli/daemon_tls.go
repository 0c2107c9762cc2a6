package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/urfave/cli/v2"

	"serviced/cli/internal/daemon"
	"serviced/domain/api"
	"serviced/domain/template"
	"serviced/internal/pki"
)

const (
	minCertificateLife = 3 * time.Second
	// maxCertificateLife is under the most that Apple's systems accept of a server.
	maxCertificateLife = 800 * 24 * time.Hour
)

func zooKeeperTLSFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "zk-ca", Usage: "speak TLS to ZooKeeper, and trust the authorities in this PEM `FILE`"},
		&cli.StringFlag{Name: "zk-cert", Usage: "the PEM `FILE` of a client certificate, if ZooKeeper demands one"},
		&cli.StringFlag{Name: "zk-key", Usage: "the PEM `FILE` of its key, if that is not in the same file"},
	}
}

// anchorTLSFiles makes the paths absolute before they are remembered, so that a restart from another directory finds the files.
func anchorTLSFiles(c *cli.Context) error {
	for _, flag := range []string{"zk-ca", "zk-cert", "zk-key"} {
		if c.String(flag) == "" {
			continue
		}
		path, err := filepath.Abs(c.String(flag))
		if err == nil {
			err = c.Set(flag, path)
		}
		if err != nil {
			return fmt.Errorf("--%s: %w", flag, err)
		}
	}
	if c.IsSet("zk-cert") && !c.IsSet("zk-key") { // the last certificate's key is of no use to this one
		return c.Set("zk-key", "")
	}
	return nil
}

// zooKeeperTLS reads zooKeeperTLSFlags, and the files that they name.
func zooKeeperTLS(c *cli.Context) (daemon.TLSChange, error) {
	caFile, certFile, keyFile := c.String("zk-ca"), c.String("zk-cert"), c.String("zk-key")
	change := daemon.TLSChange{DropCA: c.IsSet("zk-ca") && caFile == "", DropCert: c.IsSet("zk-cert") && certFile == ""}
	if keyFile != "" && certFile == "" {
		return change, usageErrorf("--zk-key needs --zk-cert")
	}
	if caFile != "" {
		data, err := os.ReadFile(caFile)
		if err == nil {
			change.CA, err = pki.ReadAuthorities(caFile, data)
		}
		if err != nil {
			return change, fmt.Errorf("--zk-ca: %w", err)
		}
	}
	if certFile != "" {
		bundle, err := readBundleFiles(certFile, cmp.Or(keyFile, certFile))
		if err != nil {
			return change, fmt.Errorf("--zk-cert and --zk-key: %w", err)
		}
		change.Cert, change.Key = string(bundle.Chain), string(bundle.Key)
	}
	return change, nil
}

func readBundleFiles(certFile, keyFile string) (*pki.Bundle, error) {
	chain, err := os.ReadFile(certFile)
	if err != nil {
		return nil, err
	}
	key, err := os.ReadFile(keyFile)
	if err != nil {
		return nil, err
	}
	return pki.ReadBundle(certFile, chain, keyFile, key)
}

// certificateLife is 0 to leave it as it was.
func certificateLife(c *cli.Context) (time.Duration, error) {
	switch text := c.String("cert-life"); {
	case !c.IsSet("cert-life"):
		return 0, nil
	case text == "":
		return pki.DefaultLife, nil
	default:
		life, err := template.ParseTTL(text)
		if err != nil || life < minCertificateLife || life > maxCertificateLife {
			return 0, usageErrorf("--cert-life must be from %s to 800d, such as 30d, not %q", minCertificateLife, text)
		}
		return life, nil
	}
}

// ownCertificate reads and checks --cert-file and --key-file. Without them it is nil.
func ownCertificate(c *cli.Context) (*api.CertificateFiles, error) {
	certFile, keyFile := c.String("cert-file"), cmp.Or(c.String("key-file"), c.String("cert-file"))
	switch {
	case keyFile == "":
		return nil, nil
	case certFile == "":
		return nil, usageErrorf("--key-file needs --cert-file")
	}
	bundle, err := readBundleFiles(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("--cert-file and --key-file: %w", err)
	}
	return &api.CertificateFiles{Chain: api.Document{Name: certFile, Content: bundle.Chain}, Key: api.Document{Name: keyFile, Content: bundle.Key}}, nil
}
