package instance

import (
	"strings"

	"serviced/domain"
)

// quoteBytes is how much of a line a message quotes.
const quoteBytes = 200

// Quoter makes lines of an instance's output fit for a message: short, and free of its secrets.
type Quoter struct{ hidden []string }

// NewQuoter hides each line of each secret, since a quote is one line.
func NewQuoter(secrets []domain.Secret) Quoter {
	var q Quoter
	for _, secret := range secrets {
		for line := range strings.Lines(string(secret.Value)) {
			if line = strings.TrimSpace(line); line != "" {
				q.hidden = append(q.hidden, line)
			}
		}
	}
	return q
}

// Needs is how much of the start of a line Quote must be given, to know a secret that the cut falls in.
func (q Quoter) Needs() int {
	longest := 0
	for _, value := range q.hidden {
		longest = max(longest, len(value))
	}
	return quoteBytes + longest + 1
}

// Quote returns the start of a line, with the secrets blanked out.
func (q Quoter) Quote(line string) string {
	var quote strings.Builder
	hiddenTo := -1
	for i := range min(len(line), quoteBytes) {
		wasHidden := i <= hiddenTo
		for _, value := range q.hidden { // secrets may overlap
			if strings.HasPrefix(line[i:], value) {
				hiddenTo = max(hiddenTo, i+len(value))
			}
		}
		if i >= hiddenTo {
			quote.WriteByte(line[i])
		} else if !wasHidden {
			quote.WriteString("[secret]")
		}
	}
	if len(line) > max(quoteBytes, hiddenTo) {
		quote.WriteString("...")
	}
	return strings.TrimSpace(strings.ToValidUTF8(quote.String(), ""))
}
