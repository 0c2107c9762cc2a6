package cli

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/term"

	"serviced/domain"
)

// unsafeRune reports whether a terminal might obey the character rather than show it.
func unsafeRune(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// escape keeps users' text on one line, and out of the terminal's controls.
func escape(text string) string {
	text = strings.ToValidUTF8(text, string(unicode.ReplacementChar))
	if !strings.ContainsFunc(text, unsafeRune) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if unsafeRune(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// escapeLines is escape for a message of several lines.
func escapeLines(text string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = escape(strings.ReplaceAll(line, "\t", "    "))
	}
	return strings.Join(lines, "\n")
}

// shellWord quotes a word of a command that the user is invited to copy.
func shellWord(word string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:@+,", r)
	}
	if word != "" && !strings.ContainsFunc(word, special) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// age spells a duration in its two largest units.
func age(d time.Duration) string {
	seconds := int64(max(d, 0) / time.Second)
	switch minutes, hours := seconds/60, seconds/3600; {
	case hours >= 24:
		return fmt.Sprintf("%dd%dh", hours/24, hours%24)
	case hours > 0:
		return fmt.Sprintf("%dh%dm", hours, minutes%60)
	case minutes > 0:
		return fmt.Sprintf("%dm%ds", minutes, seconds%60)
	default:
		return fmt.Sprintf("%ds", seconds)
	}
}

// counted puts a number before a noun whose plural adds an s.
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

func decimal(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func cores(r domain.Resources) string { return decimal(float64(r.Millicores) / 1000) }

func cpuLoad(committed, capacity domain.Resources) string {
	return cores(committed) + "/" + cores(capacity)
}

func memoryLoad(committed, capacity domain.Resources) string {
	return committed.Memory.String() + "/" + capacity.Memory.String()
}

func yesNo(yes bool) string {
	if yes {
		return "Y"
	}
	return "N"
}

func timestamp(t time.Time) string { return t.Local().Format(time.RFC3339) }

// firstOf lists a few words, and counts the rest.
func firstOf(words []string, most int) string {
	if len(words) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(words[:most], ", "), len(words)-most)
	}
	return strings.Join(words, ", ")
}
