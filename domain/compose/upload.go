package compose

import (
	"context"
	"fmt"
	"maps"

	"github.com/compose-spec/compose-go/v2/consts"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"

	"serviced/domain"
)

// uploadDir is never looked at. Its name is that of a project that is given no other.
const uploadDir = "/app"

// Upload is a Compose file from another machine.
type Upload struct {
	Name    string // for messages
	Content []byte
	// Project takes the place of the name that the file gives.
	Project   string
	Variables map[string]string
}

// ReadUpload is Read that uses none of this machine's files and variables. A file that needs another is refused.
func ReadUpload(upload Upload) (t *domain.Template, warnings []string, err error) {
	r := &reader{upload: &upload}
	if len(upload.Content) > maxFileBytes {
		r.faultIn(upload.Name, 0, "it is larger than %d MiB", maxFileBytes>>20)
	} else if content, ok := r.decode(upload.Name, upload.Content); ok {
		r.addText(upload.Name, content)
	}
	for _, s := range r.sources {
		for _, document := range s.documents {
			if _, line := descend(document, "include"); line > 0 {
				r.fault("include", "%v", notUploaded("what it names"))
			}
		}
	}
	return r.finish()
}

func (u *Upload) variables() types.Mapping {
	env := types.Mapping{}
	maps.Copy(env, u.Variables)
	if u.Project != "" {
		env[consts.ComposeProjectName] = u.Project
	}
	return env
}

// seal turns off each way in which the library looks at this machine. Resolving paths would follow links, and expand ~.
func seal(o *loader.Options) {
	o.ResourceLoaders, o.SkipInclude, o.ResolvePaths = []loader.ResourceLoader{noFiles{}}, true, false
}

// noFiles comes before the library's own loader, and refuses everything.
type noFiles struct{}

func (noFiles) Accept(string) bool { return true }

func (noFiles) Load(_ context.Context, path string) (string, error) { return "", notUploaded(path) }

func (noFiles) Dir(path string) string { return path }

func notUploaded(name string) error {
	return fmt.Errorf("%s is not part of the upload; put its content in the Compose file, or run `serviced apply` where the files are", name)
}
