// Package display formats numbers, times and untrusted text for a person to read. It imports none of our other packages.
package display

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// Number groups the digits: "20,000".
func Number[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// Count gives a number its noun: "1 bucket", "20,000 rows".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Approximate rounds a number: "0.25", "1,200". Only one below ten has decimals.
func Approximate(n float64) string {
	if n < 10 {
		return strconv.FormatFloat(n, 'g', 2, 64)
	}
	return Number(int64(math.Round(n)))
}

// Bytes rounds a size: "1.5 GiB".
func Bytes[N ~int64](n N) string { return humanize.IBytes(uint64(n)) }

// Duration uses days where they are exact: "90d", "36h0m0s".
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	if d > 0 && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return d.String()
}

// Ago says how long before now a time was.
func Ago(t, now time.Time) string { return max(now.Sub(t), 0).Round(time.Second).String() + " ago" }

// Join is strings.Join for any type of word.
func Join[T ~string](words []T, separator string) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return strings.Join(texts, separator)
}

// OneLine joins the lines of a text.
func OneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// invisible are the characters that could start a line or steer a terminal, or that show as a blank or not at all.
var invisible = []*unicode.RangeTable{unicode.Cc, unicode.Cf, unicode.Z, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point}

// Escape writes out the invisible characters, except the plain space. Valid UTF-8 stays valid in a JSON string.
func Escape(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case r != ' ' && unicode.In(r, invisible...):
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		default:
			out.WriteRune(r)
		}
		text = text[size:]
	}
	return out.String()
}
