package imports

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strings"
	"syscall"
)

const (
	hostsFile  = "/etc/hosts"
	blockStart = "# serviced: the names of this application"
	blockEnd   = "# serviced: end"
	// maxHostsBytes bounds what is read of a file that the command may have filled.
	maxHostsBytes = 4 << 20
)

type hostEntry struct {
	name string
	addr netip.Addr
}

// validName allows underscores, as Compose does, but nothing that a resolver would read as an address or as this machine.
func validName(name string) bool {
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if label == "" || len(label) > 63 || strings.Trim(label, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") != "" {
			return false
		}
	}
	last := labels[len(labels)-1]
	return len(name) <= 253 && strings.Trim(last, "0123456789") != "" && !strings.EqualFold(last, "localhost")
}

// withBlock is a hosts file whose block has the entries that the rest of it lacks. Lines stay
// where they are as far as they can, since a resolver may be half way through the file.
func withBlock(content string, entries []hostEntry) string {
	before, block, after := cutBlock(content)
	taken := map[string]bool{}
	for line := range strings.Lines(before + after) {
		line, _, _ = strings.Cut(line, "#")
		for name := range strings.FieldsSeq(strings.ToLower(line)) {
			taken[name] = true
		}
	}
	var lines []string
	unwritten := map[string]bool{}
	for _, entry := range entries {
		if name := strings.ToLower(entry.name); validName(name) && !taken[name] {
			line := fmt.Sprintf("%s\t%s\n", entry.addr, name)
			lines, unwritten[line], taken[name] = append(lines, line), true, true
		}
	}
	if len(lines) == 0 {
		return before + after
	}
	var result strings.Builder
	result.WriteString(before)
	if before != "" && !strings.HasSuffix(before, "\n") {
		result.WriteString("\n")
	}
	result.WriteString(blockStart + "\n")
	for _, line := range append(block, lines...) {
		if unwritten[line] {
			delete(unwritten, line)
			result.WriteString(line)
		}
	}
	return result.String() + blockEnd + "\n" + after
}

// cutBlock takes out the block, and any copy of it. If somebody has deleted its last line, it holds only the addresses of ours.
func cutBlock(content string) (before string, block []string, after string) {
	var first, rest strings.Builder
	outside, open := &first, false
	endsLeft := 0
	for line := range strings.Lines(content) {
		if strings.TrimSuffix(line, "\n") == blockEnd {
			endsLeft++
		}
	}
	for line := range strings.Lines(content) {
		text := strings.TrimSuffix(line, "\n")
		if text == blockEnd {
			endsLeft--
		}
		switch {
		case text == blockStart:
			outside, open = &rest, true
		case open && text == blockEnd:
			open = false
		case open && (endsLeft > 0 || strings.HasPrefix(line, fmt.Sprintf("%d.%[1]d.", rangeByte))):
			block = append(block, line)
		default:
			outside.WriteString(line)
		}
	}
	return first.String(), block, rest.String()
}

// updateHosts writes in place, because the file is a mount point, and with one write that covers
// all of the old content, so that a reader never finds it empty.
func updateHosts(path string, entries []hostEntry) (err error) {
	file, err := os.OpenFile(path, os.O_RDWR|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxHostsBytes {
		return errors.Join(err, fmt.Errorf("%s is not a plain file of at most %d MiB", path, maxHostsBytes>>20))
	}
	old, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	next := withBlock(string(old), entries)
	if next == string(old) {
		return nil
	}
	surplus := max(len(old)-len(next), 0)
	if _, err := file.WriteAt([]byte(next+strings.Repeat("\n", surplus)), 0); err != nil || surplus == 0 {
		return err
	}
	return file.Truncate(int64(len(next)))
}
