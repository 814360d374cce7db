package table

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shopspring/decimal"

	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// Databases silently round numbers and times to fit a column, and cut trailing blanks from a text. SQLite ignores
// sizes. So the values are checked here, in the columns that are narrower than the feed's.

var errNull = errors.New("is NULL")

// microDigits is how many digits of a second a timestamp has.
const microDigits = 6

// holdsEvery reports whether a column stores every value of a feed's type unchanged.
func holdsEvery(c dialect.Capacity, t value.Type) bool {
	switch t.Kind {
	case value.Text:
		if c.InBytes {
			return c.Length == 0 || c.Length >= utf8.UTFMax*t.Length
		}
		return c.Length == 0 || c.Length >= t.Length
	case value.Int:
		return fitsNumber(c, decimal.NewFromInt(math.MaxInt32)) == nil
	case value.BigInt:
		return fitsNumber(c, decimal.NewFromInt(math.MaxInt64)) == nil
	case value.Decimal:
		allNines := decimal.RequireFromString(strings.Repeat("9", t.Precision)).Shift(int32(-t.Scale))
		return fitsNumber(c, allNines) == nil
	case value.Float:
		return c.Digits == 0 || c.Digits >= dialect.DoubleDigits
	case value.Timestamp:
		return !c.Fixed || c.Scale >= microDigits
	default:
		return true
	}
}

// fits returns an error if a column would not store a value unchanged. The value must not be NULL.
func fits(c dialect.Capacity, t value.Type, v value.Value) error {
	switch {
	case holdsEvery(c, t):
		return nil
	case t.Kind == value.Text:
		return fitsText(c, string(v.Text()))
	case t.Kind == value.Timestamp:
		return fitsNumber(c, decimal.New(v.Int(), -microDigits))
	default:
		return fitsNumber(c, decimal.RequireFromString(string(t.AppendText(nil, v))))
	}
}

func fitsText(c dialect.Capacity, text string) error {
	length, unit := utf8.RuneCountInString(text), "characters"
	if c.InBytes {
		length, unit = len(text), "bytes"
	}
	if c.Length > 0 && length > c.Length {
		return fmt.Errorf("has %d %s", length, unit)
	}
	return nil
}

func fitsNumber(c dialect.Capacity, n decimal.Decimal) error {
	significant := len(strings.Trim(n.Coefficient().String(), "-0"))
	switch {
	case c.Fixed && !n.Round(int32(c.Scale)).Equal(n), c.Digits > 0 && significant > c.Digits:
		return errors.New("would be rounded")
	case c.Precision > 0 && !n.Abs().LessThan(decimal.New(1, int32(c.Precision-c.Scale))),
		c.Max > 0 && (n.GreaterThan(decimal.NewFromInt(c.Max)) || n.LessThan(decimal.NewFromInt(-c.Max-1))):
		return errors.New("is out of range")
	default:
		return nil
	}
}

var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

// setFallback turns a lookup's missing value into an SQL constant, or says why the column cannot hold it.
func (c *column) setFallback() error {
	missing := c.Lookup.Missing
	switch {
	case missing == null && c.NotNull:
		return errNull
	case missing == "" || missing == null:
		return nil
	case slices.Contains(c.Takes, value.Decimal) && plainNumber.MatchString(missing):
		c.fallback = missing
		return fitsNumber(c.Capacity, decimal.RequireFromString(missing))
	case slices.Contains(c.Takes, value.Text):
		c.fallback = c.Converted(dialect.Literal(missing))
		return fitsText(c.Capacity, missing)
	case slices.Contains(c.Takes, value.Date):
		c.fallback = dialect.Literal(missing)
		_, err := value.Type{Kind: value.Date}.ParseText([]byte(missing))
		return err
	default:
		return errors.New("is of another type")
	}
}
