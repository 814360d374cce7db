package schema

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"
)

// Converter makes the values of one column. It is not safe for concurrent use.
// Its errors say what is wrong with a value, and read on from it: `"abc" is not a number`.
type Converter struct {
	column Column
	clock  clock
	// earliest and latest bound a timestamp, in microseconds.
	earliest, latest int64
	dateOrder        DateOrder
	decimalMark      byte
	scratch          []byte
}

// Converter returns a new converter for the column at an index.
func (f *Feed) Converter(column int) Converter {
	c := Converter{
		column: f.Columns[column], clock: clock{zone: f.Zone}, earliest: earliestTimestamp, latest: latestTimestamp,
		dateOrder: f.DateOrder, decimalMark: f.DecimalMark,
	}
	if column == f.EventTime {
		c.earliest, c.latest = earliestEvent, latestEvent
	}
	return c
}

// Convert reads a value from its text. A Text points into text.
func (c *Converter) Convert(text []byte) (Value, error) {
	switch column := &c.column; column.Type.Kind {
	case Int, BigInt, Decimal:
		if column.Format != "" {
			return c.cobol(text)
		}
		return parseExact(text, &column.Type, column.round)
	case Float:
		return parseFloat(text)
	case Bool:
		return parseBool(text)
	case Date:
		return c.date(text)
	case Timestamp:
		return c.timestamp(text)
	default:
		if column.Format != "" {
			text = tidy(text)
		}
		return parseText(text, column.Type.Length)
	}
}

// ConvertNumber is Convert for text that its format marks as a number: 20260301 is then no timestamp.
func (c *Converter) ConvertNumber(text []byte) (Value, error) {
	if c.column.Type.Kind == Timestamp && c.column.Format == "" {
		return Value{}, errNoUnit
	}
	return c.Convert(text)
}

func parseText(text []byte, length int) (Value, error) {
	characters := 0
	for i := 0; i < len(text); characters++ {
		if text[i]-1 < utf8.RuneSelf-1 { // ASCII other than NUL
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if r == 0 {
			return Value{}, fmt.Errorf("holds a NUL at offset %d", i)
		}
		if size == 1 {
			return Value{}, fmt.Errorf("is not valid UTF-8 at offset %d; send UTF-8, or set the format's encoding", i)
		}
		i += size
	}
	if characters > length {
		return Value{}, fmt.Errorf("has %d characters, too long for text(%d)", characters, length)
	}
	return TextValue(text), nil
}

func parseFloat(text []byte) (Value, error) {
	n, ok := parseNumeral(text)
	if !ok {
		return Value{}, errNotNumber
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return Value{}, errFloatRange
	}
	return fitFloat(f, f == 0 && n.isZero())
}

var errFloatRange = errors.New("is out of range for float: its size must be 0, or from 1e-280 to 1e280")

// fitFloat leaves room for sums and averages, which a database refuses once they overflow or underflow.
// isZero is of the exact number, since one that is too small for a float has become 0.
func fitFloat(f float64, isZero bool) (Value, error) {
	if size := math.Abs(f); size > 1e280 || size < 1e-280 && !isZero {
		return Value{}, errFloatRange
	}
	return FloatValue(f), nil
}

var errNotBool = errors.New("is not true, false, 1 or 0")

func parseBool(text []byte) (Value, error) {
	switch {
	case string(text) == "1" || bytes.EqualFold(text, []byte("true")):
		return boolValue(true), nil
	case string(text) == "0" || bytes.EqualFold(text, []byte("false")):
		return boolValue(false), nil
	}
	return Value{}, errNotBool
}
