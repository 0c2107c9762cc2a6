//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/image"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
)

// A lesson is a block of the tutorial. Its first line says on which machines it is typed, and whether it is repeated.
type lesson struct {
	machines []string
	repeated bool
	script   string
	// output matches what the page shows after it, and has a group if that is a TOKEN. It is nil if the page shows nothing.
	output *regexp.Regexp
}

func readLessons(t *testing.T, page string) (lessons []lesson) {
	blocks := regexp.MustCompile("(?s)```sh\n# On ([^\n]*)\n(.*?)```\n(?:\n```text\n(.*?)```)?").FindAllStringSubmatch(page, -1)
	require.Len(t, blocks, strings.Count(page, "```sh"), "each block says where it is typed")
	outputs := 0
	for _, block := range blocks {
		where, _, repeated := strings.Cut(block[1], ", until ")
		l := lesson{machines: regexp.MustCompile(", | and ").Split(where, -1), repeated: repeated, script: block[2]}
		if shown := regexp.QuoteMeta(strings.Join(strings.Fields(block[3]), " ")); shown != "" {
			l.output = regexp.MustCompile("^" + strings.NewReplacer("…", ".*", "TOKEN", `(\S+)`).Replace(shown) + "$")
			outputs++
		}
		lessons = append(lessons, l)
	}
	require.Equal(t, strings.Count(page, "```text"), outputs, "each output comes straight after its commands, or it is not compared")
	return lessons
}

// These are all the lines that the test does not run as they are.
const (
	installLine  = "apt update && apt install --yes curl docker.io zookeeperd ./serviced_*_amd64.deb\n"
	joinLine     = "serviced zookeeper join\n"
	startLine    = "systemctl enable --now serviced\n"
	powerOffLine = "systemctl poweroff --force --force\n"
)

// A pupil follows the tutorial.
type pupil struct {
	*operator
	lab   *lab
	boxes map[string]*box
	token string
}

func TestTutorial(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/tutorial.md")
	require.NoError(t, err)
	example, err := os.ReadFile("../examples/guestbook.yaml")
	require.NoError(t, err)
	require.Contains(t, string(page), strings.SplitN(string(example), "\n", 3)[2], "the page has the example, less its first comment")
	_, err = testbed.Program("curl", "curl")
	testbed.Require(t, err)

	l := borrowLab(t)
	p := &pupil{operator: newOperator(t, l.network), lab: l, boxes: map[string]*box{}}
	for i, name := range []string{"one", "two", "three"} {
		renamed := *l.hosts[i]
		renamed.name = name
		p.boxes[name] = p.bootDebian(&renamed)
	}
	for _, lesson := range readLessons(t, strings.ReplaceAll(string(page), "10.0.0.", "10.77.0.")) {
		for _, name := range lesson.machines {
			p.follow(lesson, p.boxes[name])
		}
	}
}

func (p *pupil) follow(l lesson, b *box) {
	switch l.script {
	case installLine:
		p.install(b)
		return
	case powerOffLine:
		p.powerOff(b)
		return
	case joinLine: // a person pastes it
		l.script = "echo TOKEN | " + joinLine
	}
	script, start := strings.CutSuffix(l.script, startLine)
	require.NotRegexp(p.t, `\b(apt|systemctl)\b`, script, "the test has no stand-in for it")
	once := func() error {
		r := b.try("set -e; cd " + p.scratch.Path(b.name) + "\n" + strings.ReplaceAll(script, "TOKEN", p.token))
		said := fmt.Sprintf("%s# %s\n%s\n%s", b.name, script, r.stdout, r.stderr)
		if r.code != 0 {
			return fmt.Errorf("exit %d: %s", r.code, said)
		}
		if l.output != nil {
			match := l.output.FindStringSubmatch(strings.Join(strings.Fields(r.stdout), " "))
			if match == nil {
				return fmt.Errorf("the page shows %s, but: %s", l.output, said)
			}
			if len(match) > 1 {
				p.token = match[1]
			}
		}
		p.t.Log(said)
		return nil
	}
	if l.repeated {
		eventually(p.t, "the output is as on the page", once)
	} else {
		require.NoError(p.t, once())
	}
	if start {
		b.spawn("serviced server")
	}
}

// install does what the packages would, beyond what a box has. With no route out, the engine is also given the images.
func (p *pupil) install(b *box) {
	settings, err := os.ReadFile("../packaging/default/serviced")
	require.NoError(p.t, err)
	// The engine is outside the box, and must see the data directory at the same path.
	settings = fmt.Appendf(settings, "SERVICED_DATA_DIR=%s\n", p.scratch.Path(b.name, "data"))
	b.run(fmt.Sprintf("mkdir %s && install -m 600 %s /etc/default/serviced", p.scratch.Path(b.name), p.write("settings", string(settings))))
	files, err := toolsFiles()
	testbed.Require(p.t, err)
	if _, err := b.engine.Client().ImageInspect(p.t.Context(), toolsImage); err != nil {
		require.NoError(p.t, b.engine.ImportImage(toolsImage, files))
	}
	for name, source := range map[string]string{"redis:7": toolsImage, "busybox:1.36": testbed.BusyboxImage} {
		require.NoError(p.t, b.engine.Client().ImageTag(p.t.Context(), source, name))
		p.t.Cleanup(func() {
			_, err := b.engine.Client().ImageRemove(context.Background(), name, image.RemoveOptions{Force: true})
			assert.NoError(p.t, err)
		})
	}
}

func (p *pupil) powerOff(b *box) {
	for _, host := range p.lab.hosts {
		if host.ip == b.ip {
			require.NoError(p.t, p.lab.cutOff(host))
		}
	}
	b.init.Kill()
	require.NoError(p.t, b.engine.RemoveContainers())
}
