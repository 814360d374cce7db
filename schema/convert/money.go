package convert

import (
	"bytes"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/currency"

	"github.com/bucketgate/bucketgate/schema/internal/digits"
	"github.com/bucketgate/bucketgate/schema/value"
)

const numerals = "0123456789"

// currencyWords are the usual abbreviations that are neither a sign nor an ISO code.
var currencyWords = []string{"kr", "Kr", "zł", "Kč", "Ft", "Fr", "lei", "Rs", "Rp", "RM", "TL", "руб", "грн", "円", "元"}

// countries are the letters that may come before a sign, as in US$.
var countries = strings.Fields("A AR AU BZ C CA CL CN CO COL E EC FJ GB HK J JP MX N NT NZ R RD S SG TT U US")

// noValueWords are what programs write where they have no number, without a sign or a leading #.
var noValueWords = []string{"nan", "inf", "infinity", "n/a", "na", "none", "null", "?"}

// CutCurrency takes a currency's sign or code out of an amount such as "- $220.00" or "12,50 EUR". If the text has
// none, it is returned unchanged.
func CutCurrency(text []byte) (amount, unit []byte) {
	isPart := func(r rune) bool { return unicode.IsLetter(r) || unicode.Is(unicode.Sc, r) }
	start := bytes.IndexFunc(text, isPart)
	if start < 0 {
		return text, nil
	}
	before, after := text[:start], bytes.TrimLeftFunc(text[start:], isPart)
	unit = text[start : len(text)-len(after)]
	if !isCurrency(string(unit)) || bytes.ContainsAny(before, numerals) == bytes.ContainsAny(after, numerals) {
		return text, nil
	}
	if slices.Contains(currencyWords, string(unit)) { // the point in Rs.50 ends the abbreviation
		after = bytes.TrimPrefix(after, []byte("."))
	}
	amount = slices.Concat(bytes.TrimSpace(before), bytes.TrimSpace(after))
	if len(amount) > 1 && strings.IndexByte("+-(", amount[0]) >= 0 {
		amount = append(amount[:1], bytes.TrimSpace(amount[1:])...)
	}
	return amount, unit
}

func isCurrency(unit string) bool {
	sign, size := utf8.DecodeLastRuneInString(unit)
	if !unicode.Is(unicode.Sc, sign) {
		return isCode(unit) || slices.Contains(currencyWords, unit)
	}
	// Cents, mills and multiples such as M€ are left out, since they change the amount.
	prefix := unit[:len(unit)-size]
	return !strings.ContainsRune("¢￠₥", sign) && (prefix == "" || slices.Contains(countries, prefix) || isCode(prefix))
}

func isCode(unit string) bool {
	_, err := currency.ParseISO(unit)
	return err == nil && unit == strings.ToUpper(unit)
}

// notPlain reads a number that the plain parser has refused with err, if it is an amount with a currency.
func (c *Converter) notPlain(text []byte, err error) (value.Value, error) {
	if !errors.Is(err, value.ErrNotNumber) {
		return value.Value{}, err
	}
	if amount, unit := CutCurrency(text); unit != nil {
		return c.looseNumber(amount, true)
	}
	switch {
	case len(text)%4 == 0 && bytes.HasSuffix(text, []byte("=")):
		err = errMayBeBase64
	case slices.Contains(noValueWords, strings.ToLower(strings.TrimLeft(string(text), "+-#"))):
		err = errMayBeNull
	}
	return value.Value{}, err
}

var (
	errMayBeNull   = errors.New("is not a number; to load it as NULL, list it in the format's nulls")
	errMayBeBase64 = errors.New("is not a number; for a decimal of Kafka Connect, set the column's format to base64")
	errNotBase64   = errors.New("is not a decimal in base64, as the column's format says")
	errNotMinor    = errors.New("is not a whole number, as the column's format minor_units needs")
)

// minorUnits reads a whole number of the column's smallest unit, such as cents.
func (c *Converter) minorUnits(text []byte) (value.Value, error) {
	// A fraction is refused even if it is zero, because 12.00 is hardly meant as 12 cents.
	n, ok := digits.Parse(text)
	if !ok || len(n.Fraction) > 0 || n.Exponent != 0 {
		return value.Value{}, errNotMinor
	}
	return c.column.Type.FromDigits(n.Negative, n.Whole)
}

// base64 reads the Decimal of Kafka Connect, which is the unscaled value in two's complement.
func (c *Converter) base64(text []byte) (_ value.Value, err error) {
	c.scratch, err = base64.StdEncoding.Strict().AppendDecode(c.scratch[:0], text)
	if err != nil || len(c.scratch) == 0 {
		return value.Value{}, errNotBase64
	}
	return c.binary(c.scratch, true)
}
