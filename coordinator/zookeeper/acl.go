package zookeeper

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/go-zookeeper/zk"

	"serviced/coordinator"
)

// maxPlainBytes keeps a login well within a link's first buffer.
const maxPlainBytes = 512

// credentials is an identity in the digest scheme. An ordinary one is used as it is, so that other
// clients can log in with it. The scheme ends the name at a colon and reads both in the server's
// locale, so any other identity gets a plain name, and a password that stands for the whole pair.
func credentials(id coordinator.Identity) (user, password string) {
	user = strings.Map(func(r rune) rune {
		if r == ':' || unusual(r) {
			return '_'
		}
		return r
	}, id.Name)
	if user == id.Name && !strings.ContainsFunc(id.Password, unusual) && len(user)+len(id.Password) <= maxPlainBytes {
		return user, id.Password
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(id.Name), id.Name, id.Password))
	return user[:min(len(user), maxPlainBytes)], hex.EncodeToString(sum[:])
}

func unusual(r rune) bool { return r < ' ' || r > '~' }

func toACL(grants []coordinator.Grant) []zk.ACL {
	acl := make([]zk.ACL, 0, len(grants))
	for _, grant := range grants {
		var perms int32
		if grant.Rights&coordinator.Read != 0 {
			perms |= zk.PermRead
		}
		if grant.Rights&coordinator.Write != 0 {
			perms |= zk.PermWrite
		}
		if grant.Rights&coordinator.Manage != 0 {
			perms |= zk.PermCreate | zk.PermDelete
		}
		user, password := credentials(grant.To)
		acl = append(acl, zk.DigestACL(perms, user, password)...)
	}
	return acl
}
