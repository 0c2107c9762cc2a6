package volume

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"strings"

	"serviced/domain"
	"serviced/internal/format"
)

// A disk's root is VOLUMES-DIR/CLUSTER, or MOUNT/serviced-CLUSTER. It holds:
//
//	.in-use, .mark-MARK               show that the disk is mounted
//	.work/HOST/...                    copies on their way in or out, and scratch
//	APP/NAME.GENERATION/data          what containers mount
//	APP/NAME.GENERATION/copy.json     says which copy this is
//	APP/NAME.GENERATION/unused.json   says what was restored there, until an instance first uses it
const (
	inUseFile  = ".in-use"
	markPrefix = ".mark-"
	workDir    = ".work"
	dataDir    = "data"
	labelFile  = "copy.json"
	unusedFile = "unused.json"

	fileFormat format.Version = 1

	maxEscaped = 160
)

// key names a copy on its disk. It is also what the copy's label says.
type key struct {
	App, Name  string
	Generation int64
}

func keyOf(appID string, c domain.Copy) key {
	return key{App: appID, Name: c.Name, Generation: c.Generation}
}

func (k key) path() string {
	return filepath.Join(escape(k.App), fmt.Sprintf("%s.%d", escape(k.Name), k.Generation))
}

// escape makes one file name of any text. Different texts give different names, even where case is ignored.
func escape(text string) string {
	var name strings.Builder
	for i, b := range []byte(text) {
		switch {
		case 'a' <= b && b <= 'z', 'A' <= b && b <= 'Z', '0' <= b && b <= '9', b == '_', i > 0 && (b == '-' || b == '.'):
			name.WriteByte(b)
		case b == '/':
			name.WriteByte('+')
		default:
			fmt.Fprintf(&name, "%%%02x", b)
		}
	}
	if 0 < name.Len() && name.Len() <= maxEscaped && name.String() == strings.ToLower(name.String()) {
		return name.String()
	}
	sum := sha256.Sum256([]byte(text))
	return name.String()[:min(name.Len(), maxEscaped)] + "~" + hex.EncodeToString(sum[:10])
}
