package testbed

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// BusyboxImage is in every engine. It has busybox's programs in /bin, a /tmp,
// and the users root and nobody (65534).
const BusyboxImage = "busybox:testbed"

// An ImageFile is a file of an image: a directory if Path ends in a slash, a
// symbolic link if Link is set, and otherwise a regular file.
type ImageFile struct {
	Path string
	Mode int64
	Data []byte
	Link string
}

// BusyboxFiles returns the files of BusyboxImage.
func BusyboxFiles() ([]ImageFile, error) {
	path, err := Program("busybox", "busybox-static")
	if err != nil {
		return nil, err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if binary, err := elf.NewFile(bytes.NewReader(program)); err != nil || binary.Section(".interp") != nil {
		return nil, fmt.Errorf("a statically linked busybox (Debian's package busybox-static) is %w", ErrUnavailable)
	}
	applets, err := exec.Command(path, "--list").Output()
	if err != nil {
		return nil, fmt.Errorf("list busybox's programs: %w", err)
	}
	files := []ImageFile{
		{Path: "bin/", Mode: 0o755},
		{Path: "bin/busybox", Mode: 0o755, Data: program},
		{Path: "etc/", Mode: 0o755},
		{Path: "etc/passwd", Mode: 0o644, Data: []byte("root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")},
		{Path: "etc/group", Mode: 0o644, Data: []byte("root:x:0:\nnogroup:x:65534:\n")},
		{Path: "tmp/", Mode: 0o1777},
	}
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			files = append(files, ImageFile{Path: "bin/" + applet, Mode: 0o777, Link: "busybox"})
		}
	}
	return files, nil
}

// ProgramFiles returns one of this machine's programs as /bin/NAME, with the libraries that it needs.
func ProgramFiles(name, debianPackage string) ([]ImageFile, error) {
	path, err := Program(name, debianPackage)
	if err != nil {
		return nil, err
	}
	sources := map[string]string{"bin/" + name: path}
	needs, _ := exec.Command("ldd", path).Output() // it fails for a static program
	for word := range strings.FieldsSeq(string(needs)) {
		if library, ok := strings.CutPrefix(word, "/"); ok {
			sources[library] = word
		}
	}
	var files []ImageFile
	for to, from := range sources {
		data, err := os.ReadFile(from)
		if err != nil {
			return nil, err
		}
		files = append(files, ImageFile{Path: to, Mode: 0o755, Data: data})
	}
	return files, nil
}
