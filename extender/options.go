package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
)

type options struct {
	kubeconfig, listen              string
	cert, key, clientCA, clientName string
	plain                           bool
}

func readOptions(args []string, help io.Writer) (o options, err error) {
	flags := flag.NewFlagSet("serviced-extender", flag.ContinueOnError)
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "the `file` that says how to reach the API server (default: the pod's service account)")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:9001", "the `address` to serve on")
	flags.StringVar(&o.cert, "tls-cert", "", "the PEM `file` with the extender's certificate")
	flags.StringVar(&o.key, "tls-key", "", "the PEM `file` with its key")
	flags.StringVar(&o.clientCA, "client-ca", "", "the PEM `file` with the authority that signs the scheduler's certificate")
	flags.StringVar(&o.clientName, "client-name", "system:kube-scheduler", "the common `name` that the scheduler's certificate must have")
	flags.BoolVar(&o.plain, "plain-http", false, "serve without TLS, on loopback only: every user of the machine can then bind pods")
	flags.SetOutput(io.Discard)
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprint(help, "serviced-extender fits pods onto GPUs, card by card, for kube-scheduler.\n\n")
		flags.SetOutput(help)
		flags.PrintDefaults()
		return o, err
	case err != nil:
		return o, fmt.Errorf("%w; see --help", err)
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag; see --help", flags.Arg(0))
	}
	return o, o.check()
}

func (o options) check() error {
	host, _, err := net.SplitHostPort(o.listen)
	switch {
	case err != nil:
		return fmt.Errorf("--listen: %w", err)
	case o.plain && o.cert+o.key+o.clientCA != "":
		return errors.New("--plain-http cannot be used with --tls-cert, --tls-key or --client-ca")
	case o.plain && !net.ParseIP(host).IsLoopback():
		return fmt.Errorf("--plain-http needs a loopback address such as 127.0.0.1:9001, but --listen is %s", o.listen)
	case !o.plain && (o.cert == "" || o.key == "" || o.clientCA == ""):
		return errors.New("--tls-cert, --tls-key and --client-ca are all needed, or on loopback --plain-http")
	}
	return nil
}

// tlsConfig is nil for plain HTTP.
func (o options) tlsConfig() (*tls.Config, error) {
	if o.plain {
		return nil, nil
	}
	cert, err := tls.LoadX509KeyPair(o.cert, o.key)
	if err != nil {
		return nil, fmt.Errorf("read --tls-cert %s and --tls-key %s: %w", o.cert, o.key, err)
	}
	authority, err := os.ReadFile(o.clientCA)
	if err != nil {
		return nil, fmt.Errorf("read --client-ca: %w", err)
	}
	clients := x509.NewCertPool()
	if !clients.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("--client-ca %s holds no PEM certificate", o.clientCA)
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{cert},
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients,
		// A cluster's authority also signs for every kubelet and many users, none of whom may bind pods.
		VerifyConnection: func(state tls.ConnectionState) error {
			if name := state.PeerCertificates[0].Subject.CommonName; name != o.clientName {
				return fmt.Errorf("the client's certificate is for %q, but --client-name is %q", name, o.clientName)
			}
			return nil
		},
	}, nil
}
