package compose

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/compose-spec/compose-go/v2/consts"
	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/sirupsen/logrus"

	"serviced/domain/template"
)

// project is a loaded Compose project.
type project struct {
	*types.Project
	// written is the project as plain values, with no defaults added, and so holds exactly the keys that were set.
	written map[string]any
}

// load is nil after a fault.
func (r *reader) load() (p *project) {
	defer r.captureLog()()
	defer func() {
		// The library asserts types in places that its schema does not guard.
		if cause := recover(); cause != nil {
			p = nil
			r.faultIn(r.sources[0].name, 0, "a value is not of the kind that Compose expects there: %v", cause)
		}
	}()
	dir, env, err := r.surroundings()
	if err == nil && r.checkExpansion(env) {
		p, err = r.loadProject(dir, env)
	}
	if err != nil {
		r.explain(err)
	}
	if err != nil || p == nil {
		return nil
	}
	for name, s := range p.Services {
		s.Environment = r.environment("services."+name, &s, p.Environment)
		p.Services[name] = s
	}
	return p
}

// surroundings are the project's directory and its variables.
func (r *reader) surroundings() (dir string, env types.Mapping, err error) {
	if r.upload != nil {
		return uploadDir, r.upload.variables(), nil
	}
	env = types.NewMapping(os.Environ())
	if file := filepath.Join(filepath.Dir(r.sources[0].name), ".env"); len(present("", []string{file})) > 0 && !isDir(file) {
		env.Merge(r.envFile(file, env.Resolve))
	}
	dir, err = filepath.Abs(filepath.Dir(r.sources[0].name))
	return dir, env, err
}

func (r *reader) loadProject(dir string, env types.Mapping) (p *project, err error) {
	name := env[consts.ComposeProjectName]
	options := func(o *loader.Options) {
		o.SetProjectName(cmp.Or(name, loader.NormalizeProjectName(filepath.Base(dir))), name != "")
		o.Profiles = strings.FieldsFunc(env[consts.ComposeProfiles], func(r rune) bool { return r == ',' || r == ' ' })
		o.ResourceLoaders = []loader.ResourceLoader{noRemotes{}}
		o.SkipResolveEnvironment, o.SkipResolveLabels = true, true
		if r.upload != nil {
			seal(o)
		}
	}
	details := types.ConfigDetails{WorkingDir: dir, Environment: env}
	for _, s := range r.sources {
		details.ConfigFiles = append(details.ConfigFiles, types.ConfigFile{Filename: s.name, Content: s.content})
	}
	p = new(project)
	if p.Project, err = loader.LoadWithContext(context.Background(), details, options); err != nil {
		return nil, err
	}
	p.written, err = loader.LoadModelWithContext(context.Background(), details, options, func(o *loader.Options) {
		o.SkipNormalization, o.SkipDefaultValues = true, true
	})
	return p, err
}

// environment is a service's own variables over those of its env files. The library would read the files only as UTF-8.
func (r *reader) environment(key string, s *types.ServiceConfig, outer types.Mapping) types.MappingWithEquals {
	own, all := s.Environment.Resolve(outer.Resolve).ToMapping(), types.Mapping{}
	lookUp := func(name string) (string, bool) {
		for _, variables := range []types.Mapping{outer, own, all} {
			if value, ok := variables[name]; ok {
				return value, true
			}
		}
		return "", false
	}
	for _, file := range s.EnvFiles {
		switch missing := r.lacks(file.Path); {
		case missing && !bool(file.Required):
		case missing && r.upload != nil:
			r.fault(key+".env_file", "%v", notUploaded(file.Path))
		case missing:
			r.fault(key+".env_file", "there is no file %s", file.Path)
		case file.Format == "raw":
			maps.Copy(all, r.rawEnvFile(file.Path))
		case file.Format != "":
			r.fault(key+".env_file", "the format must be raw or left out, not %q", file.Format)
		default:
			maps.Copy(all, r.envFile(file.Path, lookUp))
		}
	}
	maps.Copy(all, own)
	return all.ToMappingWithEquals()
}

func (r *reader) lacks(name string) bool {
	if r.upload != nil {
		return true
	}
	_, err := os.Stat(name)
	return os.IsNotExist(err)
}

func (r *reader) envFile(name string, lookUp dotenv.LookupFn) types.Mapping {
	content, _ := r.text(name)
	if !r.admitVariables(name, content, lookUp) {
		return nil
	}
	variables, err := dotenv.ParseWithLookup(bytes.NewReader(content), lookUp)
	if err != nil {
		r.faultIn(name, 0, "%v", err)
	}
	return variables
}

func (r *reader) rawEnvFile(name string) types.Mapping {
	content, _ := r.text(name)
	if !r.admitVariables(name, content, nil) {
		return nil
	}
	variables := types.Mapping{}
	for line := range strings.SplitSeq(string(content), "\n") {
		if name, value, ok := strings.Cut(strings.TrimLeft(line, " \t"), "="); ok && !strings.HasPrefix(name, "#") {
			variables[name] = value
		}
	}
	return variables
}

var (
	keyInError     = regexp.MustCompile(`\b(?:services|configs|secrets|volumes|networks)(?:\.[\w\[\]-]+|\[[\w.-]+\])+`)
	serviceInError = regexp.MustCompile(`\bservice "?([\w.-]+)`)
)

// explain gives an error of the library the line of the key or the service that it names.
func (r *reader) explain(err error) {
	message := strings.Join(strings.Fields(strings.TrimSuffix(err.Error(), ": invalid compose project")), " ")
	for _, s := range r.sources {
		message = strings.TrimPrefix(message, "validating "+s.name+": ")
		if cause, ok := strings.CutPrefix(message, "failed to parse "+s.name+": "); ok {
			r.faultIn(s.name, 0, "%s", cause)
			return
		}
	}
	key := keyInError.FindString(message)
	if match := serviceInError.FindStringSubmatch(message); key == "" && match != nil {
		key = "services." + match[1]
	}
	fault := r.at(key, message)
	fault.Key = ""
	r.faults = append(r.faults, fault)
}

// noRemotes refuses what Compose would fetch.
type noRemotes struct{}

func (noRemotes) Accept(path string) bool {
	return strings.Contains(path, "://") || strings.HasPrefix(path, "git@")
}

func (noRemotes) Load(_ context.Context, path string) (string, error) {
	return "", fmt.Errorf("include and extends read only local files, so save a copy of %s and name that", path)
}

func (noRemotes) Dir(path string) string { return path }

// logLock guards logrus's global logger, which is the only place where the library tells of a variable that is not set.
var logLock sync.Mutex

// captureLog keeps the library's log for this reader, until the function that it returns is called.
func (r *reader) captureLog() (release func()) {
	logLock.Lock()
	log := logrus.StandardLogger()
	out, hooks := log.Out, log.ReplaceHooks(logrus.LevelHooks{logrus.WarnLevel: {unsetVariables{r}}})
	log.SetOutput(io.Discard)
	return func() {
		log.SetOutput(out)
		log.ReplaceHooks(hooks)
		logLock.Unlock()
	}
}

// unsetVariables is a hook that turns one kind of log entry into a warning.
type unsetVariables struct{ *reader }

var unsetVariable = regexp.MustCompile(`^The "(\w+)" variable is not set`)

func (unsetVariables) Levels() []logrus.Level { return []logrus.Level{logrus.WarnLevel} }

func (u unsetVariables) Fire(entry *logrus.Entry) error {
	if match := unsetVariable.FindStringSubmatch(entry.Message); match != nil {
		u.warnings = append(u.warnings, template.Fault{
			File:    u.sources[0].name,
			Message: "the variable " + match[1] + " is not set, and is read as empty: set it, or write $$ for a plain $",
		})
	}
	return nil
}
