package scheduler

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/scheduler/rollout"
)

const (
	outputLines    = 20
	outputPatience = 3 * time.Second
	// maxOutputBytes is what is kept, and maxStreamBytes what is read to find it.
	maxOutputBytes = 4 << 10
	maxStreamBytes = 1 << 20
	// minSecretLine is the shortest line of a secret that is hidden by itself. Shorter ones, such as "}", are no secret.
	minSecretLine = 6
)

// Agents reaches the hosts.
type Agents interface {
	Logs(ctx context.Context, hostID, address, key string, options domain.LogOptions) (io.ReadCloser, error)
}

// lastOutput is the end of what a run wrote, as far as that can be had at once. A failure is recorded without it too.
func lastOutput(ctx context.Context, agents Agents, run *rollout.Run, redact *strings.Replacer) string {
	if agents == nil || run == nil || run.Order == domain.OrderHold {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, outputPatience)
	defer cancel()
	stream, err := agents.Logs(ctx, run.Host.ID, run.Host.Report.Address, run.Key(), domain.LogOptions{Tail: outputLines})
	if err != nil {
		return ""
	}
	defer stream.Close()
	var output []byte
	whole := false
	for decoder := json.NewDecoder(io.LimitReader(stream, maxStreamBytes)); !whole; {
		var chunk domain.LogChunk
		if decoder.Decode(&chunk) != nil {
			break
		}
		output, whole = append(output, chunk.Data...), chunk.End
	}
	if !whole { // the last line may end in half a secret, which would not be recognized
		output = output[:bytes.LastIndexByte(output, '\n')+1]
	}
	text := redact.Replace(string(output))
	return strings.ToValidUTF8(text[max(len(text)-maxOutputBytes, 0):], "?")
}

// newRedactor hides the values of an application's secrets, and their single lines, since output is cut by lines.
func newRedactor(store *dao.Store, app *dao.App) *strings.Replacer {
	names := map[string]bool{}
	for _, service := range app.Services {
		for _, use := range service.Secrets {
			names[use.Name] = true
		}
	}
	hidden := map[string]bool{}
	for _, secret := range store.Secrets() {
		if !names[secret.Name] {
			continue
		}
		value, _ := store.Reveal(secret) // what cannot be read was not delivered
		hidden[strings.TrimSpace(string(value))] = true
		for line := range strings.Lines(string(value)) {
			if line = strings.TrimSpace(line); len(line) >= minSecretLine {
				hidden[line] = true
			}
		}
	}
	delete(hidden, "")
	var pairs []string
	for _, text := range slices.SortedFunc(maps.Keys(hidden), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, text, "[secret]")
	}
	return strings.NewReplacer(pairs...)
}
