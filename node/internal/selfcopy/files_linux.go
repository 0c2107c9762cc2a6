package selfcopy

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"strings"
)

// self is the running binary, even if its file has since been replaced.
const self = "/proc/self/exe"

// ownFiles maps the name of each file of a copy to its source.
func ownFiles() (map[string]string, error) {
	files := map[string]string{programName: self}
	loader, err := interpreter(self)
	if err != nil || loader == "" {
		return files, err
	}
	files[loaderName] = loader
	// The loader has already found every library that the binary needs.
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(maps)) {
		start := strings.IndexByte(line, '/')
		if start < 0 || !strings.Contains(line[start:], ".so") {
			continue
		}
		path := strings.TrimSuffix(strings.TrimSpace(line[start:]), " (deleted)")
		if name := libraryName(path); name != "" {
			files[name] = path
		}
	}
	return files, nil
}

// interpreter is the loader of a dynamically linked program, and empty for a static one.
func interpreter(path string) (string, error) {
	program, err := elf.Open(path)
	if err != nil {
		return "", err
	}
	defer program.Close()
	for _, segment := range program.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(segment.Open())
			return string(bytes.TrimRight(name, "\x00")), err
		}
	}
	return "", nil
}

// libraryName is the name that the loader looks for, and empty for what is not a library.
func libraryName(path string) string {
	library, err := elf.Open(path)
	if err != nil {
		return ""
	}
	defer library.Close()
	names, err := library.DynString(elf.DT_SONAME)
	if err != nil || len(names) == 0 {
		return ""
	}
	return names[0]
}
