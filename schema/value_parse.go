package schema

import (
	"strconv"
	"time"
)

// DateValue makes a Date of the day that t has in its own zone.
func DateValue(t time.Time) Value {
	year, month, day := t.Date()
	return IntValue(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay)
}

// ParseText reads what AppendText wrote of a value that is not NULL. A Text points into text.
func (t Type) ParseText(text []byte) (Value, error) {
	switch t.Kind {
	case Int, BigInt, Decimal:
		return parseExact(text, &t, "")
	case Float:
		f, err := strconv.ParseFloat(string(text), 64)
		return FloatValue(f), err
	case Bool:
		return parseBool(text)
	case Date:
		day, err := time.Parse(time.DateOnly, string(text))
		return DateValue(day), err
	case Timestamp:
		instant, err := time.Parse(time.RFC3339Nano, string(text))
		return TimestampValue(instant), err
	default:
		return TextValue(text), nil
	}
}
