package domain_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]domain.Bytes{
		"": 0, "0": 0, "1024": 1024, "1024.0": 1024, "10B": 10, "010": 10,
		"1k": 1 << 10, "256M": 256 << 20, "256MB": 256 << 20, "1Gi": 1 << 30, "1gib": 1 << 30, "2T": 2 << 40,
		"1.5G": 3 << 29, ".5K": 512, "1.K": 1024, "0.1K": 102, "2 G": 2 << 30, "2\u00a0G": 2 << 30,
		"7E": 7 << 60, "9223372036854775807": math.MaxInt64,
	} {
		got, err := domain.ParseSize(" " + text + " ")
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
		assert.Equal(t, want, domain.Size(text).Bytes(), text)
	}
}

func TestParseSizeRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"-1G": "negative", "1,5G": "write 1.5G if the comma marks a fraction", "1.5": "give it a unit",
		"G": "not a size", ".": "not a size", "1.2.3M": "not a size", "1X": "not a size", "1GG": "not a size",
		"1i": "not a size", "NaN": "not a size", "50%": "not a size", "+1G": "not a size",
		"8E": "too large", "8.0E": "too large", "9223372036854775808": "too large", strings.Repeat("1", 65): "too long",
	} {
		_, err := domain.ParseSize(text)
		require.ErrorContains(t, err, want, text)
		assert.Equal(t, domain.Invalid, domain.KindOf(err), text)
		assert.Zero(t, domain.Size(text).Bytes(), text)
	}
}

func TestBytesString(t *testing.T) {
	for n, want := range map[domain.Bytes]string{
		0: "0", 1023: "1023", 1024: "1K", 3 << 29: "1.5G", 1_000_000_000: "953.67M", -2 << 20: "-2M", math.MaxInt64: "8E",
	} {
		assert.Equal(t, want, n.String())
	}
}

func TestSizesFromJSON(t *testing.T) {
	for data, want := range map[string]domain.Size{`"1.5G"`: "1.5G", `536870912`: "536870912", `1e3`: "1000", `null`: "7"} {
		size, n := domain.Size("7"), domain.Bytes(7)
		require.NoError(t, json.Unmarshal([]byte(data), &size))
		require.NoError(t, json.Unmarshal([]byte(data), &n))
		assert.Equal(t, want, size)
		assert.Equal(t, want.Bytes(), n)
	}
	for _, data := range []string{`"lots"`, `true`, `[]`, `1.5`, `"-1"`} {
		assert.Error(t, json.Unmarshal([]byte(data), new(domain.Size)), data)
		assert.Error(t, json.Unmarshal([]byte(data), new(domain.Bytes)), data)
	}
	var difference domain.Bytes
	require.NoError(t, json.Unmarshal([]byte(`-5`), &difference))
	assert.Equal(t, domain.Bytes(-5), difference)
	assert.Error(t, json.Unmarshal([]byte(`-5`), new(domain.Size)))
}
