package schema

import (
	"errors"
	"strings"
)

// COBOL's numbers. Neither has a point: the column's scale says where it lies.
const (
	Packed      ValueFormat = "packed" // COMP-3: two digits a byte, and the sign in the last half-byte
	zonedFormat ValueFormat = "zoned"  // DISPLAY: a character for each digit, and perhaps a sign in or beside the first or last
)

var (
	errNotPacked = errors.New("is not a packed decimal")
	errNotZoned  = errors.New("is not a zoned decimal")
)

func (c *Converter) cobol(text []byte) (v Value, err error) {
	var negative bool
	if c.column.Format == Packed {
		c.scratch, negative, err = unpack(c.scratch[:0], text)
	} else {
		c.scratch, negative, err = unzone(c.scratch[:0], text)
	}
	if err != nil {
		return Value{}, err
	}
	if len(c.scratch) > safeDigits {
		return c.column.Type.fromDigits(negative, c.scratch)
	}
	var n int64
	for _, digit := range c.scratch {
		n = n*10 + int64(digit-'0')
	}
	if negative {
		n = -n
	}
	return c.column.Type.fromUnscaled(n)
}

func unpack(digits, packed []byte) (_ []byte, negative bool, err error) {
	for i, b := range packed {
		high, low := b>>4, b&0xf
		switch last := i == len(packed)-1; {
		case high > 9 || last != (low > 9):
			return digits, false, errNotPacked
		case last:
			return append(digits, '0'+high), low == 0xb || low == 0xd, nil
		}
		digits = append(digits, '0'+high, '0'+low)
	}
	return digits, false, errNotPacked
}

// overpunched is the digits with a sign: plus and minus as EBCDIC has them, and minus as COBOL on ASCII writes it.
const overpunched = "{ABCDEFGHI" + "}JKLMNOPQR" + "pqrstuvwxy"

func unzone(digits, text []byte) (_ []byte, negative bool, err error) {
	signed := false
	for i, c := range text {
		if isDigit(c) {
			digits = append(digits, c)
			continue
		}
		switch at := strings.IndexByte(overpunched, c); {
		case signed || i > 0 && i < len(text)-1:
			return digits, false, errNotZoned
		case at >= 0:
			digits, negative = append(digits, '0'+byte(at%10)), at >= 10
		case c == '+' || c == '-':
			negative = c == '-'
		default:
			return digits, false, errNotZoned
		}
		signed = true
	}
	if len(digits) == 0 {
		return digits, false, errNotZoned
	}
	return digits, negative, nil
}
