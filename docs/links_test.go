package docs_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryLinkResolves(t *testing.T) {
	project := os.DirFS("..")
	pages := pagesOf(t, project)
	require.Contains(t, pages, "docs/tutorial.md")
	for _, fault := range brokenLinks(project, pages) {
		t.Error(fault)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	project := fstest.MapFS{
		"README.md": {Data: []byte("[a](docs/a.md#the-x-y-key) [b](docs/a.md#the-x-y-key-1) [c](docs) [d](https://example.com) `[e](code)`\n" +
			"[f](docs/b.md) [g](docs/a.md#comment) [`h`](#a) [i](../outside)\n")},
		"docs/a.md": {Data: []byte("# The `x-y` key?\n```sh\n# comment [j](code)\n```\n## The x-y key\n[k](../README.md) [l](#the-x-y-key)\n")},
	}
	assert.Equal(t, []string{
		"README.md:2: docs/b.md: no such file",
		"README.md:2: docs/a.md#comment: no such heading",
		"README.md:2: #a: no such heading",
		"README.md:2: ../outside: no such file",
	}, brokenLinks(project, pagesOf(t, project)))
}

// A page has the anchors that GitHub gives its headings, and each line's relative links.
type page struct {
	anchors []string
	links   [][]string
}

func pagesOf(t *testing.T, project fs.FS) map[string]page {
	pages := map[string]page{}
	require.NoError(t, fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", ".cache", "dist", "node_modules"}, entry.Name()):
			return fs.SkipDir
		case path.Ext(name) != ".md":
			return nil
		}
		text, err := fs.ReadFile(project, name)
		pages[name] = readPage(string(text))
		return err
	}))
	return pages
}

var (
	heading     = regexp.MustCompile(`^#{1,6} (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	code        = regexp.MustCompile("`[^`]*`")
	relative    = regexp.MustCompile(`\]\(([^):]+)\)`)
)

func readPage(text string) (p page) {
	fenced := false
	for line := range strings.Lines(text) {
		var links []string
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			fenced = !fenced
		} else if !fenced {
			if title := heading.FindStringSubmatch(line); title != nil {
				p.addAnchor(title[1])
			}
			for _, link := range relative.FindAllStringSubmatch(code.ReplaceAllString(line, ""), -1) {
				links = append(links, link[1])
			}
		}
		p.links = append(p.links, links)
	}
	return p
}

func (p *page) addAnchor(title string) {
	plain := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title), ""), " ", "-")
	anchor := plain
	for n := 1; slices.Contains(p.anchors, anchor); n++ {
		anchor = fmt.Sprint(plain, "-", n)
	}
	p.anchors = append(p.anchors, anchor)
}

func brokenLinks(project fs.FS, pages map[string]page) (faults []string) {
	for name, p := range pages {
		for i, links := range p.links {
			for _, link := range links {
				file, anchor, anchored := strings.Cut(link, "#")
				target := name
				if file != "" {
					target = path.Join(path.Dir(name), file)
				}
				if _, err := fs.Stat(project, target); err != nil {
					faults = append(faults, fmt.Sprintf("%s:%d: %s: no such file", name, i+1, link))
				} else if anchored && !slices.Contains(pages[target].anchors, anchor) {
					faults = append(faults, fmt.Sprintf("%s:%d: %s: no such heading", name, i+1, link))
				}
			}
		}
	}
	return faults
}
