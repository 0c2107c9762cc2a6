package template

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// ReadText turns a file as an editor saved it into UTF-8, as Parse does. An error is of type Faults.
func ReadText(name string, content []byte) (text []byte, warnings []string, err error) {
	r := new(report)
	text, _ = readText(r, name, content)
	return text, r.warningLines(), r.err()
}

func readText(r *report, name string, content []byte) (text []byte, ok bool) {
	text, guessedAt, err := toUTF8(content)
	if guessedAt > 0 {
		r.warnIn(name, guessedAt, "the file is not UTF-8, and was read as Windows-1252")
	}
	if err != nil {
		r.faultIn(name, err.line, "%s", err.message)
	}
	return text, err == nil
}

// toUTF8 turns a file as an editor saved it into UTF-8, with no byte-order mark and with lines that end in LF.
// If some bytes had to be taken for Windows-1252, guessedAt is the line of the first.
func toUTF8(content []byte) (text []byte, guessedAt int, fault *syntaxError) {
	if wide := wideEncoding(content); wide != nil {
		var err error
		if content, err = wide.NewDecoder().Bytes(content); err != nil {
			return nil, 0, syntaxErrorf(0, "the file is not text: %v", err)
		}
	}
	content = bytes.TrimLeft(content, "\ufeff")
	if bytes.IndexByte(content, '\r') >= 0 {
		content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
		content = bytes.ReplaceAll(content, []byte("\r"), []byte("\n"))
	}
	if i := bytes.IndexByte(content, 0); i >= 0 {
		return nil, 0, syntaxErrorf(lineAt(content, i), "the file is not text: it holds a NUL byte")
	}
	if utf8.Valid(content) {
		return content, 0, nil
	}
	for i := 0; i < len(content); {
		r, size := utf8.DecodeRune(content[i:])
		if r == utf8.RuneError && size == 1 {
			r = charmap.Windows1252.DecodeByte(content[i])
			if guessedAt == 0 {
				guessedAt = lineAt(content, i)
			}
		}
		text = utf8.AppendRune(text, r)
		i += size
	}
	return text, guessedAt, nil
}

// wideEncoding knows UTF-16 and UTF-32 by their mark, or by the zeros of a first character in ASCII.
func wideEncoding(content []byte) encoding.Encoding {
	if len(content) < 2 {
		return nil
	}
	first, second := content[0], content[1]
	little := first == 0xff && second == 0xfe || first != 0 && second == 0
	switch {
	case first == 0 && second == 0:
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case little && bytes.HasPrefix(content[2:], []byte{0, 0}):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case little:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case first == 0 || first == 0xfe && second == 0xff:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	default:
		return nil
	}
}
