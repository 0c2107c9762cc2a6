package schema

import (
	"encoding/json"
	"image"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type Color string

type inner struct {
	Hidden   int
	Promoted bool
}

type Point struct {
	inner
	Hidden  string
	Renamed []byte    `json:"renamed,omitempty"`
	Skipped int       `json:"-"`
	At      time.Time `json:",omitempty"` //nolint:modernize // the case is that this does nothing for a struct
	Next    *Point
	Colors  []Color
	Labels  map[string]*string `json:",omitempty"`
	Other   image.Point        `json:",omitzero"`
}

func TestASchemaFollowsEncodingJSON(t *testing.T) {
	s := NewSet()
	Enum(s, Color("red"), Color("blue"))
	root := s.Of(reflect.TypeFor[*Point]())
	named, err := s.Named("#/", "schema")
	require.NoError(t, err)
	assert.Equal(t, "#/Point", root.Ref)
	text, err := json.Marshal(named)
	require.NoError(t, err)
	assert.JSONEq(t, `{
		"Color": {"type": "string", "enum": ["red", "blue"]},
		"ImagePoint": {"type": "object", "required": ["X", "Y"], "properties": {"X": {"type": "integer"}, "Y": {"type": "integer"}}},
		"Point": {"type": "object", "required": ["At", "Colors", "Hidden", "Next", "Promoted"], "properties": {
			"Promoted": {"type": "boolean"},
			"Hidden": {"type": "string"},
			"renamed": {"type": "string", "contentEncoding": "base64"},
			"At": {"type": "string", "format": "date-time"},
			"Next": {"anyOf": [{"$ref": "#/Point"}, {"type": "null"}]},
			"Colors": {"type": ["array", "null"], "items": {"$ref": "#/Color"}},
			"Labels": {"type": "object", "additionalProperties": {"type": ["string", "null"]}},
			"Other": {"$ref": "#/ImagePoint"}
		}}
	}`, string(text))
}

func TestATypeThatEncodesItselfIsNotGuessedAt(t *testing.T) {
	s := NewSet()
	s.Of(reflect.TypeFor[netip.Addr]())
	_, err := s.Named("#/", "")
	assert.ErrorContains(t, err, "netip.Addr encodes itself")
}
