// Command typecheck checks that packages and their tests would compile for another system.
// It reads only the declarations of their dependencies, all of which go vet would first compile.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: typecheck GOOS PACKAGES")
		os.Exit(2)
	}
	if err := check(context.Background(), ".", os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// listed is a package as go list describes it.
type listed struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	Module          struct{ Main bool }
}

func check(ctx context.Context, dir, system string, patterns []string) error {
	list := exec.CommandContext(ctx, "go", append([]string{"list", "-json=ImportPath,Dir,GoFiles,ImportMap,Module", "-deps", "-test"}, patterns...)...)
	list.Dir, list.Env, list.Stderr = dir, append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0"), os.Stderr
	out, err := list.Output()
	if err != nil {
		return fmt.Errorf("list the packages for %s: %w", system, err)
	}
	c := checker{positions: token.NewFileSet(), done: map[string]*types.Package{"unsafe": types.Unsafe}}
	for packages := json.NewDecoder(bytes.NewReader(out)); packages.More(); { // dependencies come first
		var p listed
		if err := packages.Decode(&p); err != nil {
			return err
		}
		if c.done[p.ImportPath] != nil || strings.HasSuffix(p.ImportPath, ".test") {
			continue
		}
		if c.done[p.ImportPath], err = c.check(p); err != nil {
			return fmt.Errorf("for %s: %w", system, err)
		}
	}
	return nil
}

type checker struct {
	positions *token.FileSet
	done      map[string]*types.Package
}

func (c checker) check(p listed) (*types.Package, error) {
	var files []*ast.File
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(c.positions, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	var faults []error
	config := types.Config{
		Importer:         importer{c.done, p.ImportMap},
		IgnoreFuncBodies: !p.Module.Main,
		Error:            func(err error) { faults = append(faults, err) },
	}
	path, _, _ := strings.Cut(p.ImportPath, " ") // a test's variant is "PATH [PATH.test]"
	checked, _ := config.Check(path, c.positions, files, nil)
	return checked, errors.Join(faults...)
}

type importer struct {
	done    map[string]*types.Package
	renamed map[string]string
}

func (i importer) Import(path string) (*types.Package, error) {
	if to, ok := i.renamed[path]; ok {
		path = to
	}
	if i.done[path] == nil {
		return nil, fmt.Errorf("go list did not name %s", path)
	}
	return i.done[path], nil
}
