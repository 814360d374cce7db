package schema

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
)

// rounding is what a column does with digits beyond its scale.
type rounding string

// The ways to round.
const (
	halfUp   rounding = "half_up"   // to the nearest, and a tie away from zero
	halfEven rounding = "half_even" // to the nearest, and a tie to the even digit
	down     rounding = "down"      // towards zero
)

// away reports whether to round away from zero, given how the dropped part compares with a half.
func (r rounding) away(againstHalf int, odd bool) bool {
	return r != down && (againstHalf > 0 || againstHalf == 0 && (r == halfUp || odd))
}

// safeDigits is how many digits always fit an int64.
const safeDigits = 18

var powersOfTen = [safeDigits + 1]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

var errNotNumber = errors.New("is not a number")

func outOfRange(t Type) error { return fmt.Errorf("is out of range for %s", t) }

func tooPrecise(t Type) error {
	return fmt.Errorf("has more decimal places than %s holds; set the column's round key to round it", t)
}

// parseExact reads an Int, a BigInt or a Decimal. Short, plain numbers need no more than its one loop.
func parseExact(text []byte, t *Type, round rounding) (Value, error) {
	var n int64
	digits, point := text, -1
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		digits = text[1:]
	}
	for i, c := range digits {
		switch {
		case isDigit(c):
			n = n*10 + int64(c-'0')
		case c == '.' && point < 0 && i > 0:
			point = i
		default:
			return parseLongExact(text, t, round)
		}
	}
	shift := t.Scale
	if point >= 0 {
		shift -= len(digits) - point - 1
	}
	if len(digits) == 0 || shift < 0 || len(digits)+shift > safeDigits {
		return parseLongExact(text, t, round)
	}
	if negative {
		n = -n
	}
	return t.fromUnscaled(n * powersOfTen[shift])
}

func parseLongExact(text []byte, t *Type, round rounding) (Value, error) {
	n, ok := parseNumeral(text)
	if !ok {
		return Value{}, errNotNumber
	}
	// The buffer starts with a spare zero, for a carry to run into.
	var buffer [1 + MaxPrecision]byte
	digits := append(buffer[:0], '0')
	count, kept := len(n.whole)+len(n.fraction), len(n.whole)+n.exponent+t.Scale
	for i := 0; i < kept && (i < count || len(digits) > 1); i++ {
		if len(digits) == len(buffer) {
			return Value{}, outOfRange(*t)
		}
		if digit := n.digit(i); digit != '0' || len(digits) > 1 {
			digits = append(digits, digit)
		}
	}
	first, more := n.digit(kept), false
	for i := max(kept+1, 0); i < count && !more; i++ {
		more = n.digit(i) != '0'
	}
	if first != '0' || more {
		if round == "" {
			return Value{}, tooPrecise(*t)
		}
		againstHalf := cmp.Compare(first, '5')
		if againstHalf == 0 && more {
			againstHalf = 1
		}
		if round.away(againstHalf, digits[len(digits)-1]%2 == 1) {
			increment(digits)
		}
	}
	return t.fromDigits(n.negative, digits)
}

func increment(digits []byte) {
	i := len(digits) - 1
	for ; digits[i] == '9'; i-- {
		digits[i] = '0'
	}
	digits[i]++
}

func (t *Type) fromUnscaled(n int64) (Value, error) {
	if t.Kind == Int && (n < math.MinInt32 || n > math.MaxInt32) ||
		t.Kind == Decimal && t.Precision <= safeDigits && (n >= powersOfTen[t.Precision] || n <= -powersOfTen[t.Precision]) {
		return Value{}, outOfRange(*t)
	}
	return IntValue(n), nil
}

// fromDigits makes a value from its unscaled digits, which it does not keep.
func (t *Type) fromDigits(negative bool, digits []byte) (Value, error) {
	for len(digits) > 1 && digits[0] == '0' {
		digits = digits[1:]
	}
	if len(digits) > MaxPrecision {
		return Value{}, outOfRange(*t)
	}
	var buffer [1 + MaxPrecision]byte
	signed := buffer[:0]
	if negative {
		signed = append(signed, '-')
	}
	signed = append(signed, digits...)
	if n, err := strconv.ParseInt(string(signed), 10, 64); err == nil {
		return t.fromUnscaled(n)
	}
	if t.Kind != Decimal || len(digits) > t.Precision {
		return Value{}, outOfRange(*t)
	}
	return TextValue(bytes.Clone(signed)), nil
}

// numeral is a number as written: -12.50e3.
type numeral struct {
	negative        bool
	whole, fraction []byte
	exponent        int
}

func parseNumeral(text []byte) (n numeral, ok bool) {
	const exponentMax = 100_000_000 // beyond the digits of any message, and far from overflow
	n.negative, text = cutSign(text)
	n.whole, text = cutDigits(text)
	if len(text) > 0 && text[0] == '.' {
		n.fraction, text = cutDigits(text[1:])
	}
	if len(text) > 0 && (text[0] == 'e' || text[0] == 'E') {
		negative, rest := cutSign(text[1:])
		var digits []byte
		if digits, text = cutDigits(rest); len(digits) == 0 {
			return n, false
		}
		for _, c := range digits {
			n.exponent = min(n.exponent*10+int(c-'0'), exponentMax)
		}
		if negative {
			n.exponent = -n.exponent
		}
	}
	return n, len(text) == 0 && len(n.whole)+len(n.fraction) > 0
}

// digit counts from the first digit written; zeros lie on both sides.
func (n *numeral) digit(i int) byte {
	switch {
	case i < 0 || i >= len(n.whole)+len(n.fraction):
		return '0'
	case i < len(n.whole):
		return n.whole[i]
	}
	return n.fraction[i-len(n.whole)]
}

func (n *numeral) isZero() bool {
	return len(bytes.TrimLeft(n.whole, "0"))+len(bytes.TrimLeft(n.fraction, "0")) == 0
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text []byte) (digits, rest []byte) {
	i := 0
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return text[:i], text[i:]
}

func isDigit(c byte) bool { return c-'0' <= 9 }
