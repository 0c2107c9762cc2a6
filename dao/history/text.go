package history

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"serviced/domain"
)

const (
	// maxWordRunes is how much of a word counts. It is the length of a SHA-256 digest.
	maxWordRunes = 64
	maxTextBytes = 2048
	maxTerms     = 100
)

// words reduces text to its words, in one case and with a space between them. Engines index that and
// split it only at the spaces, so they agree on what a word is, and never see a character of their own syntax.
func words(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	length := 0 // of the word so far
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		text = text[size:]
		alone := standsAlone(r)
		if !alone && !unicode.IsLetter(r) && !unicode.IsNumber(r) && (length == 0 || !unicode.IsMark(r)) {
			if r == '\x1b' {
				text = skipColor(text)
			}
			length = 0
			continue
		}
		if (alone || length == 0) && out.Len() > 0 {
			out.WriteByte(' ')
		}
		if alone || length < maxWordRunes {
			out.WriteRune(unicode.ToLower(unicode.ToUpper(r))) // by way of upper case, both sigmas become one
		}
		if length++; alone {
			length = 0
		}
	}
	return out.String()
}

// standsAlone picks out symbols, and scripts that put no spaces between words. Each such character
// is a word, so that any run of them is found as a phrase.
func standsAlone(r rune) bool {
	return r >= utf8.RuneSelf && r != utf8.RuneError &&
		unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.So)
}

// skipColor drops the rest of a terminal's escape sequence, whose last letter would stick to the next word.
func skipColor(text string) string {
	rest, ok := strings.CutPrefix(text, "[")
	if rest = strings.TrimLeft(rest, "0123456789;:?"); ok && rest != "" && rest[0] >= '@' && rest[0] <= '~' {
		return rest[1:]
	}
	return text
}

// term is a run of words that a message must hold, or must not.
type term struct {
	words  string
	prefix bool // the last word need only begin so
	absent bool
}

// parseTerms reads the text of a query. It puts up with stray quotes and punctuation, so that a pasted line finds itself.
func parseTerms(text string) ([]term, error) {
	if len(text) > maxTextBytes {
		return nil, domain.Errorf(domain.Invalid, "the text to search for has %d bytes, and may have %d", len(text), maxTextBytes)
	}
	text = strings.TrimSpace(text)
	var terms []term
	for rest := text; rest != ""; rest = strings.TrimSpace(rest) {
		var next term
		if next, rest = cutTerm(rest); next.words != "" {
			terms = append(terms, next)
		}
	}
	switch {
	case text != "" && len(terms) == 0:
		return nil, domain.Errorf(domain.Invalid, "%.40q has no letters or digits, and punctuation cannot be searched for", text)
	case len(terms) > maxTerms:
		return nil, domain.Errorf(domain.Invalid, "a search may have at most %d words and phrases, not %d", maxTerms, len(terms))
	}
	return terms, nil
}

func cutTerm(text string) (t term, rest string) {
	if !strings.HasPrefix(text, "--") { // that is a program's flag
		text, t.absent = strings.CutPrefix(text, "-")
	}
	if quoted, ok := strings.CutPrefix(text, `"`); ok {
		text, rest, _ = strings.Cut(quoted, `"`)
		rest, t.prefix = strings.CutPrefix(rest, "*")
	} else if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		text, rest = text[:end], text[end:]
	}
	t.words, t.prefix = words(text), t.prefix || strings.HasSuffix(text, "*")
	return t, rest
}

// admits reports whether a message with these words satisfies the term.
func (t term) admits(words string) bool {
	sought := " " + t.words
	if !t.prefix {
		sought += " "
	}
	return strings.Contains(" "+words+" ", sought) != t.absent
}
