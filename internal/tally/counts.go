package tally

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// other stands for the codes, or the errors, that were too many to keep apart.
const other = "other"

const (
	keptCodes, codeBytes   = 30, 20
	keptErrors, errorBytes = 20, 160
)

// counts are requests by a text.
type counts map[string]int64

// merged takes in more, and folds the rarest into other until no more than kept are left.
func (c counts) merged(more map[string]int64, clean func(string) string, kept int) counts {
	for text, n := range more {
		if n <= 0 {
			continue
		}
		if c == nil {
			c = counts{}
		}
		text = cmp.Or(clean(text), other)
		c[text] = plus(c[text], n)
	}
	if len(c) > kept {
		named := slices.DeleteFunc(c.byFrequency(), func(text string) bool { return text == other })
		for _, text := range named[kept-1:] {
			c[other] = plus(c[other], c[text])
			delete(c, text)
		}
	}
	return c
}

func (c counts) byFrequency() []string {
	return slices.SortedFunc(maps.Keys(c), func(a, b string) int { return cmp.Or(cmp.Compare(c[b], c[a]), cmp.Compare(a, b)) })
}

var addressPort = regexp.MustCompile(`(\d+\.\d+\.\d+\.\d+|\[[\w:.%]*:[\w:.%]*\]|localhost):\d+`)

// cleanError drops ports, which differ between connections and workers, so that like errors count as one.
func cleanError(text string) string {
	return oneLine(addressPort.ReplaceAllString(text, "$1"), errorBytes)
}

func cleanCode(text string) string { return oneLine(text, codeBytes) }

// oneLine is text that is safe to print, of at most that many bytes.
func oneLine(text string, size int) string {
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	if len(text) > size {
		text = text[:size-len("...")] + "..."
	}
	return strings.ToValidUTF8(text, "")
}
