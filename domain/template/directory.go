package template

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"serviced/domain"
)

const (
	configsDir = "-CONFIGS-"
	filtersDir = "FILTERS"
	// maxDirectoryDepth keeps a compiled template within maxDepth, so that it can be read back.
	maxDirectoryDepth = 32
)

// Compile reads a template from a directory or a file, as Parse does. Each ImageID that is a key
// of images is replaced by its value; an empty value turns the service into a process.
func Compile(path string, images map[string]string) (t *domain.Template, warnings []string, err error) {
	c := newCompiler(images)
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		t = c.rootDirectory(path)
	} else if content, ok := c.readFile(path); ok {
		t = c.file(path, content)
	}
	return c.finish(t)
}

func (c *compiler) rootDirectory(dir string) *domain.Template {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		c.unreadable(dir, err)
		return nil
	}
	def, found := c.directory(dir, filepath.Base(absolute), 0)
	if !found {
		c.faultIn(dir, 0, "the directory holds no service.json or service.yaml")
	}
	return templateOf(&def)
}

// directory reads the service that a directory defines, and all below it.
func (c *compiler) directory(dir, name string, depth int) (def domain.Definition, found bool) {
	file := c.serviceFile(dir)
	if file == "" {
		return def, false
	}
	if depth > maxDirectoryDepth {
		c.faultIn(dir, 0, "services are nested more than %d deep", maxDirectoryDepth)
		return def, true
	}
	if !c.admitServices(top(&document{name: dir}), 1) {
		return def, true
	}
	var at *place
	if content, ok := c.readRegular(file); ok {
		at = readMap(c.report, file, content, "a service")
	}
	c.places = append(c.places, at)
	children := c.children(dir, depth)
	if at == nil {
		return def, true
	}
	if decode(c.report, at, at.doc.root, &def); len(def.Services) > 0 {
		c.warn(at.field("Services"), "is ignored: in a directory, the children are the subdirectories")
	}
	def.Name, def.Services = name, children
	c.configs(at, filepath.Join(dir, configsDir), &def)
	c.filters(filepath.Join(dir, filtersDir), &def)
	c.definition(at, &def)
	return def, true
}

// serviceFile is the path of the directory's definition, if it has one.
func (c *compiler) serviceFile(dir string) (file string) {
	for _, name := range []string{"service.json", "service.yaml", "service.yml"} {
		path := filepath.Join(dir, name)
		switch _, err := os.Lstat(path); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			c.unreadable(dir, err)
			return ""
		case file != "":
			c.faultIn(path, 0, "%s defines the same service: keep only one", filepath.Base(file))
		default:
			file = path
		}
	}
	return file
}

func (c *compiler) children(dir string, depth int) (children []domain.Definition) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		c.unreadable(dir, err)
	}
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && name != configsDir && name != filtersDir {
			if child, found := c.directory(filepath.Join(dir, name), name, depth+1); found {
				children = append(children, child)
			}
		}
	}
	return children
}

// configs makes each file below dir the content of the config file with its path.
func (c *compiler) configs(at *place, dir string, def *domain.Definition) {
	if !isDir(dir) {
		return
	}
	at.doc.included = map[string]string{}
	if def.ConfigFiles == nil {
		def.ConfigFiles = map[string]domain.ConfigFile{}
	}
	err := fs.WalkDir(os.DirFS(dir), ".", func(relative string, entry fs.DirEntry, err error) error {
		switch path := filepath.Join(dir, relative); {
		case c.read.overflows():
			return fs.SkipAll
		case err != nil:
			c.unreadable(path, err)
		case entry.IsDir():
		case isDir(path):
			c.warnIn(path, 0, "is a link to a directory, and is skipped")
		default:
			name := "/" + relative
			file := def.ConfigFiles[name]
			file.Content = c.readText(path)
			def.ConfigFiles[name] = file
			at.doc.included[at.field("ConfigFiles").entry(name).field("Content").key()] = path
		}
		return nil
	})
	if err != nil {
		c.unreadable(dir, err)
	}
}

func (c *compiler) filters(dir string, def *domain.Definition) {
	if !isDir(dir) {
		return
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		c.unreadable(dir, err)
	}
	def.LogFilters = map[string]string{}
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".conf"); ok && !entry.IsDir() {
			def.LogFilters[name] = c.readText(filepath.Join(dir, entry.Name()))
		}
	}
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// readText reads a file that goes into the template byte for byte, which JSON can do only for UTF-8.
func (c *compiler) readText(path string) string {
	if c.read.overflows() {
		return "" // an earlier file has the fault
	}
	content, _ := c.readRegular(path)
	if !utf8.Valid(content) {
		c.faultIn(path, 0, "is not UTF-8 text, so a template cannot hold it")
		return ""
	}
	text := string(content)
	c.read.values++
	switch c.read.addText(text); {
	case c.read.values > maxValues:
		c.faultIn(path, 0, "the template holds more than %d values", maxValues)
	case c.read.bytes > maxDocumentBytes:
		c.faultIn(path, 0, "%s", tooMuchText(0).message)
	}
	return text
}

// readRegular refuses a pipe or a device, which might never end.
func (c *compiler) readRegular(path string) ([]byte, bool) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		c.faultIn(path, 0, "is not a regular file")
		return nil, false
	}
	return c.readFile(path)
}

func (c *compiler) readFile(path string) ([]byte, bool) {
	if c.bytesRead > maxDocumentBytes {
		return nil, false // an earlier file has the fault
	}
	file, err := os.Open(filepath.Clean(path))
	if err != nil {
		c.unreadable(path, err)
		return nil, false
	}
	content, err := io.ReadAll(io.LimitReader(file, int64(maxDocumentBytes-c.bytesRead+1)))
	if err := errors.Join(err, file.Close()); err != nil {
		c.unreadable(path, err)
		return nil, false
	}
	if c.bytesRead += len(content); c.bytesRead > maxDocumentBytes {
		c.faultIn(path, 0, "makes the template larger than %d MiB", maxDocumentBytes>>20)
		return nil, false
	}
	return content, true
}

func (c *compiler) unreadable(path string, err error) {
	if known, ok := errors.AsType[*fs.PathError](err); ok {
		err = known.Err
	}
	c.faultIn(path, 0, "cannot be read: %v", err)
}
