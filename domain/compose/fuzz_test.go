package compose_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/compose"
	"serviced/domain/template"
)

// requireTemplateOrFaults checks that the result is either faults that name their file, or a template that a master takes.
func requireTemplateOrFaults(t *testing.T, converted *domain.Template, err error) {
	t.Helper()
	if err != nil {
		var faults template.Faults
		require.ErrorAs(t, err, &faults)
		for _, fault := range faults {
			require.NotEmpty(t, fault.File, fault)
		}
		return
	}
	printed, err := json.Marshal(converted)
	require.NoError(t, err)
	_, _, err = template.Parse("converted.json", printed)
	require.NoError(t, err, "%s", printed)
}

func FuzzUpload(f *testing.F) {
	f.Add([]byte(`name: shop
x-base: &base {image: "web:${TAG:-1}", restart: always, environment: [A=b, TAG]}
services:
  web:
    <<: *base
    command: serve --port 80
    ports: ["8080:80", {target: 53, protocol: udp}]
    depends_on: {db: {condition: service_healthy}}
    deploy: {replicas: 2, resources: {limits: {memory: 1g, cpus: "0.5"}}}
  db:
    image: postgres
    volumes: ["data:/var/lib/data"]
    healthcheck: {test: [CMD, ready], interval: 5s, retries: 3}
volumes: {data: }
`))
	f.Add([]byte("services:\n  a: {image: b, gpus: all, configs: [c], user: '1:2', stop_grace_period: 1m, expose: [1-3]}\n  d: {extends: a}\nconfigs: {c: {content: '{{x'}}\n"))
	f.Add([]byte("services:\n  a: {image: b, env_file: absent.env, networks: {n: {aliases: [x]}}}\nnetworks: {n: }\n---\nservices: {a: {ports: !reset []}}\n"))
	for _, keys := range []string{
		"entrypoint: [sh, -c], command: [a, 'b {{c'], working_dir: /w, hostname: h, privileged: true, labels: {a: b}",
		"mem_limit: 64m, mem_reservation: 32m, cpus: 1.5, cpu_shares: 512, oom_score_adj: -5, scale: 3",
		"ports: ['127.0.0.1:80-82:90-92/udp', '7'], expose: ['8/udp'], links: ['a:b'], extra_hosts: ['x:192.0.2.1']",
		"volumes: ['/a:/b:ro', /c, {type: tmpfs, target: /d}], tmpfs: /e, healthcheck: {test: a, timeout: 1ms, start_period: 1h}",
		"deploy: {mode: global, placement: {constraints: ['node.labels.a == b']}, update_config: {parallelism: 2, order: start-first}}",
		"deploy: {resources: {reservations: {devices: [{driver: nvidia, count: 2, capabilities: [gpu]}]}}}",
	} {
		f.Add([]byte("services:\n  web: {image: web, " + keys + "}\n  a: {image: a}\n"))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		compose.IsDocument("upload", content)
		converted, _, err := compose.ReadUpload(compose.Upload{Name: "upload", Content: content, Variables: map[string]string{"TAG": "2"}})
		requireTemplateOrFaults(t, converted, err)
	})
}

// FuzzEnvFile reads one file as the project's .env, and as a service's env_file in both formats.
func FuzzEnvFile(f *testing.F) {
	f.Add([]byte("# a remark\nexport TAG=2\nA='{{b}}'\nC=\"${A:-d}\\n\" # more\r\n"))
	f.Add([]byte("\xff\xfeA\x00=\x00b\x00"))
	dir := f.TempDir()
	const project = "name: app\nservices:\n  a: {image: 'a:${TAG:-1}', env_file: .env}\n  b: {image: b, env_file: [{path: .env, format: raw}]}\n"
	require.NoError(f, os.WriteFile(filepath.Join(dir, "compose.yaml"), []byte(project), 0o600))
	f.Fuzz(func(t *testing.T, content []byte) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, ".env"), content, 0o600))
		converted, _, err := compose.Read(dir)
		requireTemplateOrFaults(t, converted, err)
	})
}
