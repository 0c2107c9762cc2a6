package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func stampAt(second int) string { return fmt.Sprintf("2030-01-01T00:00:%02d.000000000Z ", second) }

func splitLog(t *testing.T, stampedParts bool, chunks ...domain.LogChunk) (lines []string) {
	splitter := lineSplitter{stampedParts: stampedParts, each: func(line logLine) error {
		lines = append(lines, fmt.Sprintf("%d %s", line.at.Second(), line.text))
		return nil
	}}
	for _, chunk := range chunks {
		require.NoError(t, splitter.add(chunk))
	}
	require.NoError(t, splitter.flush())
	return lines
}

func TestLogLinesAreMadeWhole(t *testing.T) {
	out := func(text string) domain.LogChunk { return domain.LogChunk{Data: []byte(text)} }
	assert.Equal(t, []string{"2 err\n", "1 it is " + stampAt(9) + "now\n", "3 \n", "4 last"}, splitLog(t, false,
		out(stampAt(1)+"it is "), domain.LogChunk{Stderr: true, Data: []byte(stampAt(2) + "err\n")},
		out(stampAt(9)+"now\n"+stampAt(3)+"\n"), out(stampAt(4)+"last")))

	assert.Equal(t, []string{"1 a long line\n", "2 before a restart", "3 after\n"}, splitLog(t, true,
		out(stampAt(1)+"a long "), out(stampAt(1)+"line\n"), out(stampAt(2)+"before a restart"), out(stampAt(3)+"after\n")))

	endless := splitLog(t, false, out(stampAt(1)+strings.Repeat("x", maxLogLine)), out("rest\n"))
	assert.Equal(t, []string{"1 rest\n"}, endless[1:])
}

func TestReadingALogAgainRepeatsNothing(t *testing.T) {
	line := func(second int64, stderr bool) logLine { return logLine{at: time.Unix(second, 0), stderr: stderr} }
	log := []logLine{line(1, true), line(2, false), line(4, false), line(3, true), line(4, false), line(4, false), line(5, true)}
	for cut := 2; cut <= len(log); cut++ {
		mark := logMark{floor: log[1].at}
		var printed []logLine
		for _, reading := range [][]logLine{log[1:cut], log, log} {
			isNew := mark.filter()
			for _, line := range reading {
				if isNew(line) {
					printed = append(printed, line)
				}
			}
		}
		assert.Equal(t, log[1:], printed, "cut after %d lines", cut)
	}
}
