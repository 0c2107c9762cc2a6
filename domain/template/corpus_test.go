package template_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
)

const corpusDir = "../../../shared/corpus/serviced"

type counts struct {
	Services, Endpoints, Instances                     int
	RAMCommitmentBytes, RAMCommitmentBytesAllInstances domain.Bytes
}

func (c *counts) add(s *domain.Settings, instances int) {
	c.Services++
	c.Endpoints += len(s.Endpoints)
	c.Instances += instances
	c.RAMCommitmentBytes += s.RAMCommitment.Bytes()
	c.RAMCommitmentBytesAllInstances += s.RAMCommitment.Bytes() * domain.Bytes(instances)
}

func (c *counts) addAll(defs []domain.Definition) {
	for i := range defs {
		c.add(&defs[i].Settings, defs[i].Instances.First())
		c.addAll(defs[i].Services)
	}
}

func corpusPath(t *testing.T, name string) string {
	t.Helper()
	if _, err := os.Stat(corpusDir); err != nil {
		t.Skipf("the corpus of real templates is not at %s", corpusDir)
	}
	return filepath.Join(corpusDir, name)
}

func readJSON(t *testing.T, path string, into any) {
	t.Helper()
	content, err := os.ReadFile(filepath.Clean(path))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(content, into))
}

func TestCorpusCompilesToItsCounts(t *testing.T) {
	var expected struct {
		Templates []struct {
			Path, Kind string
			counts
		}
	}
	readJSON(t, corpusPath(t, "expected.json"), &expected)
	require.NotEmpty(t, expected.Templates)
	for _, want := range expected.Templates {
		t.Run(want.Path, func(t *testing.T) {
			var got counts
			if want.Kind == "service-list" {
				services := readServiceList(t, corpusPath(t, want.Path))
				for i := range services {
					got.add(&services[i].Settings, services[i].Instances)
				}
				require.NoError(t, template.NewTree(services).Check())
			} else {
				compiled, _, err := template.Compile(corpusPath(t, want.Path), nil)
				require.NoError(t, err)
				got.addAll(compiled.Services)
				requireStable(t, compiled)
			}
			assert.Equal(t, want.counts, got)
		})
	}
}

func readServiceList(t *testing.T, path string) (services []domain.Service) {
	t.Helper()
	var list []json.RawMessage
	readJSON(t, path, &list)
	for _, raw := range list {
		s, warnings, err := template.ParseService("service", raw)
		require.NoError(t, err)
		assert.Empty(t, warnings)
		services = append(services, *s)
	}
	return services
}

func TestCorpusDeploys(t *testing.T) {
	for name, instances := range map[string]int{
		"zenoss-service/Zenoss.core":                                    36,
		"zenoss-service-5.0.0/Zenoss.core":                              30,
		"control-center-elasticsearch/Elasticsearch":                    3,
		"control-center-zabbix/Control-Center-Zabbix-3.0-template.json": 2,
		"serviced/dao/testsvc":                                          2,
		"serviced/acceptance/common/data/testsvc":                       2,
	} {
		t.Run(name, func(t *testing.T) {
			compiled, _, err := template.Compile(corpusPath(t, name), nil)
			require.NoError(t, err)
			apps, err := template.Instantiate(compiled, deployment())
			require.NoError(t, err)
			require.Len(t, apps, 1)
			tree, evaluated := template.NewTree(apps[0]), 0
			require.NoError(t, tree.Check())
			for _, s := range apps[0] {
				require.NoError(t, template.ValidateService(&s))
				requireRoundTrip(t, &s)
				for index := range s.Instances {
					spec, err := tree.Spec(s.ID, index)
					require.NoError(t, err)
					assert.NotContains(t, spec.Command, "{{")
					require.Len(t, spec.Files, len(s.ConfigFiles), spec.Path)
					for _, file := range spec.Files {
						assert.NotContains(t, file.Content, "{{")
					}
					evaluated++
				}
			}
			assert.Equal(t, instances, evaluated)
		})
	}
}

func TestCorpusMisspeltPurposeCompilesButDoesNotDeploy(t *testing.T) {
	compiled, warnings, err := template.Compile(corpusPath(t, "serviced/domain/servicedefinition/testsvc"), nil)
	require.NoError(t, err)
	assert.Contains(t, warnings, corpusPath(t, "serviced/domain/servicedefinition/testsvc/s1/service.json")+
		":18: Endpoints[1].Porpose: unknown key, ignored: did you mean Purpose?") //nolint:misspell // The file has this slip.
	_, err = template.Instantiate(compiled, deployment())
	require.ErrorContains(t, err, "prod/testsvc/s1: Endpoints[1].Purpose: is required")
}
