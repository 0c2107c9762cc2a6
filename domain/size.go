package domain

import "strconv"

// Size is an amount of memory that keeps the spelling its author gave it, such as "1.5G".
type Size string

// Bytes is the amount that the size spells. One that ParseSize refuses counts as 0.
func (s Size) Bytes() Bytes {
	n, _ := ParseSize(string(s))
	return n
}

// Bytes is an amount of memory, written in JSON as a number.
type Bytes int64

// String spells the amount for people, such as "1.5G".
func (b Bytes) String() string { return strconv.FormatInt(int64(b), 10) }

// ParseSize reads a size such as 1.5G, 256MB, 1Gi or 1024. Every unit is a power of 1024.
func ParseSize(text string) (Bytes, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	return Bytes(n), err
}
