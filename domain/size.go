package domain

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// Size is an amount of memory that keeps the spelling its author gave it, such as "1.5G".
type Size string

// Bytes is the amount that the size spells. One that ParseSize refuses counts as 0.
func (s Size) Bytes() Bytes {
	n, _ := ParseSize(string(s))
	return n
}

// Doubt warns of a size so small that its unit was surely forgotten. It is empty for any other.
func (s Size) Doubt() string {
	if bytes, err := strconv.Atoi(strings.TrimSpace(string(s))); err == nil && bytes > 0 && bytes < 1<<20 {
		return fmt.Sprintf("%d has no unit, so it is %[1]d bytes: did you mean %[1]dM or %[1]dG?", bytes)
	}
	return ""
}

// UnmarshalJSON accepts a string that ParseSize does, or a number of bytes.
func (s *Size) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	text, err := sizeText(data)
	if err != nil {
		return err
	}
	if _, err := ParseSize(text); err != nil {
		return err
	}
	*s = Size(text)
	return nil
}

// Bytes is an amount of memory, written in JSON as a number.
type Bytes int64

// sizeUnits are the powers of 1024, from the first.
const sizeUnits = "KMGTPE"

// String spells the amount for people, to two decimals at most, such as "1.5G".
func (b Bytes) String() string {
	amount, unit := float64(b), ""
	for i := 0; math.Abs(amount) >= 1024; i++ {
		amount, unit = amount/1024, sizeUnits[i:i+1]
	}
	return strconv.FormatFloat(math.Round(amount*100)/100, 'f', -1, 64) + unit
}

// UnmarshalJSON accepts a number of bytes, or a string that ParseSize does.
func (b *Bytes) UnmarshalJSON(data []byte) error {
	// A difference of two amounts may be negative, and must read back as it was written.
	if n, err := strconv.ParseInt(string(data), 10, 64); err == nil {
		*b = Bytes(n)
		return nil
	}
	if string(data) == "null" {
		return nil
	}
	var size Size
	if err := size.UnmarshalJSON(data); err != nil {
		return err
	}
	*b = size.Bytes()
	return nil
}

// sizeText is the spelling of a JSON string or number.
func sizeText(data []byte) (string, error) {
	var text string
	if json.Unmarshal(data, &text) == nil {
		return text, nil
	}
	var number float64
	if json.Unmarshal(data, &number) != nil {
		return "", Errorf(Invalid, `a size must be a number of bytes or a string such as "256M"`)
	}
	if text = string(data); strings.ContainsAny(text, "eE") {
		text = strconv.FormatFloat(number, 'f', -1, 64)
	}
	return text, nil
}

const maxSizeLength = 64

// ParseSize reads a size such as 1.5G, 256MB, 1Gi or 1024, in any case. Every unit is a
// power of 1024, bare digits are bytes, and the empty string is 0.
func ParseSize(text string) (Bytes, error) {
	if len(text) > maxSizeLength {
		return 0, Errorf(Invalid, "size %.20q... is too long", text)
	}
	text = strings.TrimSpace(text)
	if text == "" {
		return 0, nil
	}
	unit := strings.TrimLeft(text, "0123456789.")
	number := text[:len(text)-len(unit)]
	whole, fraction, _ := strings.Cut(number, ".")
	shift, known := unitShift(strings.TrimSpace(unit))
	switch {
	case text[0] == '-':
		return 0, Errorf(Invalid, "size %q is negative", text)
	case number != "" && strings.HasPrefix(unit, ","):
		return 0, Errorf(Invalid, "size %q is ambiguous: write %s if the comma marks a fraction, or %s if it groups thousands",
			text, strings.Replace(text, ",", ".", 1), strings.ReplaceAll(text, ",", ""))
	case !known || whole+fraction == "" || strings.Contains(fraction, "."):
		return 0, Errorf(Invalid, "%q is not a size: write a number and then K, M, G or T, such as 256M or 1.5G", text)
	case shift == 0 && strings.Trim(fraction, "0") != "":
		return 0, Errorf(Invalid, "size %q is not a whole number of bytes: give it a unit, such as %sG", text, number)
	}
	n, ok := scale(whole, fraction, shift)
	if !ok {
		return 0, Errorf(Invalid, "size %q is too large", text)
	}
	return Bytes(n), nil
}

// unitShift is the power of two that a unit stands for.
func unitShift(unit string) (shift uint, known bool) {
	unit = strings.TrimSuffix(strings.ToUpper(unit), "B")
	if unit == "" {
		return 0, true
	}
	if unit = strings.TrimSuffix(unit, "I"); len(unit) != 1 {
		return 0, false
	}
	for i := range uint(len(sizeUnits)) {
		if sizeUnits[i] == unit[0] {
			return 10 * (i + 1), true
		}
	}
	return 0, false
}

// scale is whole.fraction times 2 to the shift, rounded down, if that fits.
func scale(whole, fraction string, shift uint) (int64, bool) {
	if fraction == "" {
		n, err := strconv.ParseInt(whole, 10, 64)
		return n << shift, err == nil && n <= math.MaxInt64>>shift
	}
	n, _ := new(big.Int).SetString(whole+fraction, 10)
	divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(len(fraction))), nil)
	n.Lsh(n, shift).Quo(n, divisor)
	return n.Int64(), n.IsInt64()
}
