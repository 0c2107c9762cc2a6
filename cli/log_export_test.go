package cli

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

func TestAnExportHasSafeNamesAndKeepsLinesApart(t *testing.T) {
	t.Parallel()
	group, err := logGrouping("container")
	require.NoError(t, err)
	bundle, err := newLogBundle(t.TempDir(), group)
	require.NoError(t, err)
	at := time.Date(2026, 1, 31, 9, 30, 0, 0, time.UTC)
	line := func(path, file, message string) domain.Record {
		return domain.Record{At: at, Kind: domain.RecordLog, Type: "stdout", Path: path, Index: new(0), File: file, Message: message}
	}
	require.NoError(t, bundle.add(api.Records{Records: []domain.Record{
		line("prod/web", "", "one"), line("prod/WEB", "", "x"), line("../-up", "/../var/a\n.log", "x"), line(strings.Repeat("é", 300), "", "x"),
	}}))
	require.NoError(t, bundle.add(api.Records{Records: []domain.Record{line("prod/web", "", "two\nlines")}, Warnings: []string{"master b is down"}}))
	var packed bytes.Buffer
	require.NoError(t, bundle.pack(&packed, "out", at))

	zipped, err := gzip.NewReader(&packed)
	require.NoError(t, err)
	files := map[string]string{}
	for archive := tar.NewReader(zipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		content, err := io.ReadAll(archive)
		require.NoError(t, err)
		files[header.Name] = string(content)
	}
	assert.Equal(t, []string{"out/index.txt", "out/prod_WEB_0-2.log", "out/prod_web_0.log", "out/up_0_.._var_a.log", "out/" + strings.Repeat("é", 100) + ".log"},
		slices.Sorted(maps.Keys(files)))
	assert.Equal(t, "2026-01-31T09:30:00.000Z prod/web/0 stdout | one\n2026-01-31T09:30:00.000Z prod/web/0 stdout | two\\nlines\n", files["out/prod_web_0.log"])
	assert.Contains(t, files["out/index.txt"], "warning: master b is down")
}
