package template_test

import (
	"crypto/md5"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"serviced/domain"
	"serviced/domain/template"
)

const shopJSON = `{
  "Name": "shop", "Version": "1.10", "Description": "Café",
  "Services": [{
    "Name": "web", "ImageID": "nginx:1.27", "Command": "serve --id {{.InstanceID}}",
    "Instances": {"Default": 3}, "RAMCommitment": "1.5G", "CPUCommitment": 0.5, "Privileged": true,
    "Context": {"port": 80, "tls": false, "names": ["a"]},
    "ConfigFiles": {"/etc/web.conf": {"Permissions": "0644", "Content": "a\n\t\"b\"\n"}}
  }]
}
`

const shopYAML = `# A shop
Name: shop
Version: 1.10
Description: Café
Services:
  - Name: web
    ImageID: nginx:1.27
    Command: serve --id {{.InstanceID}}
    Instances: 3
    RAMCommitment: 1.5G
    CPUCommitment: 0.5
    Privileged: yes
    Context: {port: 80, tls: false, names: [a]}
    ConfigFiles:
      /etc/web.conf:
        Permissions: 0644
        Content: |
          a
          	"b"
`

func shop(t *testing.T) *domain.Template {
	t.Helper()
	want := &domain.Template{Name: "shop", Version: "1.10", Description: "Café", Services: []domain.Definition{{
		Command: "serve --id {{.InstanceID}}", Instances: domain.InstanceLimits{Default: 3},
		Settings: domain.Settings{
			Name: "web", ImageID: "nginx:1.27", Launch: domain.LaunchAuto, RAMCommitment: "1.5G", CPUCommitment: 0.5, Privileged: true,
			Context:     map[string]any{"port": 80.0, "tls": false, "names": []any{"a"}},
			ConfigFiles: map[string]domain.ConfigFile{"/etc/web.conf": {Filename: "/etc/web.conf", Permissions: "0644", Content: "a\n\t\"b\"\n"}},
		},
	}}}
	canonical, err := json.Marshal(want)
	require.NoError(t, err)
	want.ID = fmt.Sprintf("%x", md5.Sum(canonical))
	return want
}

func TestParseReadsFilesAsPeopleSaveThem(t *testing.T) {
	encodings := map[string]encoding.Encoding{
		"UTF-8":            unicode.UTF8,
		"UTF-8, marked":    unicode.UTF8BOM,
		"UTF-16LE":         unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16LE, marked": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":         unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		"UTF-16BE, marked": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		"UTF-32LE, marked": utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
		"UTF-32BE":         utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
		"Windows-1252":     charmap.Windows1252,
	}
	for format, source := range map[string]string{"JSON": shopJSON, "YAML": shopYAML} {
		for name, enc := range encodings {
			for _, ending := range []string{"\n", "\r\n", "\r"} {
				t.Run(fmt.Sprintf("%s %s %q", format, name, ending), func(t *testing.T) {
					content, err := enc.NewEncoder().Bytes([]byte(strings.ReplaceAll(source, "\n", ending)))
					require.NoError(t, err)
					got, warnings, err := template.Parse("", content)
					require.NoError(t, err)
					assert.Equal(t, shop(t), got)
					if name == "Windows-1252" {
						require.Len(t, warnings, 1)
						assert.Contains(t, warnings[0], "was read as Windows-1252")
					} else {
						assert.Empty(t, warnings)
					}
				})
			}
		}
	}
}

func TestParseGivesOneResultForEachSpelling(t *testing.T) {
	for name, change := range map[string][2]string{
		"keys in any case":   {`"RAMCommitment"`, `"ramCOMMITMENT"`},
		"an escaped key":     {`"ImageID"`, `"Image\u0049D"`},
		"a bare count":       {`{"Default": 3}`, `3`},
		"a count as a float": {`{"Default": 3}`, `{"default": 3.0}`},
		"a number as text":   {`0.5`, `"0.5"`},
		"a truth as text":    {`true`, `"True"`},
		"a bare version":     {`"1.10"`, `1.10`},
		"null":               {`"Privileged"`, `"Tags": null, "Snapshot": null, "Privileged"`},
		"empty parts":        {`"Privileged"`, `"Tags": [], "Actions": {}, "MonitoringProfile": {}, "Privileged"`},
		"comments":           {`"Privileged"`, `"Comment": 1, "####": [], "#StartLevel": "x", "Tasks": null, "Wibble": 2, "Privileged"`},
		"an ID":              {`"Name": "shop"`, `"ID": "x", "ServicedVersion": {"Version": "1"}, "Name": "shop"`},
		"a padded word":      {`"Privileged"`, `"Launch": " Auto ", "Privileged"`},
	} {
		t.Run(name, func(t *testing.T) {
			require.Contains(t, shopJSON, change[0])
			got, warnings, err := template.Parse("shop.json", []byte(strings.Replace(shopJSON, change[0], change[1], 1)))
			require.NoError(t, err)
			assert.Empty(t, warnings)
			assert.Equal(t, shop(t), got)
		})
	}
}

func TestParseReadsValues(t *testing.T) {
	for keys, want := range map[string]string{
		"RAMCommitment: 256MB":                          `{"RAMCommitment": "256MB"}`,
		"RAMCommitment: 536870912":                      `{"RAMCommitment": "536870912"}`,
		"RAMCommitment: 1e9":                            `{"RAMCommitment": "1000000000"}`,
		"MemoryLimit: 1Gi":                              `{"MemoryLimit": 1073741824}`,
		"MemoryLimit: -1":                               `{}`,
		"HostPolicy: Defrag":                            `{"HostPolicy": "defrag"}`,
		"HostPolicy: X-Mine":                            `{"HostPolicy": "x-mine"}`,
		"HostPolicy: Pack":                              `{"HostPolicy": "pack"}`,
		"HostPolicy: prefer_separate":                   `{"HostPolicy": "PREFER_SEPARATE"}`,
		"OnDisconnect: FENCE\n  FenceSeconds: 010":      `{"OnDisconnect": "fence", "FenceSeconds": 10}`,
		"ChangeOptions: [RESTARTALLONINSTANCEZERODOWN]": `{"ChangeOptions": ["restartAllOnInstanceZeroDown"]}`,
		"Command: true":                                 `{"Command": "true"}`,
		"Command: cut -d\tx":                            `{"Command": "cut -d\tx"}`,
		"Command: |-\n    a  ":                          `{"Command": "a  "}`,
		"Title: a\n  TITLE: b":                          `{"Title": "b"}`,
		"Title: a\n  Title: ~":                          `{}`,
		"Actions: {a: x, A: y, a: z}":                   `{"Actions": {"a": "z", "A": "y"}}`,
		"Context: {v: 1.10, m: 0644, d: 2030-01-02}":    `{"Context": {"v": "1.10", "m": "0644", "d": "2030-01-02"}}`,
		"Context: {n: 1.5, s: !!str 2, z: ~, i: .inf}":  `{"Context": {"n": 1.5, "s": "2", "z": null, "i": ".inf"}}`,
		"Runs: {a: x}":                                  `{"Commands": {"a": {"Command": "x", "CommitOnSuccess": true}}}`,
		"Runs: {a: x}\n  Commands: {b: {Command: y}}":   `{"Commands": {"b": {"Command": "y"}}}`,
		"MonitoringProfile: {Other: [1]}":               `{"MonitoringProfile": {"Other": [1]}}`,
		"x-a: &a {Title: a, Version: a, RunAs: a}\n  x-b: &b {title: b, Hostname: b}\n  version: own\n  <<: [*b, *a]": `{
			"Title": "b", "Version": "own", "RunAs": "a", "Hostname": "b"}`,
		"Endpoints: [{Name: ' e ', Purpose: Export, Application: e, PortNumber: 1, Vhosts: [w], PortList: [{PortAddr: 80}, {PortAddr: 'http://10.0.0.1:81'}]}]": `{
			"Endpoints": [{"Name": "e", "Purpose": "export", "Application": "e", "PortNumber": 1, "VHostList": [{"Name": "w", "Enabled": true}], "PortList": [
				{"PortAddr": ":80", "Enabled": false, "UseTLS": false, "Protocol": ""}, {"PortAddr": "10.0.0.1:81", "Enabled": false, "UseTLS": false, "Protocol": ""}]}]}`,
	} {
		t.Run(keys, func(t *testing.T) {
			printed, err := json.Marshal(mustParse(t, withService(keys)).Services[0])
			require.NoError(t, err)
			const always = `"Name":"web",|"Launch":"auto",|,"Instances":{"Min":0,"Max":0,"Default":1}|"Instances":{"Min":0,"Max":0,"Default":1}`
			got := string(printed)
			for part := range strings.SplitSeq(always, "|") {
				got = strings.Replace(got, part, "", 1)
			}
			assert.JSONEq(t, want, got)
		})
	}
}

func TestParseReportsAllFaultsAtOnce(t *testing.T) {
	parsed, warnings, err := template.Parse("app.json", []byte(`{
  "Services": [
    {"Name": 7, "Instances": {"min": 3,
       "max": "many"}},
    {
      "Name": "db",
      "ramcommitment": "lots",
      "Environmnt": [],
      "ConfigFiles": {"conf": {
        "FileName": "etc/db.conf",
        "Content": "a\n{{nope}}"}},
      "HostPolicy": "spread"
    },
    {"Name": "db"}
  ]
}`))
	assert.Nil(t, parsed)
	assert.Equal(t, []string{
		`app.json:1: Name: is required`,
		`app.json:3: Services[0].Name: must be text, not 7`,
		`app.json:4: Services[0].Instances.Max: must be a whole number, not "many"`,
		`app.json:7: Services[1].RAMCommitment: "lots" is not a size: write a number and then K, M, G or T, such as 256M or 1.5G`,
		`app.json:10: Services[1].ConfigFiles["conf"].Filename: must be the absolute path of a file, such as /etc/app.conf, not "etc/db.conf"`,
		`app.json:11: Services[1].ConfigFiles["conf"].Content: line 2 of the text: function "nope" not defined`,
		`app.json:12: Services[1].HostPolicy: must be balance, pack, defrag, none, PREFER_SEPARATE, REQUIRE_SEPARATE or LEAST_COMMITTED, not "spread"`,
		`app.json:14: Services[2].Name: "db" is also the name of a sibling`,
	}, faultsOf(t, err))
	assert.Equal(t, []string{"app.json:8: Services[1].Environmnt: unknown key, ignored: did you mean Environment?"}, warnings)
}

func TestParseRefusesValues(t *testing.T) {
	const endpoint = "Endpoints: [{Name: e, Purpose: export, Application: e, PortNumber: 1, "
	for keys, want := range map[string]string{
		"Name: a/b":                       "Name: the name",
		`Name: "a\eb"`:                    `Name: the name "a\x1bb"`,
		"Name: ''":                        "Name: is required",
		"Tags: web":                       `Tags: must be a list, not "web"`,
		"Command: [a, b]":                 "Command: must be text, not a list",
		"Command: ' '":                    "Command: is blank",
		`Command: "a\0"`:                  "Command: may not hold a NUL",
		"Command: x {{if .Name}}":         "Command: unexpected EOF",
		"ImageID: My App":                 `ImageID: "My App" is not an image name`,
		"RunAs: a b":                      "RunAs: must be a user or user:group",
		"Hostname: a b":                   "Hostname: must be at most 64 ASCII characters",
		"Privileged: maybe":               "Privileged: must be true or false",
		"Launch: auto.":                   `Launch: must be auto or manual, not "auto."`,
		"OnDisconnect: panic":             "OnDisconnect: must be replace, wait or fence",
		"FenceSeconds: 4":                 "FenceSeconds: must be from 5 to 3600",
		"FenceSeconds: 3601":              "FenceSeconds: must be from 5 to 3600",
		"Instances: -1":                   "Instances: must be from 0 to 100000",
		"Instances: 1.5":                  "Instances: must be a whole number",
		"Instances: {Min: 100001}":        "Instances.Min: must be from 0 to 100000",
		"Instances: {Max: -1}":            "Instances.Max: must be 0 (no limit) or more",
		"Instances: {Min: 3, Max: 2}":     "Instances.Min: 3 is above Max",
		"Instances: {Max: 2, Default: 3}": "Instances.Default: 3 is above Max",
		"Instances: {Min: 2, Default: 1}": "Instances.Default: 1 is below Min",
		"CPUCommitment: .nan":             "CPUCommitment: must be a number",
		"CPUCommitment: NaN":              "CPUCommitment: must be a number",
		"CPUCommitment: 0,5":              "CPUCommitment: must be a number",
		"CPUCommitment: -1":               "CPUCommitment: must be 0, or from 0.001 to 10000 cores",
		"CPUCommitment: 1e9":              "CPUCommitment: must be 0, or from 0.001 to 10000 cores",
		"RAMCommitment: -1G":              `RAMCommitment: size "-1G" is negative`,
		"RAMCommitment: 1P":               "RAMCommitment: must be at most 64T",
		"RAMCommitment: true":             "RAMCommitment: must be a size",
		"MemoryLimit: 512":                "MemoryLimit: must be 0, or from 6M to 64T, not 512 bytes",
		"CPUShares: 300000":               "CPUShares: must be from 0 to 262144",
		"OomScoreAdj: 1001":               "OomScoreAdj: must be from -1000 to 1000",
		"StartLevel: -1":                  "StartLevel: must be from 0 to",
		"Environment: [A=1, secret]":      "Environment[1]: must be NAME=value",
		"Environment: [=1]":               "Environment[0]: must be NAME=value",
		"Environment: [A = 1]":            "Environment[0]: must be NAME=value",
		"Environment: [A: 1]":             "Environment[0]: must be text, not a map",
		"ConfigFiles: {a.conf: {}}":       `ConfigFiles["a.conf"].Filename: must be the absolute path`,
		"ConfigFiles: {/etc/: {}}":        `ConfigFiles["/etc/"].Filename: must be the absolute path`,
		"ConfigFiles: {/a/../b: {}}":      `ConfigFiles["/a/../b"].Filename: may not hold ..`,
		"ConfigFiles: {//a: {}, /a: {}}":  `ConfigFiles["/a"].Filename: "/a" is also the Filename of "//a"`,
		"Volumes: [{ContainerPath: /d, Permission: 0999}]":    "Volumes[0].Permission: must be an octal mode",
		"Volumes: [{ContainerPath: /d, ResourcePath: ../up}]": "Volumes[0].ResourcePath: may not hold ..",
		"ChangeOptions: [reboot]":                             "ChangeOptions[0]: must be restartAllOnInstanceChanged or",

		"HostPolicy: x-my own": "HostPolicy: a custom strategy's name is",
		"ChangeOptions: [restartAllOnInstanceChanged]\n  HostPolicy: REQUIRE_SEPARATE": "ChangeOptions[0]: restartAllOnInstanceChanged cannot go with",

		"HealthChecks: {up: {TCP: 1, KillExitCodes: [1]}}":     `HealthChecks["up"].KillExitCodes: needs a KillCountLimit`,
		"HealthChecks: {up: {TCP: 1, Interval: -1}}":           `HealthChecks["up"].Interval: must be from 0`,
		"HealthChecks: {up: {TCP: 1, Timeout: 1e9}}":           `HealthChecks["up"].Timeout: must be at most`,
		"HealthChecks: {up: {TCP: 1, KillCountLimit: -1}}":     `HealthChecks["up"].KillCountLimit: must be 0 or more`,
		"MonitoringProfile: {MetricConfigs: [{ID: metrics}]}":  `MonitoringProfile.MetricConfigs[0].ID: "metrics" is reserved`,
		"MonitoringProfile: {GraphConfigs: [{id: internal1}]}": "MonitoringProfile.GraphConfigs[0].ID: IDs that start",
		"MonitoringProfile: {GraphConfigs: [{builtin: true}]}": "MonitoringProfile.GraphConfigs[0].BuiltIn: is reserved",
		"MonitoringProfile: {GraphConfigs: 1}":                 "MonitoringProfile: MetricConfigs and GraphConfigs must be lists",

		endpoint + "Name: ' '}]":                         "Endpoints[0].Name: is required",
		endpoint + "Purpose: exprot}]":                   "Endpoints[0].Purpose: must be export, import or import_all",
		endpoint + "Protocol: sctp}]":                    "Endpoints[0].Protocol: must be tcp or udp",
		endpoint + "PortNumber: 0}]":                     "Endpoints[0].PortNumber: must be from 1 to 65535",
		endpoint + "PortNumber: 65536}]":                 "Endpoints[0].PortNumber: must be from 0 to 65535",
		endpoint + "Application: ''}]":                   "Endpoints[0].Application: is required",
		endpoint + "Application: 'a('}]":                 "Endpoints[0].Application: must be a name or a regular expression",
		endpoint + "VirtualAddress: zk}]":                "Endpoints[0].VirtualAddress: must be host:port",
		endpoint + "AddressConfig: {Port: 1}}]":          "Endpoints[0].AddressConfig: needs both",
		endpoint + "PortList: [{PortAddr: x}]}]":         "Endpoints[0].PortList[0].PortAddr: must be :port or ip:port",
		endpoint + "VHostList: [{Name: a}, {Name: A}]}]": `Endpoints[0].VHostList[1].Name: the virtual host "A" is named twice`,

		endpoint + "}, {Name: 'e ', Purpose: import, Application: x}]": `Endpoints[1].Name: "e" is also the name`,
	} {
		t.Run(keys, func(t *testing.T) {
			_, _, err := template.Parse("app.yaml", withService(keys))
			requireOneFault(t, err, "app.yaml:5: Services[0]."+want)
		})
	}
}

func TestParseRefusesFiles(t *testing.T) {
	var aliasBomb, mergeBomb strings.Builder
	aliasBomb.WriteString("a0: &a0 [x, x]\n")
	mergeBomb.WriteString("a0: &a0 {x: 1}\n")
	for i := 1; i < 40; i++ {
		fmt.Fprintf(&aliasBomb, "a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i, i-1)
		fmt.Fprintf(&mergeBomb, "a%d: &a%[1]d {<<: [*a%d, *a%[2]d, *a%[2]d]}\n", i, i-1)
	}
	for _, tc := range []struct{ name, content, want string }{
		{"empty", " \n", "empty: the file is empty"},
		{"remarks", "# only\n---\n", "remarks: the file is empty"},
		{"binary", "Name: a\nabc\x00", "binary:2: the file is not text"},
		{"huge", strings.Repeat(" ", 32<<20+1), "larger than 32 MiB"},
		{"list", "[]", "list:1: a template must be a map of keys such as Name, not a list"},
		{"service", `{"Name": "a", "Command": "x"}`, "this is a service, not a template"},
		{"cut", "{\n\"Name\": \"a\",", "cut:2: not valid JSON: unexpected end"},
		{"comma", "{\n\"Name\": \"a\",\n}", "comma:2: not valid JSON: remove the comma before }"},
		{"no comma", "{\"Name\": \"a\"\n\"Version\": \"1\"}", "is a comma missing"},
		{"comment", "// a\n{}", "comment:1: not valid JSON: JSON has no comments"},
		{"curly", "{\n“Name”: 1}", "curly:2: not valid JSON: text goes in straight double quotes"},
		{"escape", `{"Name": "C:\dir"}`, `write a backslash as \\`},
		{"break", "{\"Name\": \"a\nb\"}", "break:1: not valid JSON: invalid character"},
		{"nan", `{"Name": NaN}`, "a number must be finite"},
		{"twice", "{}\n{}", "twice:2: not valid JSON"},
		{"space", "{\"Name\":\u00a0\"a\"}", "a no-break space"},
		{"wide", "{\"Name\":\u3000\"a\"}", `unexpected character "\u3000"`},
		{"fence.json", "```json\n{}\n```", "fence.json:1: not valid JSON: remove the Markdown fence"},
		{"deep.json", strings.Repeat("[", 200) + strings.Repeat("]", 200), "nested more than 100 deep"},
		{"wide.json", "[" + strings.Repeat("1,", 500_000) + "1]", "more than 500000 values"},
		{"fence.yaml", "```yaml\nName: a\n```", "fence.yaml:1: not valid YAML: remove the Markdown fence"},
		{"tab", string(withService("Title: a\n\tVersion: 1")), "tab:6: not valid YAML: indent with spaces"},
		{"indent", string(withService("Title: a\n Version: 1", "Tags: []")), "indent:6: not valid YAML: did not find expected key"},
		{"colon", string(withService("Command: echo a: b", "Tags: []")), `colon:5: not valid YAML: put text that holds ": " in quotes`},
		{"braces", string(withService("Hostname: {{.Name}}")), "braces:5: not valid YAML: put text that starts with {{ in quotes"},
		{"braces2", string(withService("Hostname: {{.Name}}-a")), "braces2:5: not valid YAML: put text that starts with {{ in quotes"},
		{"open", string(withService(`Title: "a`, "Tags: []")), "open:5: not valid YAML: the quotes are not closed"},
		{"pasted", "Name:\u00a0a\nVersion: 1\n", "pasted:1: not valid YAML: a no-break space"},
		{"pasted2", "Services:\n\u00a0\u00a0Name: a\n", "pasted2:2: not valid YAML: a no-break space"},
		{"alias", string(withService("Title: *a", "Tags: []")), "alias:5: not valid YAML: unknown anchor"},
		{"tag", "Name: !secret a", `tag:1: the YAML tag "!secret" is not supported`},
		{"merge", "<<: a", `<< merges maps, not "a"`},
		{"two", "Name: a\n---\nName: b", "two:3: a second YAML document"},
		{"ring", "a: &a [*a]", "nested more than 100 deep"},
		{"aliases", aliasBomb.String(), "with its aliases written out"},
		{"merges", mergeBomb.String(), "with its aliases written out"},
		{"texts", "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 40) + "]", "with its aliases written out"},
		{"huge.yaml", "a: " + strings.Repeat("x", 2<<20), "2 MiB at most"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, _, err := template.Parse(tc.name, []byte(tc.content))
			requireOneFault(t, err, tc.want)
		})
	}
}

func TestParseWarns(t *testing.T) {
	for keys, want := range map[string]string{
		"Comand: x":                          "Comand: unknown key, ignored: did you mean Command?",
		"ram_commitment: 1G":                 "ram_commitment: unknown key, ignored: did you mean RAMCommitment?",
		"Tgas: []":                           "Tgas: unknown key, ignored: did you mean Tags?",
		"image: x":                           "image: unknown key, ignored: did you mean ImageID?",
		"replicas: 2":                        "replicas: unknown key, ignored: did you mean Instances?",
		"Startup: x":                         "Startup: unknown key, ignored: did you mean Command?",
		"ConfigFiles: {/a: {Permission: 1}}": `ConfigFiles["/a"].Permission: unknown key, ignored: did you mean Permissions?`,
		`"Comand\e": x`:                      `Comand\x1b: unknown key, ignored: did you mean Command?`,
		"name: web":                          "Name: repeats the key on line 3, which is ignored",
		"FenceSeconds: 10":                   "FenceSeconds: does nothing unless OnDisconnect is fence",
		"CPUShares: -1":                      "CPUShares: is negative, which means the default share",
		"Context: {n: 1000000}":              `Context["n"]: is a number that templates print as 1e+06: put it in quotes to keep its spelling`,

		"Endpoints: [{Name: e, Application: e, PortNumber: 1}]": "Endpoints[0].Purpose: is required, and must be export, import or import_all; a deploy will be refused",
	} {
		t.Run(keys, func(t *testing.T) {
			_, warnings, err := template.Parse("app.yaml", withService(keys))
			require.NoError(t, err)
			assert.Equal(t, []string{"app.yaml:5: Services[0]." + want}, warnings)
		})
	}
}

func TestParseWarnsOfAServiceThatWillNeverRun(t *testing.T) {
	_, warnings, err := template.Parse("app.yaml", []byte(`{Name: app, Services: [
  {Name: forgotten, Command: x},
  {Name: meant, Command: x, Instances: 0},
  {Name: group},
  {Name: parent, Command: x, Services: [{Name: child}]}]}`))
	require.NoError(t, err)
	assert.Equal(t, []string{
		`app.yaml:2: Services[0].Instances: is not set, so "forgotten" has 0 instances and runs nothing: set it to 1 or more`,
	}, warnings)
}

func TestParseUnwrapsAZenPackFile(t *testing.T) {
	parsed, warnings, err := template.Parse("z.json", []byte(`{"servicePath": "/hub", "serviceDefinition": {"Name": "z", "Command": "x", "Instances": 1}}`))
	require.NoError(t, err)
	assert.Equal(t, "z", parsed.Name)
	assert.Equal(t, "x", parsed.Services[0].Command)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "servicePath: is ignored")
}

func TestFaultsAreBounded(t *testing.T) {
	_, _, err := template.Parse("app", withService("Environment: ["+strings.Repeat("x,", 2000)+"]"))
	faults := faultsOf(t, err)
	require.Len(t, faults, 501)
	assert.Equal(t, "and 1500 more", faults[500])
}

func TestTheDocumentedExampleDeploys(t *testing.T) {
	page, err := os.ReadFile("../../docs/templates.md")
	require.NoError(t, err)
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	_, warnings, err := template.Parse("shop.yaml", []byte(example))
	require.NoError(t, err)
	assert.Empty(t, warnings)
	services := mustDeploy(t, []byte(example))
	assert.Empty(t, template.Inert(services))
	spec, err := template.NewTree(services).Spec(services[1].ID, 2)
	require.NoError(t, err)
	assert.Equal(t, "Welcome to shop, from instance 2 of 3\n", spec.Files[0].Content)
}

// FuzzParse checks that any input is either refused with faults, or stable and safe to deploy and run.
func FuzzParse(f *testing.F) {
	f.Add([]byte(shopJSON))
	f.Add([]byte(shopYAML))
	f.Add([]byte(family))
	f.Add([]byte("\xff\xfe{\x00}\x00"))
	f.Add(withService("x: &a {Title: a}", "<<: [*a]", "Runs: {a: b}", "MonitoringProfile: {a: [1]}"))
	f.Add(withService(`Command: x {{define "a"}}{{.}}{{end}}{{range each 3}}{{template "a" (plus . 1 | printf "%02d")}}{{end}}`))
	f.Add(withService("Endpoints: [{Name: e, Purpose: export, Application: 'a{{.Name}}', PortNumber: 1, VHosts: [a], PortList: [{PortAddr: 1}]}]"))
	f.Fuzz(func(t *testing.T, content []byte) {
		parsed, _, err := template.Parse("", content)
		if err != nil {
			faultsOf(t, err)
			return
		}
		requireStable(t, parsed)
		apps, err := template.Instantiate(parsed, deployment())
		if err != nil {
			faultsOf(t, err)
			return
		}
		for _, app := range apps {
			tree := template.NewTree(app)
			for _, s := range app {
				require.NoError(t, template.ValidateService(&s))
				if s.Runtime() != "" {
					_, err := tree.Spec(s.ID, max(s.Instances-1, 0))
					require.NoError(t, err)
				}
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	content := []byte(shopJSON)
	for b.Loop() {
		if _, _, err := template.Parse("shop.json", content); err != nil {
			b.Fatal(err)
		}
	}
}
