package supervisor

import (
	"os"
	"slices"
	"syscall"
)

// joinDeviceGroups lets a user other than root open its cards, whose nodes belong to a group such as the host's render.
func (p *program) joinDeviceGroups(devices []string) {
	if p.credential == nil {
		return
	}
	for _, device := range devices {
		info, err := os.Stat(device)
		if err != nil || info.Mode()&0o006 == 0o006 {
			continue
		}
		// The group root would open much more than the card.
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Gid != 0 && !slices.Contains(p.credential.Groups, stat.Gid) {
			p.credential.Groups = append(p.credential.Groups, stat.Gid)
		}
	}
}
