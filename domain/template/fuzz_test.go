package template_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
)

// requirePlacedFaults checks that each fault names the file, and a line that it has, and is safe on a terminal.
func requirePlacedFaults(t *testing.T, err error, name string, content []byte) {
	t.Helper()
	for _, line := range faultsOf(t, err) {
		require.False(t, strings.ContainsFunc(line, unicode.IsControl), "%q", line)
	}
	var faults template.Faults
	require.ErrorAs(t, err, &faults)
	for _, fault := range faults {
		if !strings.HasPrefix(fault.Message, "and ") { // the count of those that are left out
			require.Equal(t, name, fault.File, fault)
		}
		require.LessOrEqual(t, fault.Line, len(content)+1, fault)
	}
}

func FuzzService(f *testing.F) {
	f.Add([]byte(`{"Name": "web", "PoolID": "default", "Startup": "serve {{.InstanceID}}", "Instances": 2, "InstanceLimits": {"Min": 1, "Max": 3},
		"RAMCommitment": "1G", "MemoryLimit": 2e9, "Context": {"a": [1, {"b": null}]}, "CreatedAt": "2030-01-02T03:04:05Z"}`))
	f.Add([]byte("Name: db\nPoolID: default\nImageID: postgres\nInstances: 1\nVolumes: [{ResourcePath: data, ContainerPath: /data}]\n" +
		"HealthChecks: {up: {Script: 'true', Interval: 5s}}\nEndpoints: [{Name: sql, Purpose: export, PortNumber: 5432}]\nEnvironment: [A=b]\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		s, _, err := template.ParseService("service", content)
		if err != nil {
			requirePlacedFaults(t, err, "service", content)
			return
		}
		require.NoError(t, template.ValidateService(s))
		printed, err := json.Marshal(s)
		require.NoError(t, err)
		again, _, err := template.ParseService("service", printed)
		require.NoError(t, err, "%s", printed)
		reprinted, err := json.Marshal(again)
		require.NoError(t, err)
		require.Equal(t, string(printed), string(reprinted))
	})
}

// FuzzContext holds our reader of JSON against the standard one, on the one key that takes any value.
func FuzzContext(f *testing.F) {
	f.Add(`{"a": [1, -2.5e3, true, null, "\u00e9\"\\", {}], "": {"b": []}}`)
	f.Add(`"\ud800"`)
	f.Fuzz(func(t *testing.T, value string) {
		var want any
		if !utf8.ValidString(value) || json.Unmarshal([]byte(value), &want) != nil {
			return
		}
		content := []byte(`{"Name": "app", "Services": [{"Name": "web", "Context": {"key": ` + value + `}}]}`)
		parsed, _, err := template.Parse("app.json", content)
		if err != nil {
			requirePlacedFaults(t, err, "app.json", content)
			require.NotContains(t, err.Error(), "not valid JSON")
			return
		}
		require.Equal(t, want, parsed.Services[0].Context["key"])
	})
}

func FuzzEvaluate(f *testing.F) {
	f.Add(`{{range each 3}}{{plus . $.InstanceID | printf "%02d"}}{{end}} {{percentScale .RAMCommitment 0.5 | bytesToMB}}`)
	f.Add(`{{define "a"}}{{.}}{{end}}{{with getContext . "db"}}{{template "a" .port}}{{else}}{{(child . "x").Name}}{{end}}`)
	f.Add(`{{range $k, $v := contextFilter . "d"}}{{$k | js}}{{index $v "port" | html}}{{break}}{{end}}{{(parent .).Name}}`)
	f.Add(`{{slice "abc" 1 | len | uintToInt}}{{if eq .CPUCommitment 0}}{{.CreatedAt.Year}}{{end}} {{{`)
	f.Fuzz(func(t *testing.T, source string) {
		evaluate := func(text string) (string, error) {
			s := domain.Service{ID: "s", DeploymentID: "prod", Startup: "serve", Instances: 2, Settings: domain.Settings{
				Name: "web", RAMCommitment: "1G", Context: map[string]any{"db": map[string]any{"port": 5432.0}},
				ConfigFiles: map[string]domain.ConfigFile{"/a": {Filename: "/a", Content: text}},
			}}
			spec, err := template.NewTree([]domain.Service{s}).Spec("s", 1)
			if err != nil {
				return "", err
			}
			return spec.Files[0].Content, nil
		}
		// Only a text that is too long, or has too many actions, may fail once it is escaped.
		if literal, err := evaluate(template.Literal(source)); len(source) < 10_000 {
			require.NoError(t, err)
			require.Equal(t, source, literal)
		}
		result, err := evaluate(source)
		if err != nil {
			require.Contains(t, faultsOf(t, err)[0], "prod/web: ConfigFiles")
			return
		}
		require.LessOrEqual(t, len(result), 16<<20)
		// Every master must make the same spec.
		again, err := evaluate(source)
		require.NoError(t, err)
		require.Equal(t, result, again)
	})
}

func FuzzJob(f *testing.F) {
	f.Add([]byte("Name: resize\nImageID: busybox\nCommand: echo {{.InstanceID}}\nCount: 100\nParallelism: 10\nRetries: 2\nDeadline: 30m\n"))
	f.Add([]byte("Name: report\nCommand: run\nSchedule: 30 2 * * *\nTimeZone: Europe/Berlin\nKeep: 3\nBackoff: 1.5m\n"))
	f.Add([]byte(`{"Name": "crawl", "Group": "crawlers", "Amount": 50, "Duration": 60, "Params": {"depth": 2}, "Thresholds": ["errors<1"]}`))
	f.Add([]byte("Name: load\nLoadTest: {Service: web, Rate: 500, Duration: 5m, Method: POST, Path: /a?b, Headers: {A: b}, Body: c, Timeout: 2s}\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		job, _, err := template.ParseJob("job", content)
		if err != nil {
			requirePlacedFaults(t, err, "job", content)
			return
		}
		_, err = json.Marshal(job) // it is stored so
		require.NoError(t, err)
		if s := template.JobService(job, "default", time.Unix(0, 0)); s != nil {
			require.NotEmpty(t, s.Runtime())
			require.Positive(t, s.Instances)
		}
		for _, threshold := range job.Thresholds {
			_, err := domain.ParseThreshold(threshold)
			require.NoError(t, err)
		}
	})
}

// FuzzTimetable checks that a schedule which is accepted keeps firing, and only forwards.
func FuzzTimetable(f *testing.F) {
	f.Add("30 2 * * *", "Europe/Berlin", uint32(1_901_000_000))
	f.Add("CRON_TZ=Australia/Lord_Howe */15 * * jan-mar 5-7", "", uint32(1_901_000_000))
	f.Add("0 0 29 2 *", "UTC", uint32(4_000_000_000))
	f.Add("@every 1.5d", "", uint32(0))
	f.Add("@weekly", "Pacific/Apia", uint32(1_325_000_000))
	f.Fuzz(func(t *testing.T, schedule, zone string, start uint32) {
		ticks, err := template.ParseTimetable(domain.Timetable{Schedule: schedule, TimeZone: zone})
		if err != nil {
			require.Regexp(t, `^(Schedule|TimeZone): `, faultsOf(t, err)[0])
			return
		}
		at := time.Unix(int64(start), 0)
		for range 3 {
			next := ticks.Next(at)
			require.True(t, next.After(at), "%s follows %s", next, at)
			at = next
		}
	})
}

func FuzzTTL(f *testing.F) {
	for _, seed := range []string{"90m", " 1.5d", "0", "1e3d", "-1h", "36501d", "NaNd"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ttl, err := template.ParseTTL(text)
		if err != nil {
			require.Equal(t, domain.Invalid, domain.KindOf(err))
			return
		}
		again, err := template.ParseTTL(ttl.String())
		require.NoError(t, err)
		require.Equal(t, ttl, again)
	})
}

func FuzzCards(f *testing.F) {
	f.Add([]byte("- {ID: 0, Vendor: NVIDIA, Model: 4090, Memory: 24G, NUMA: 1, Devices: /dev/nvidia0}\n- {ID: b, Vendor: amd}\n"))
	f.Add([]byte(`{"Cards": [{"ID": "a", "Vendor": "intel", "Devices": ["/dev/dri/renderD128", "/dev/../etc"]}]}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		cards, _, err := template.ParseCards("cards", content)
		if err != nil {
			requirePlacedFaults(t, err, "cards", content)
			return
		}
		require.LessOrEqual(t, len(cards), domain.MaxCards)
		seen := map[string]bool{"": true}
		for _, card := range cards {
			require.False(t, seen[card.ID], "the ID %q", card.ID)
			seen[card.ID] = true
			require.GreaterOrEqual(t, card.Memory, domain.Bytes(0))
			for _, device := range card.Devices {
				require.Equal(t, path.Clean("/"+device), device)
			}
		}
	})
}

func FuzzReadText(f *testing.F) {
	for _, seed := range []string{"\ufeffa\r\nb\r", "\xff\xfea\x00\n\x00", "\x00\x00\x00a", "caf\xe9", "ab\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		text, _, err := template.ReadText("file", content)
		if err != nil {
			requirePlacedFaults(t, err, "file", content)
			return
		}
		require.True(t, utf8.Valid(text))
		require.False(t, bytes.ContainsAny(text, "\r\x00"))
		again, warnings, err := template.ReadText("file", text)
		require.NoError(t, err)
		require.Empty(t, warnings)
		require.Equal(t, string(text), string(again))
	})
}

// FuzzYAMLText checks that a text in double quotes arrives as it was meant.
func FuzzYAMLText(f *testing.F) {
	f.Add("a\tb \n\"c\" é\u2028")
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return
		}
		parsed := mustParse(t, withService(fmt.Sprintf("Context: {key: %s}", strconv.QuoteToASCII(text))))
		require.Equal(t, text, parsed.Services[0].Context["key"])
	})
}

func FuzzExport(f *testing.F) {
	f.Add([]byte(`[{"ID": "isvc-a"}, {"ID": "b", "Name": "db", "ParentServiceID": "a", "OriginalConfigs": {"c": {"Filename": "/c"}}, "ConfigFiles": {"/c": {"Content": "x"}},
		"MonitoringProfile": {"GraphConfigs": [{"ID": "internal", "BuiltIn": true}]}}, {"ID": "a", "Name": "app", "Launch": "manual", "DesiredState": 1}]`))
	f.Fuzz(func(t *testing.T, content []byte) {
		apps, _, err := template.ParseExport("export", content)
		if err != nil {
			requirePlacedFaults(t, err, "export", content)
			return
		}
		require.NotEmpty(t, apps)
		for _, app := range apps {
			known := map[string]bool{"": true}
			for i, s := range app.Services {
				require.True(t, known[s.ParentServiceID] && !known[s.ID] && (i == 0) == (s.ParentServiceID == ""), s.ID)
				require.NoError(t, template.ValidateService(&s))
				known[s.ID] = true
			}
		}
	})
}

func FuzzZenPack(f *testing.F) {
	f.Add([]byte(`{"servicePath": "/hub/=site", "serviceDefinition": {"Name": "poll", "Command": "poll", "Instances": {"Min": 1}, "Services": [{"Name": "a"}]}}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		pack, _, err := template.ParseZenPack("pack", content, "core")
		if err != nil {
			requirePlacedFaults(t, err, "pack", content)
			return
		}
		printed, err := json.Marshal(pack) // as the command line sends it
		require.NoError(t, err)
		_, _, err = template.ParseZenPack("pack", printed, "core")
		require.NoError(t, err, "%s", printed)
	})
}

// FuzzPattern holds an import's pattern against the same one in anchors.
func FuzzPattern(f *testing.F) {
	f.Add("db|db-.*?", "db-1")
	f.Add("a)|(b", "a")
	f.Fuzz(func(t *testing.T, pattern, application string) {
		want := pattern == application
		if _, err := regexp.Compile(pattern); err == nil && regexp.QuoteMeta(pattern) != pattern {
			whole, err := regexp.Compile(`\A(?:` + pattern + `)\z`)
			if err != nil { // it ends in an open \Q
				return
			}
			want = whole.MatchString(application)
		}
		require.Equal(t, want, template.Matcher(pattern)(application))
	})
}
