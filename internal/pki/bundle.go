package pki

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Bundle is an operator's certificate with its key, as clean PEM.
type Bundle struct {
	Leaf *x509.Certificate
	// Chain has the leaf first.
	Chain, Key []byte
}

// ReadBundle takes PEM files as people have them. The two may be the same file. No error quotes either.
func ReadBundle(chainFile string, chain []byte, keyFile string, key []byte) (*Bundle, error) {
	certs, err := readChain(chain)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", chainFile, err)
	}
	signer, err := readKey(key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", keyFile, err)
	}
	leaf := slices.IndexFunc(certs, func(cert *x509.Certificate) bool { return certifies(cert, signer) })
	if leaf < 0 {
		return nil, fmt.Errorf("%s: the key does not match any certificate in %s; give the key that the certificate was requested with", keyFile, chainFile)
	}
	der, err := x509.MarshalPKCS8PrivateKey(signer)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", keyFile, err)
	}
	bundle := &Bundle{Leaf: certs[leaf], Key: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})}
	for _, cert := range slices.Concat(certs[leaf:leaf+1], certs[:leaf], certs[leaf+1:]) {
		bundle.Chain = append(bundle.Chain, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	if _, err := tls.X509KeyPair(bundle.Chain, bundle.Key); err != nil {
		return nil, fmt.Errorf("%s: TLS cannot use it: %w", chainFile, err)
	}
	return bundle, nil
}

// Names are the host names, in lower case, and the IP addresses that the certificate covers.
func (b *Bundle) Names() []string {
	names := []string{}
	for _, name := range b.Leaf.DNSNames {
		names = append(names, strings.ToLower(name))
	}
	for _, ip := range b.Leaf.IPAddresses {
		names = append(names, ip.String())
	}
	return names
}

// readBlocks gives the blocks whose type ends in a suffix. To convert is the command that makes PEM of the DER form.
func readBlocks(data []byte, suffix, convert string) (blocks []*pem.Block, err error) {
	const begin, byteOrderMark = "-----BEGIN ", "\ufeff"
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errors.New("it is empty")
	case bytes.Contains(data, []byte(begin)):
	case len(data) > 1 && data[0] == 0x30 && (data[1] >= 0x80 || int(data[1]) == len(data)-2): // an ASN.1 sequence and its length
		return nil, fmt.Errorf("it is DER or PKCS #12, not PEM; convert it with `%s` or `openssl pkcs12 -noenc -in FILE`", convert)
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return nil, errors.New("it is UTF-16 text; save it as UTF-8")
	default:
		return nil, errors.New("it is not PEM: no line starts with -----BEGIN")
	}
	// Each is decoded by itself, since pem.Decode passes over a damaged block, and one that follows another on the same line.
	for i, part := range bytes.Split(bytes.ReplaceAll(data, []byte(byteOrderMark), nil), []byte(begin))[1:] {
		block, _ := pem.Decode(append([]byte(begin), part...))
		if block == nil {
			return nil, fmt.Errorf("PEM block %d is damaged or cut short", i+1)
		}
		if strings.HasSuffix(block.Type, suffix) {
			blocks = append(blocks, block)
		}
	}
	return blocks, nil
}

func readChain(data []byte) ([]*x509.Certificate, error) {
	blocks, err := readBlocks(data, "CERTIFICATE", "openssl x509 -inform der -in FILE")
	if err != nil {
		return nil, err
	}
	if len(blocks) == 0 {
		return nil, errors.New("it holds no certificate: no line is -----BEGIN CERTIFICATE-----")
	}
	certs := make([]*x509.Certificate, len(blocks))
	for i, block := range blocks {
		if certs[i], err = x509.ParseCertificate(block.Bytes); err != nil {
			return nil, fmt.Errorf("certificate %d cannot be read: %w", i+1, err)
		}
	}
	return certs, nil
}

func readKey(data []byte) (crypto.Signer, error) {
	blocks, err := readBlocks(data, "PRIVATE KEY", "openssl pkey -inform der -in FILE")
	switch {
	case err != nil:
		return nil, err
	case len(blocks) == 0:
		return nil, errors.New("it holds no private key; name the file that does as the key")
	case len(blocks) > 1:
		return nil, fmt.Errorf("it holds %d private keys; leave only the certificate's own", len(blocks))
	case blocks[0].Type == "ENCRYPTED PRIVATE KEY" || strings.Contains(blocks[0].Headers["Proc-Type"], "ENCRYPTED"):
		return nil, errors.New("the key is encrypted; take its passphrase off with `openssl pkey -in FILE`")
	}
	der := blocks[0].Bytes
	if key, err := PrivateKey(der).signer(); err == nil {
		return key, nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	return nil, errors.New("the key is damaged, or is not an RSA, ECDSA or Ed25519 key that TLS can use")
}
