package cli

import (
	"bytes"
	"time"

	"serviced/domain"
)

// maxLogLine is where a line that never ends is broken.
const maxLogLine = 1 << 20

// logLine is a whole line of an instance's output.
type logLine struct {
	instance string
	stderr   bool
	stamp    string
	at       time.Time
	text     []byte
}

// lineSplitter turns one reading of output with timestamps into lines.
type lineSplitter struct {
	// stampedParts is set for an engine's output, in which each part of a long line has the line's time before it.
	stampedParts bool
	each         func(logLine) error
	open         [2]*logLine // by stream
}

func streamOf(stderr bool) int {
	if stderr {
		return 1
	}
	return 0
}

func (l *lineSplitter) add(chunk domain.LogChunk) error {
	stream := streamOf(chunk.Stderr)
	for part := range bytes.Lines(chunk.Data) {
		if open := l.open[stream]; open == nil || l.stampedParts {
			stamped := cutStamp(part)
			if part = stamped.text; open == nil || stamped.stamp != "" && stamped.stamp != open.stamp {
				if err := l.finish(stream); err != nil {
					return err
				}
				l.open[stream] = &logLine{stderr: chunk.Stderr, stamp: stamped.stamp, at: stamped.at}
			}
		}
		line := l.open[stream]
		line.text = append(line.text, part...)
		ended := bytes.HasSuffix(part, []byte("\n"))
		if !ended && len(line.text) < maxLogLine {
			continue
		}
		if err := l.finish(stream); err != nil {
			return err
		}
		if !ended {
			l.open[stream] = &logLine{stderr: line.stderr, stamp: line.stamp, at: line.at}
		}
	}
	return nil
}

func cutStamp(part []byte) logLine {
	stamp, text, found := bytes.Cut(part, []byte(" "))
	if at, err := time.Parse(time.RFC3339Nano, string(stamp)); found && err == nil {
		return logLine{stamp: string(stamp), at: at, text: text}
	}
	return logLine{text: part}
}

func (l *lineSplitter) finish(stream int) error {
	line := l.open[stream]
	if l.open[stream] = nil; line == nil || len(line.text) == 0 {
		return nil
	}
	return l.each(*line)
}

// flush passes on the lines that the output ended in the middle of.
func (l *lineSplitter) flush() error {
	if err := l.finish(0); err != nil {
		return err
	}
	return l.finish(1)
}

// logMark remembers how far a run's output has been printed, so that reading it again repeats nothing.
// It has a place for each stream, since only within one do the times rise.
type logMark struct {
	// floor is the time before which lines were not asked for.
	floor   time.Time
	streams [2]streamMark
}

type streamMark struct {
	at time.Time
	// count is how many lines had exactly that time.
	count int
}

func (m *logMark) pass(line logLine) {
	mark := &m.streams[streamOf(line.stderr)]
	if !line.at.Equal(mark.at) {
		*mark = streamMark{at: line.at}
	}
	mark.count++
}

// filter returns a test for the lines of one reading, which reports those that are new and moves the mark past them.
func (m *logMark) filter() func(logLine) bool {
	behind, floor := m.streams, m.floor
	var caughtUp [2]bool
	return func(line logLine) bool {
		stream := streamOf(line.stderr)
		switch old := &behind[stream]; {
		case caughtUp[stream]: // so a clock that is set back hides nothing
		case line.at.Before(old.at), line.at.Before(floor):
			return false
		case line.at.Equal(old.at) && old.count > 0:
			old.count--
			return false
		}
		caughtUp[stream] = true
		m.pass(line)
		return true
	}
}
