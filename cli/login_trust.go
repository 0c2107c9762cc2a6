package cli

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"serviced/cli/internal/conf"
	"serviced/cli/internal/daemon"
	"serviced/internal/pki"
	"serviced/web/client"
)

// chooseCluster says where to sign in, and which CA to trust there.
func (s *session) chooseCluster() (chosen conf.Client, err error) {
	if s.IsSet("ca") && s.IsSet("fingerprint") {
		return chosen, usageErrorf("give --ca or --fingerprint, not both")
	}
	known, err := s.knownClusters()
	if err != nil {
		return chosen, err
	}
	if chosen.Endpoints = conf.SplitList(s.String("endpoint")); s.NArg() > 0 {
		chosen.Endpoints = []string{withDefaultPort(s.arg(0))}
	}
	if i := slices.IndexFunc(known, func(c conf.Client) bool { return len(c.Endpoints) > 0 }); i >= 0 && len(chosen.Endpoints) == 0 {
		chosen.Endpoints, chosen.CA = known[i].Endpoints, known[i].CA
	}
	switch {
	case len(chosen.Endpoints) == 0:
		return chosen, usageErrorf("no cluster is known yet; give a master's address")
	case s.IsSet("ca"):
		file, err := s.readPEM("ca")
		if err == nil && fingerprint(file.Content) == "" {
			err = fmt.Errorf("%s holds no certificate in PEM", file.Name)
		}
		chosen.CA = file.Content
		return chosen, err
	case len(chosen.CA) == 0:
		presented, err := client.PresentedCA(s.ctx, chosen.Endpoints[0])
		if err != nil {
			return chosen, err
		}
		chosen.CA = pki.CA{Cert: presented.Raw}.PEM()
	}
	return chosen, s.vouchFor(chosen, known)
}

// knownClusters lists the settings that commands would look at, in their order. Another user's file is passed over.
func (s *session) knownClusters() (known []conf.Client, _ error) {
	if s.IsSet("config-file") {
		named, err := conf.Read(s.String("config-file"))
		if err != nil {
			return nil, fmt.Errorf("read the configuration: %w", err)
		}
		known = append(known, named)
	}
	environment, err := conf.From(os.Getenv)
	if err != nil {
		return nil, fmt.Errorf("read the environment: %w", err)
	}
	known = append(known, environment)
	for _, file := range append([]string{s.String("save")}, conf.DefaultFiles()...) {
		if settings, err := conf.Read(file); err == nil {
			known = append(known, settings)
		}
	}
	return known, nil
}

// vouchFor accepts a CA that has the given fingerprint, that is trusted already, or that the user says is right.
func (s *session) vouchFor(cluster conf.Client, known []conf.Client) error {
	presented, address := fingerprint(cluster.CA), cluster.Endpoints[0]
	if s.IsSet("fingerprint") {
		if !sameFingerprint(s.String("fingerprint"), presented) {
			return fmt.Errorf("the CA at %s has the fingerprint %s, not the one given; no password was sent", address, presented)
		}
		return nil
	}
	if slices.ContainsFunc(known, func(c conf.Client) bool { return fingerprint(c.CA) == presented }) {
		return nil
	}
	unknown := fmt.Sprintf("the cluster at %s is not known here. Its CA has the fingerprint\n  %s\n"+
		"Compare that with what 'serviced whoami' shows to one of its users", address, presented)
	if !isTerminal(s.App.Reader) {
		return errors.New(unknown + ", and give it with --fingerprint")
	}
	same, err := s.askYes("warning: " + unknown + ".\nIs it the same?")
	if err == nil && !same {
		err = errors.New("the CA is not trusted; no password was sent")
	}
	return err
}

// fingerprint is that of the first certificate in a PEM text, or empty.
func fingerprint(text []byte) string {
	if block, _ := pem.Decode(text); block != nil && block.Type == "CERTIFICATE" {
		return pki.Fingerprint(block.Bytes)
	}
	return ""
}

// sameFingerprint also takes the form that openssl prints.
func sameFingerprint(given, actual string) bool {
	digits := func(text string) string {
		return strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "sha256:"), ":", "")
	}
	return actual != "" && digits(given) == digits(actual)
}

// withDefaultPort also takes an address as it was copied from a browser.
func withDefaultPort(address string) string {
	if _, rest, isURL := strings.Cut(address, "://"); isURL {
		address, _, _ = strings.Cut(rest, "/")
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		return net.JoinHostPort(strings.Trim(address, "[]"), daemon.DefaultPort)
	}
	return address
}
