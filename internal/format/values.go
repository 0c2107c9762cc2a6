package format

// CountValues is about how many values a JSON text holds, and never fewer. It is for use before decoding,
// where two bytes of text can become a struct of hundreds.
func CountValues(text []byte) int {
	count, quoted := 1, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case !quoted && (c == ',' || c == '[' || c == '{'):
			count++
		}
	}
	return count
}
