package template

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestParseCards(t *testing.T) {
	want := []domain.InstalledCard{
		{Card: domain.Card{ID: "0", Vendor: "nvidia", Model: "4090", Memory: 24 << 30, NUMA: -1}},
		{Card: domain.Card{ID: "0000:03:00.0", Vendor: "amd"}, Devices: []string{"/dev/dri/renderD128"}},
	}
	for _, text := range []string{
		"Cards:\n- {ID: 0, Vendor: NVIDIA, Model: 4090, Memory: 24G}\n- {ID: '0000:03:00.0', Vendor: amd, NUMA: 0, Devices: /dev/dri/renderD128}",
		`[{"id": 0, "vendor": "nvidia", "model": 4090, "memory": "24576 MiB", "_comment": "top slot"},
		  {"id": "0000:03:00.0", "vendor": "amd", "numa": 0, "devices": ["/dev/dri/renderD128"]}]`,
	} {
		cards, warnings, err := ParseCards("cards", []byte(text))
		require.NoError(t, err)
		assert.Empty(t, warnings)
		assert.Equal(t, want, cards)
	}
	cards, _, err := ParseCards("cards", []byte("Cards: []"))
	require.NoError(t, err)
	assert.Empty(t, cards)
}

func TestParseCardsRefuses(t *testing.T) {
	for text, fault := range map[string]string{
		"":                    "cards",
		"GPUs: []":            "GPUs: unknown key: use Cards",
		"Cards:":              "must be a list of cards",
		"- card0":             "must be a map",
		"- {Vendor: amd}":     "ID: is required",
		"- {ID: a}":           "Vendor: is required",
		"- {ID: 'a,b'}":       "ID: must be up to 64",
		"- {ID: a, VRAM: 8G}": "VRAM: unknown key",
		"- {ID: a, Vendor: amd}\n- {ID: a, Vendor: amd}":    `cards:2: [1].ID: "a" is the ID of an earlier card`,
		"- {ID: a, Vendor: amd, Memory: 40960}":             "did you mean 40960M",
		"- {ID: a, Vendor: amd, NUMA: -2}":                  "NUMA: must be from -1",
		"- {ID: a, Vendor: amd, Devices: [renderD128]}":     "must be one absolute path",
		"- {ID: a, Vendor: amd, Devices: '/dev/a, /dev/b'}": "must be one absolute path",
		strings.Repeat("- {}\n", domain.MaxCards+1):         "at most 64",
	} {
		cards, _, err := ParseCards("cards", []byte(text))
		assert.ErrorContains(t, err, fault, text)
		assert.Empty(t, cards)
	}
}
