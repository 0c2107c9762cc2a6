package template_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
)

func TestMountsAreNamedForEachInstance(t *testing.T) {
	tree := template.NewTree(mustDeploy(t, withService("ImageID: db", `Volumes: [
    {ResourcePath: "/db//{{.InstanceID}}/", ContainerPath: /data/, Owner: "1:2", Permission: "0700", InitContainerPath: /seed},
    {ResourcePath: /, ContainerPath: /all, ReadOnly: true, Type: dfs}, {ContainerPath: /again},
    {ResourcePath: scratch, ContainerPath: /tmp, Type: tmp}]`)))
	spec, err := tree.Spec("s1", 2)
	require.NoError(t, err)
	assert.Equal(t, []domain.Mount{
		{Name: "db/2", ContainerPath: "/data", Owner: "1:2", Permission: "0700", InitPath: "/seed"},
		{Name: ".", ContainerPath: "/all", ReadOnly: true}, {Name: ".", ContainerPath: "/again"}, {ContainerPath: "/tmp"},
	}, spec.Mounts)
	for range 2 {
		assert.Equal(t, []string{".", "db/0"}, tree.VolumeNames("s1", 0))
		assert.Equal(t, []string{".", "db/1"}, tree.VolumeNames("s1", 1))
	}
	assert.NotEqual(t, tree.Shape("s1", 0), tree.Shape("s1", 1))
	assert.Empty(t, tree.VolumeNames("other", 0))
}

func TestVolumesAndPoliciesThatCannotWorkAreRefused(t *testing.T) {
	for keys, want := range map[string]string{
		"Volumes: [{ContainerPath: data}]":                                               "must be the absolute path",
		"Volumes: [{ContainerPath: //}]":                                                 "must be the absolute path",
		"Volumes: [{ContainerPath: /a}, {ContainerPath: /a/}]":                           "is also that of Volumes[0]",
		"Volumes: [{ContainerPath: /.serviced}]":                                         "may not be /.serviced",
		"Volumes: [{ContainerPath: /run/secrets/x}]":                                     "may not be /run/secrets",
		"Volumes: [{ContainerPath: /a/../proc}]":                                         "may not hold ..",
		"Volumes: [{ContainerPath: /a, InitContainerPath: b}]":                           "InitContainerPath: must be the absolute path",
		"Volumes: [{ContainerPath: /a, ResourcePath: " + strings.Repeat("x", 201) + "}]": "at most 200 bytes",
		"SnapshotPolicy: {Schedule: 0 0 30 2 *}":                                         "never fires",
		"SnapshotPolicy: {Schedule: '@every 10ms'}":                                      "at most once a second",
		"SnapshotPolicy: {Schedule: '@every -1h'}":                                       "at most once a second",
		"SnapshotPolicy: {Schedule: CRON_TZ=UTC}":                                        "names no times",
		"SnapshotPolicy: {Schedule: CRON_TZ=Mars/Base @daily}":                           "Mars/Base",
		"SnapshotPolicy: {Schedule: '* * * * * *'}":                                      "5 fields",
		"SnapshotPolicy: {TTL: 12}":                                                      "not a time to live",
		"SnapshotPolicy: {Schedule: '@daily', Keep: -1}":                                 "Keep: must be from 0",
	} {
		_, _, err := template.Parse("app", withService("ImageID: db", keys))
		requireOneFault(t, err, want)
	}
}

func TestDoubtfulVolumesAndPoliciesWarn(t *testing.T) {
	for keys, want := range map[string]string{
		"Volumes: [{ResourcePath: a, ContainerPath: /a}, {ResourcePath: a/b/c, ContainerPath: /b}]":           `"a/b/c" lies within "a"`,
		"Services: [{Name: two, ImageID: db, Instances: 2, Volumes: [{ResourcePath: a, ContainerPath: /a}]}]": "all run on one host",
		"Services: [{Name: child, SnapshotPolicy: {TTL: 1h}}]":                                                "set it on the topmost service",
		"SnapshotPolicy: {Keep: 3}":                   "does nothing without a Schedule",
		"Volumes: [{ContainerPath: /a, Type: local}]": "NOT kept",
	} {
		_, warnings, err := template.Parse("app", withService("ImageID: db", keys))
		require.NoError(t, err)
		require.Len(t, warnings, 1, keys)
		assert.Contains(t, warnings[0], want)
	}
}

func TestSchedulesAreInUTCUnlessTheyNameAZone(t *testing.T) {
	noon := time.Date(2030, 7, 1, 12, 0, 0, 0, time.UTC)
	for schedule, after := range map[string]time.Duration{
		"30 2 * * *": 14*time.Hour + 30*time.Minute, "@daily": 12 * time.Hour, "@every 90s": 90 * time.Second, "CRON_TZ=Europe/Berlin 0 15 * * *": time.Hour,
	} {
		policy, err := template.ParsePolicy(domain.SnapshotPolicy{Schedule: schedule})
		require.NoError(t, err)
		assert.Equal(t, after, policy.Next(noon.In(time.FixedZone("east", 5*3600))).Sub(noon), schedule)
	}
	policy, err := template.ParsePolicy(domain.SnapshotPolicy{TTL: "0"})
	require.NoError(t, err)
	assert.Equal(t, template.Policy{HasTTL: true}, policy)
	assert.Zero(t, policy.Next(noon))
}

func TestParseTTL(t *testing.T) {
	for text, want := range map[string]time.Duration{"90m": 90 * time.Minute, "30d": 720 * time.Hour, "1.5d": 36 * time.Hour, "0": 0} {
		got, err := template.ParseTTL(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"", "d", "-1h", "-1d", "NaNd", "1e30d", "1w"} {
		_, err := template.ParseTTL(text)
		assert.Equal(t, domain.Invalid, domain.KindOf(err), text)
	}
}

func TestAnImagePinLastsAsLongAsItsImageID(t *testing.T) {
	deploy := func(image string) []domain.Service { return mustDeploy(t, withService("ImageID: "+image)) }
	current, now := deploy("db:1"), time.Now()
	unpinned := template.NewTree(current).Shape("s1", 0)
	current[0].ImagePin = domain.ImagePin{ID: "sha256:0123456789abcdef", Digest: "db@sha256:1"}
	requireRoundTrip(t, &current[0])
	assert.NotEqual(t, unpinned, template.NewTree(current).Shape("s1", 0))
	assert.Equal(t, current, template.Merge(current, deploy("db:1"), now))
	assert.Zero(t, template.Merge(current, deploy("db:2"), now)[0].ImagePin)

	next := deploy("db:1")
	next[0].ImagePin.ID = "sha256:fedcba9876543210"
	assert.Equal(t, []domain.Difference{{Service: "prod/web", Change: domain.Changed, Key: "ImagePin", Old: "0123456789ab", New: "fedcba987654"}},
		template.Diff(current, template.Merge(current, next, now)))
}
