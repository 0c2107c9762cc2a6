package template

import "regexp"

// Matcher gives the test of whether an import's pattern matches the whole of an export's Application.
// A pattern that is no regular expression matches only its own text.
func Matcher(pattern string) func(application string) bool {
	itself := func(application string) bool { return application == pattern }
	if isLiteral(pattern) {
		return itself
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return itself
	}
	// Anchors pasted round a pattern can be escaped by it, as by `a)|(b` or `\Qa`.
	compiled.Longest()
	return func(application string) bool {
		span := compiled.FindStringIndex(application)
		return span != nil && span[0] == 0 && span[1] == len(application)
	}
}

func isLiteral(pattern string) bool { return regexp.QuoteMeta(pattern) == pattern }
