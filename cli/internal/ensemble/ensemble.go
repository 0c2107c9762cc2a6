// Package ensemble makes Debian machines into a ZooKeeper ensemble with TLS.
//
// Every file of every member follows from one small value, which travels as a token. So the members
// need not talk while they are set up, may be set up in any order, and a repeat changes nothing.
package ensemble

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net/netip"
	"slices"
	"strings"
	"time"

	"serviced/internal/pki"
)

const (
	tokenPrefix = "zookeeper1-"
	secretBytes = 32

	clientPort, quorumPort, electionPort = 2281, 2888, 3888
)

// Ensemble is what the members have in common.
type Ensemble struct {
	// Secret gives every key, the CA's included.
	Secret []byte
	// Issued dates the certificates, in Unix seconds. Of two tokens with one secret, the later holds.
	Issued int64
	// Members count from 1 in ZooKeeper.
	Members []netip.Addr
}

// New makes an ensemble with a random secret.
func New(members []netip.Addr, now time.Time) Ensemble {
	return Ensemble{Secret: pki.NewKey(), Issued: now.Unix(), Members: members}
}

// Renewed is the same ensemble with new certificates.
func (e Ensemble) Renewed(now time.Time) Ensemble {
	e.Issued = max(now.Unix(), e.Issued+1)
	return e
}

// Replacing gives one member's place to another machine.
func (e Ensemble) Replacing(old, successor netip.Addr, now time.Time) (Ensemble, error) {
	i := slices.Index(e.Members, old)
	if i < 0 || slices.Contains(e.Members, successor) {
		return e, fmt.Errorf("the members are %s; name one of them, and then an address that is not", e)
	}
	e.Members = slices.Clone(e.Members)
	e.Members[i] = successor
	return e.Renewed(now), nil
}

// Has reports whether these are the members, in any order.
func (e Ensemble) Has(members []netip.Addr) bool {
	sorted := func(list []netip.Addr) []netip.Addr {
		return slices.SortedFunc(slices.Values(list), netip.Addr.Compare)
	}
	return slices.Equal(sorted(e.Members), sorted(members))
}

func (e Ensemble) sharesSecret(other Ensemble) bool { return bytes.Equal(e.Secret, other.Secret) }

// String lists the members, and leaves the secret out.
func (e Ensemble) String() string {
	names := make([]string, len(e.Members))
	for i, member := range e.Members {
		names[i] = member.String()
	}
	return strings.Join(names, ", ")
}

// servers are the members as clients reach them.
func (e Ensemble) servers() []string {
	servers := make([]string, len(e.Members))
	for i, member := range e.Members {
		servers[i] = netip.AddrPortFrom(member, clientPort).String()
	}
	return servers
}

// ParseAddress takes no names: members check each other's certificates by a reverse lookup,
// and Debian resolves a machine's own name to loopback.
func ParseAddress(text string) (netip.Addr, error) {
	address, err := netip.ParseAddr(text)
	if err != nil || !address.IsGlobalUnicast() || address.Zone() != "" {
		return address, fmt.Errorf("%q is not an IP address at which other machines can reach a member; `hostname -I` lists a machine's", text)
	}
	return address.Unmap(), nil
}

// ParseMembers reads the addresses of an ensemble.
func ParseMembers(texts []string) ([]netip.Addr, error) {
	if len(texts) != 3 && len(texts) != 5 {
		return nil, fmt.Errorf("an ensemble has three or five members, not %d", len(texts))
	}
	var members []netip.Addr
	for _, text := range texts {
		address, err := ParseAddress(text)
		if err != nil {
			return nil, err
		}
		if slices.Contains(members, address) {
			return nil, fmt.Errorf("%s is given twice", address)
		}
		members = append(members, address)
	}
	return members, nil
}

// Token is the ensemble as one word, with a checksum that catches a partial paste.
func (e Ensemble) Token() string {
	body := append(binary.BigEndian.AppendUint64(slices.Clone(e.Secret), uint64(e.Issued)), e.String()...)
	return tokenPrefix + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(body)))
}

// ParseToken undoes Token. No error quotes it.
func ParseToken(text string) (Ensemble, error) {
	encoded, ok := strings.CutPrefix(strings.Join(strings.Fields(text), ""), tokenPrefix)
	if !ok {
		return Ensemble{}, errors.New("that is not an ensemble's token: give the one that `serviced zookeeper setup` prints on a member")
	}
	const membersAt = secretBytes + 8
	raw, err := base64.RawURLEncoding.DecodeString(encoded)
	end := len(raw) - crc32.Size
	if err != nil || end <= membersAt || crc32.ChecksumIEEE(raw[:end]) != binary.BigEndian.Uint32(raw[end:]) {
		return Ensemble{}, errors.New("the token is cut short or damaged: copy all of the one that `serviced zookeeper setup` prints on a member")
	}
	members, err := ParseMembers(strings.Split(string(raw[membersAt:end]), ", "))
	if err != nil {
		return Ensemble{}, fmt.Errorf("the token is damaged: %w", err)
	}
	return Ensemble{Secret: raw[:secretBytes], Issued: int64(binary.BigEndian.Uint64(raw[secretBytes:])), Members: members}, nil
}
