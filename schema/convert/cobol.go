package convert

import (
	"errors"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/internal/digits"
	"github.com/bucketgate/bucketgate/schema/value"
)

var (
	errNotPacked = errors.New("is not a packed decimal")
	errNotZoned  = errors.New("is not a zoned decimal")
)

func (c *Converter) cobol(text []byte) (v value.Value, err error) {
	var negative bool
	if c.column.Format == schema.Packed {
		c.scratch, negative, err = unpack(c.scratch[:0], text)
	} else {
		c.scratch, negative, err = unzone(c.scratch[:0], text)
	}
	if err != nil {
		return value.Value{}, err
	}
	if len(c.scratch) > digits.Safe {
		return c.column.Type.FromDigits(negative, c.scratch)
	}
	var n int64
	for _, digit := range c.scratch {
		n = n*10 + int64(digit-'0')
	}
	if negative {
		n = -n
	}
	return c.column.Type.FromUnscaled(n)
}

func unpack(dst, packed []byte) (_ []byte, negative bool, err error) {
	for i, b := range packed {
		high, low := b>>4, b&0xf
		switch last := i == len(packed)-1; {
		case high > 9 || last != (low > 9):
			return dst, false, errNotPacked
		case last:
			return append(dst, '0'+high), low == 0xb || low == 0xd, nil
		}
		dst = append(dst, '0'+high, '0'+low)
	}
	return dst, false, errNotPacked
}

// overpunched lists the characters that encode a digit 0-9 with a sign: EBCDIC's plus, EBCDIC's minus, and the minus of
// COBOL on ASCII.
const overpunched = "{ABCDEFGHI" + "}JKLMNOPQR" + "pqrstuvwxy"

func unzone(dst, text []byte) (_ []byte, negative bool, err error) {
	signed := false
	for i, c := range text {
		if digits.Is(c) {
			dst = append(dst, c)
			continue
		}
		switch at := strings.IndexByte(overpunched, c); {
		case signed || i > 0 && i < len(text)-1:
			return dst, false, errNotZoned
		case at >= 0:
			dst, negative = append(dst, '0'+byte(at%10)), at >= 10
		case c == '+' || c == '-':
			negative = c == '-'
		default:
			return dst, false, errNotZoned
		}
		signed = true
	}
	if len(dst) == 0 {
		return dst, false, errNotZoned
	}
	return dst, negative, nil
}
