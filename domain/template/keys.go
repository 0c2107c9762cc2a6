package template

import (
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/xrash/smetrics"

	"serviced/domain"
)

// shape is the keys of one kind of map in the format. They are the fields of its Go type.
type shape struct {
	fields  []reflect.StructField
	byLower map[string]int
}

// shapes holds the shape of every struct in a template, a deployed service, a job or a file of cards.
var shapes = sync.OnceValue(func() map[reflect.Type]*shape {
	all := map[reflect.Type]*shape{}
	addShapes(all, reflect.TypeFor[domain.Template]())
	addShapes(all, reflect.TypeFor[domain.Service]())
	addShapes(all, reflect.TypeFor[cardsFile]())
	addShapes(all, reflect.TypeFor[jobFile]())
	return all
})

func addShapes(all map[reflect.Type]*shape, t reflect.Type) {
	for t.Kind() == reflect.Slice || t.Kind() == reflect.Map || t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || all[t] != nil {
		return
	}
	s := &shape{byLower: map[string]int{}}
	all[t] = s
	for _, field := range reflect.VisibleFields(t) {
		if field.IsExported() && !field.Anonymous {
			s.byLower[strings.ToLower(field.Name)] = len(s.fields)
			s.fields = append(s.fields, field)
			addShapes(all, field.Type)
		}
	}
}

const maxKeyLength = 40

// likelyKey is the key that an unknown one was probably meant to be, if there is one.
func (s *shape) likelyKey(unknown string) string {
	if len(unknown) > maxKeyLength || isRemark(unknown) {
		return ""
	}
	plain := strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, unknown)
	for _, name := range synonyms(plain) {
		if i, ok := s.byLower[name]; ok {
			return s.fields[i].Name
		}
	}
	best, bestDistance := "", 3
	for _, field := range s.fields {
		name := strings.ToLower(field.Name)
		distance := smetrics.WagnerFischer(plain, name, 1, 1, 1)
		// Short words are all near each other, so there two changes count only as a swap of letters.
		near := distance <= 1 && len(name) > 2 || len(name) > 5 || sameLetters(plain, name)
		if near && distance < bestDistance {
			best, bestDistance = field.Name, distance
		}
	}
	return best
}

// isRemark knows the keys that authors use for comments and YAML anchors, and those that older releases wrote.
func isRemark(key string) bool {
	key = strings.ToLower(key)
	return strings.IndexAny(key, "#/_.") == 0 || strings.HasPrefix(key, "x-") ||
		slices.Contains([]string{"comment", "comments", "tasks", "runs", "vhosts"}, key)
}

// synonyms are our keys for a word that other formats use, or that belongs to the other form of a service.
func synonyms(word string) []string {
	switch word {
	case "image":
		return []string{"imageid"}
	case "cmd", "command", "startup", "entrypoint":
		return []string{"command", "startup", "script"}
	case "env":
		return []string{"environment", "variable"}
	case "replicas", "count", "scale", "instancelimits":
		return []string{"count", "instances", "default"}
	case "memory", "ram":
		return []string{"ramcommitment"}
	case "cpu", "cpus", "cores":
		return []string{"cpucommitment"}
	case "user":
		return []string{"runas", "owner"}
	case "port", "ports":
		return []string{"portnumber", "endpoints", "tcp"}
	case "mode":
		return []string{"permissions", "permission"}
	case "depends", "dependencies", "requires", "needs", "after":
		return []string{"dependson"}
	case "arguments":
		return []string{"args"}
	case "workdir", "cwd", "workingdirectory":
		return []string{"workingdir"}
	case "stopgraceperiod", "stoptimeout":
		return []string{"stopseconds"}
	case "updateconfig", "updatepolicy":
		return []string{"update"}
	case "parallelism", "maxparallel", "batch":
		return []string{"batchsize", "parallelism"}
	case "deadline":
		return []string{"deadlineseconds"}
	case "revert", "rollback", "autorollback":
		return []string{"autorevert"}
	case "global":
		return []string{"everyhost"}
	case "url", "httpget":
		return []string{"http", "path"}
	case "test":
		return []string{"exec"}
	case "retries":
		return []string{"killcountlimit"}
	case "path", "target", "filename":
		return []string{"file"}
	case "children":
		return []string{"services"}
	case "completions":
		return []string{"count"}
	case "backofflimit", "maxretries", "retry", "attempts":
		return []string{"retries"}
	case "timeout", "deadlineseconds", "activedeadlineseconds", "timeoutseconds":
		return []string{"deadline", "timeout"}
	case "backoffseconds", "durationseconds", "killatseconds":
		return []string{strings.TrimSuffix(word, "seconds")}
	case "cron", "every":
		return []string{"schedule"}
	case "tz", "zone":
		return []string{"timezone"}
	case "concurrencypolicy":
		return []string{"overlap"}
	case "application":
		return []string{"app"}
	case "rate", "rps", "qps", "frequency":
		return []string{"rate", "amount"}
	case "parameters":
		return []string{"params"}
	case "workers":
		return []string{"maxworkers"}
	case "idle":
		return []string{"idleseconds"}
	case "minimum", "maximum":
		return []string{word[:3]}
	default:
		return nil
	}
}

func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
}
