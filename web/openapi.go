package web

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/web/internal/schema"
)

//go:generate go run ./internal/writeopenapi ../docs/openapi.json

type jsonObject = map[string]any

func openAPIRoutes() []route {
	document := sync.OnceValues(OpenAPI)
	read := func(context.Context) (json.RawMessage, error) { return document() }
	return []route{{get, "/openapi.json", "api.describe", viewer, "This API, in OpenAPI 3.1", plain(read)}}
}

// OpenAPI describes the API in OpenAPI 3.1.
func OpenAPI() ([]byte, error) {
	types := schemaSet()
	paths := map[string]jsonObject{}
	for _, route := range routes(&facade.Facade{}) {
		path, _ := templated(route.path)
		if paths[path] == nil {
			paths[path] = jsonObject{}
		}
		paths[path][strings.ToLower(route.method)] = describeRoute(route, types)
	}
	failure := jsonObject{"description": "The request failed", "content": describeBody(bodyOf[domain.Error](mediaJSON), types)}
	schemas, err := types.Named("#/components/schemas/", "api")
	if err != nil {
		return nil, fmt.Errorf("describe the API's types: %w", err)
	}
	document, err := json.MarshalIndent(jsonObject{
		"openapi":  "3.1.0",
		"info":     jsonObject{"title": "serviced", "version": "3"},
		"servers":  []jsonObject{{"url": prefix}},
		"security": []jsonObject{{"token": []string{}}, {"session": []string{}}},
		"paths":    paths,
		"components": jsonObject{
			"schemas":   schemas,
			"responses": jsonObject{"Failure": failure},
			"securitySchemes": jsonObject{
				"token":   jsonObject{"type": "http", "scheme": "bearer"},
				"session": jsonObject{"type": "apiKey", "in": "header", "name": api.SessionKeyHeader, "description": "Together with the cookie that signing in sets"},
			},
		},
	}, "", " ")
	return append(document, '\n'), err
}

// templated spells a path as OpenAPI does, and lists its parameters.
func templated(path string) (template string, parameters []string) {
	parts := strings.Split(path, "/")
	for i, part := range parts {
		if name, ok := strings.CutPrefix(part, ":"); ok {
			parts[i], parameters = "{"+name+"}", append(parameters, name)
		}
	}
	return strings.Join(parts, "/"), parameters
}

func describeRoute(route route, types *schema.Set) jsonObject {
	area, _, _ := strings.Cut(route.name, ".")
	responses := jsonObject{"default": jsonObject{"$ref": "#/components/responses/Failure"}}
	operation := jsonObject{"operationId": route.name, "summary": route.summary, "tags": []string{area}, "responses": responses}
	if route.needs == public {
		operation["security"] = []jsonObject{}
	} else {
		operation["x-role"] = route.needs.role()
	}
	if route.needs&clusterWide != 0 {
		operation["x-cluster-wide"] = true
	}
	if parameters := describeParameters(route); parameters != nil {
		operation["parameters"] = parameters
	}
	if in := route.handler.in; in.media != "" {
		operation["requestBody"] = jsonObject{"required": true, "content": describeBody(in, types)}
	}
	if out := route.handler.out; out.media == mediaWebSocket {
		responses["101"] = jsonObject{"description": "A WebSocket, whose first message says what to run", "x-first-message": types.Of(out.of)}
	} else {
		responses["200"] = jsonObject{"description": describeReply(out), "content": describeBody(out, types)}
	}
	return operation
}

func describeParameters(route route) []jsonObject {
	var described []jsonObject
	_, inPath := templated(route.path)
	for _, name := range inPath {
		shape := schema.Schema{Type: "string"}
		if name == "index" || name == "number" || name == "serial" {
			shape.Type = "integer"
		}
		described = append(described, jsonObject{"name": name, "in": "path", "required": true, "schema": shape})
	}
	for _, p := range route.handler.query {
		shape := &schema.Schema{Type: p.kind, Format: p.format}
		if p.choices != nil {
			shape.Enum = p.choices
		}
		if p.repeats {
			shape = &schema.Schema{Type: "array", Items: shape}
		}
		described = append(described, jsonObject{"name": p.name, "in": "query", "description": p.about, "required": p.required, "schema": shape})
	}
	return described
}

func describeReply(out body) string {
	switch {
	case out.media == mediaJSON:
		return "Success"
	case out.of == nil:
		return "A file"
	case out.media == mediaEvents:
		return "A stream of events. The schema is that of each one's data"
	default:
		return "A stream. The schema is that of each line"
	}
}

func describeBody(b body, types *schema.Set) jsonObject {
	shape := &schema.Schema{Type: "string", Format: "binary"}
	if b.of != nil {
		shape = types.Of(b.of)
	}
	return jsonObject{b.media: jsonObject{"schema": shape}}
}
