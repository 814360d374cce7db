package convert

import (
	"errors"
	"math"
	"math/big"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/internal/digits"
	"github.com/bucketgate/bucketgate/schema/value"
)

var (
	errNotPacked = errors.New("is not a packed decimal")
	errNotZoned  = errors.New("is not a zoned decimal")
	errNotFloat  = errors.New("is not a hexadecimal float, which has 4 or 8 bytes")
	errTooWide   = errors.New("has more bytes than any number needs")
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

// binary reads a big-endian integer as the column's unscaled value.
func (c *Converter) binary(raw []byte, signed bool) (value.Value, error) {
	const maxBytes = 32
	negative := signed && len(raw) > 0 && raw[0] >= 0x80
	switch {
	case len(raw) > maxBytes:
		return value.Value{}, errTooWide
	case len(raw) < 8 || len(raw) == 8 && signed:
		var n int64
		if negative {
			n = -1
		}
		for _, b := range raw {
			n = n<<8 | int64(b)
		}
		return c.column.Type.FromUnscaled(n)
	}
	n := new(big.Int).SetBytes(raw)
	if negative {
		n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))), n)
	}
	return c.column.Type.FromDigits(negative, n.Append(nil, 10))
}

// hexFloat reads a mainframe's COMP-1 or COMP-2: a sign, seven bits for a power of 16, and a fraction.
func hexFloat(raw []byte) (value.Value, error) {
	if len(raw) != 4 && len(raw) != 8 {
		return value.Value{}, errNotFloat
	}
	var fraction int64
	for _, b := range raw[1:] {
		fraction = fraction<<8 | int64(b)
	}
	if raw[0] >= 0x80 {
		fraction = -fraction
	}
	const bias = 64
	return value.FromFloat(math.Ldexp(float64(fraction), 4*(int(raw[0]&0x7f)-bias)-8*(len(raw)-1))), nil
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
