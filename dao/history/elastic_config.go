package history

import (
	"crypto/x509"
	"errors"
	"net/url"
	"strings"
	"unicode"
)

// Elastic is an Elasticsearch or OpenSearch server.
type Elastic struct {
	URL            string
	User, Password string
	// APIKey is in the encoded form that goes in a header.
	APIKey string
	// CA is PEM. Without it the system's authorities are trusted.
	CA []byte
}

// Check finds settings that cannot work. Its errors repeat none of them, since any may hold a secret by mistake.
func (e Elastic) Check() error {
	address, err := url.Parse(e.URL)
	switch {
	case strings.Contains(e.URL, "@"):
		return errors.New("the URL may not hold credentials, since it is shown in lists and logs; give the user and a password file apart from it")
	case err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" || strings.ContainsAny(e.URL, ",?#"):
		return errors.New("give one URL with no query, such as https://search.example.com:9200")
	case e.APIKey != "" && (e.User != "" || e.Password != ""):
		return errors.New("give either an API key, or a user and a password")
	case (e.User == "") != (e.Password == ""):
		return errors.New("a user and a password are needed together")
	case strings.ContainsFunc(e.APIKey, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }):
		return errors.New("the API key must be one word: the value that Elasticsearch calls encoded")
	case len(e.CA) > 0 && address.Scheme != "https":
		return errors.New("a CA is of use only with an https URL")
	case len(e.CA) > 0 && !x509.NewCertPool().AppendCertsFromPEM(e.CA):
		return errors.New("the CA holds no certificate in PEM")
	}
	return nil
}
