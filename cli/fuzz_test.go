package cli

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// FuzzCommandLine checks that the line which the library is handed means what was typed. It runs no command.
func FuzzCommandLine(f *testing.F) {
	for _, seed := range []string{"service logs web --tail 5 -f", "--endpoint=a:1 apply - --dry-run", "service attach web ls -l -- a", "help hots", "pool add -- -1 --cores"} {
		f.Add(seed)
	}
	root := rootCommand()
	f.Fuzz(func(t *testing.T, typed string) {
		words := strings.Split(typed, " ")
		require.True(t, strings.HasPrefix(words[len(words)-1], findBlank(root, words).lead), "completion must keep what was typed")
		line, err := parseLine(root, words)
		if err != nil || line.help {
			return
		}
		again, err := parseLine(root, line.words()[1:])
		require.NoError(t, err)
		require.Equal(t, line.args, again.args)
		require.Equal(t, line.words(), again.words())
	})
}

// FuzzFlagValue checks that what is accepted is in range, and is never rounded to a 0 that would mean something else.
func FuzzFlagValue(f *testing.F) {
	for _, seed := range []string{"1.5", "90m", "2d", "0.0001", "1e400", "NaN", "2030-01-31 09:30", "-1s"} {
		f.Add(seed)
	}
	now := time.Unix(1_900_000_000, 0).UTC()
	f.Fuzz(func(t *testing.T, text string) {
		if thousandths, err := parseThousandths(text); err == nil {
			amount, _ := parseAmount(text)
			require.InDelta(t, amount*1000, thousandths, 0.5)
			require.Equal(t, amount == 0, thousandths == 0)
		}
		if seconds, err := parseWholeSeconds(text); err == nil {
			require.Positive(t, seconds)
		}
		if milliseconds, err := parseMilliseconds(text); err == nil {
			require.GreaterOrEqual(t, milliseconds, int64(0))
		}
		if at, err := parseMoment(text, now); err == nil && !strings.Contains(text, "-") {
			require.False(t, at.After(now), "an age lies in the past")
		}
	})
}

func FuzzLabelsAndTaints(f *testing.F) {
	f.Add("zone=a disk- a=b-")
	f.Add("a=b c-")
	f.Fuzz(func(t *testing.T, typed string) {
		words := strings.Fields(typed)
		if labels, err := parseLabels(words); err == nil {
			require.Len(t, labels, len(words))
			for key, value := range labels {
				require.NoError(t, domain.Constraint(key).Validate())
				require.True(t, value == nil || domain.Constraint(key+"="+*value).Allows(map[string]string{key: *value}))
			}
		}
		if change, err := parseTaints(words); err == nil {
			require.Len(t, words, len(change.AddTaints)+len(change.RemoveTaints))
		}
	})
}

// FuzzLogLines checks that splitting an instance's output into lines loses nothing but their times.
func FuzzLogLines(f *testing.F) {
	f.Add([]byte("one\n\ntw"), []byte("o\n2030-01-01T00:00:00Z a time of its own"), true)
	f.Fuzz(func(t *testing.T, first, second []byte, stampedParts bool) {
		const stamp = "2030-01-02T03:04:05.000000006Z"
		var got []byte
		splitter := lineSplitter{stampedParts: stampedParts, each: func(line logLine) error {
			require.Equal(t, stamp, line.stamp)
			require.NotContains(t, string(line.text[:len(line.text)-1]), "\n")
			got = append(got, line.text...)
			return nil
		}}
		midLine := false
		for _, output := range [][]byte{first, second} {
			var chunk domain.LogChunk
			for part := range bytes.Lines(output) {
				if stampedParts || !midLine {
					chunk.Data = append(chunk.Data, stamp+" "...)
				}
				chunk.Data, midLine = append(chunk.Data, part...), !bytes.HasSuffix(part, []byte("\n"))
			}
			require.NoError(t, splitter.add(chunk))
		}
		require.NoError(t, splitter.flush())
		require.Equal(t, string(first)+string(second), string(got))
	})
}

// FuzzImageMap checks that each accepted --map is in force, whatever the others say.
func FuzzImageMap(f *testing.F) {
	f.Add("a:1,b:2", " a:1 , b:2")
	f.Add("a,", "a,b,c")
	f.Fuzz(func(t *testing.T, first, second string) {
		images, err := parseImageMap([]string{first, second})
		if err != nil {
			return
		}
		for _, pair := range []string{first, second} {
			parts := strings.Split(pair, ",")
			require.Len(t, parts, 2)
			require.Equal(t, strings.TrimSpace(parts[1]), images[strings.TrimSpace(parts[0])])
		}
		require.NotContains(t, images, "")
	})
}
