// Package yamldoc parses YAML into nodes, which keep their lines.
package yamldoc

import (
	"bytes"
	"errors"
	"io"

	"go.yaml.in/yaml/v3"
)

// Bodies gives the body of each document that has one.
func Bodies(content []byte) (bodies []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return bodies, nil
		} else if err != nil {
			return nil, err
		}
		if len(doc.Content) > 0 && doc.Content[0].ShortTag() != "!!null" {
			bodies = append(bodies, doc.Content[0])
		}
	}
}
