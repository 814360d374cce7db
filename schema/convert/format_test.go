package convert_test

import (
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/convert"
	"github.com/bucketgate/bucketgate/schema/value"
)

func wantConversions(t *testing.T, keys, column string, cases map[string]string) {
	t.Helper()
	wantAll(t, convertersOf(t, keys, column)[0], cases)
}

func wantAll(t *testing.T, c *converter, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		v, err := c.ConvertLoose([]byte(text), false)
		wantValue(t, text, c.of, v, err, want)
	}
}

func TestUsualDates(t *testing.T) {
	const noon = "2026-03-21T11:05:00Z"
	wantConversions(t, "", "timestamp", map[string]string{
		"2026/03/21 12:05": noon, "21.03.2026 12:05:00": noon, "3/21/2026 12:05 PM": noon, "21/03/2026, 12:05": noon, "21 Mar 2026 12:05": noon,
		"March 21, 2026 12:05": noon, "21/Mar/2026:07:05:00 -0400": noon, "Sat, 21 Mar 2026 11:05:00 GMT": noon, "2026-03-21 12:05 pm": noon,
		"2026-3-21 0:05:00,5": "2026-03-20T23:05:00.5Z", "3/21/2026 12:05\u202fAM": "2026-03-20T23:05:00Z", "03/03/2026": "2026-03-02T23:00:00Z",
		"01.02.2026": "2026-01-31T23:00:00Z", "01/02/2026": "!date_order", "01/02/26": "!strftime", "21 Mar 2026 12:05 CST": "!strftime",
		"31/02/2026": "!does not exist", "13/13/2026": "!does not exist", "3/21/2026 13:05 PM": "!does not exist", "46102.5": "!day number",
	})
	wantConversions(t, "date_order: dmy", "date", map[string]string{"01/02/2026": "2026-02-01", "1/13/2026": "!does not exist", "03JAN1990": "1990-01-03"})
	wantConversions(t, "date_order: mdy", "date", map[string]string{
		"01/02/2026": "2026-01-02", "1969-07-20 00:00:00": "1969-07-20", "2026-03-01 00:01": "!time of day",
	})
}

func TestPatterns(t *testing.T) {
	for pattern, cases := range map[string]map[string]string{
		"%d/%m/%y %I:%M %p": {"1/2/69 1:05 pm": "1969-02-01T12:05:00Z", "01/02/68 12:00 AM": "2068-01-31T23:00:00Z", "2026-03-01": "!does not match"},
		"%Y%m%d%H%M%S":      {"20261025023000": "2026-10-25T00:30:00Z", "2026102502300": "!does not match"},
		"%FT%T.%f%z":        {"2026-03-01T12:00:00.25+01:30": "2026-03-01T10:30:00.25Z"},
		"%F-%H.%M.%S.%6N":   {"2026-03-01-12.00.00.000001": "2026-03-01T11:00:00.000001Z"},
		"%c %Z":             {"Sun Mar  1 12:00:00 2026 UTC": "2026-03-01T12:00:00Z", "Sun Mar  1 12:00:00 2026 IST": "!does not match"},
		"%Y%j":              {"2024366": "2024-12-30T23:00:00Z", "2026366": "!does not exist"},
		"%A, %B %-d, %Y %%": {"Sunday, march 1, 2026 %": "2026-02-28T23:00:00Z"},
		"%Y年%m月":            {"2026年3月": "2026-02-28T23:00:00Z"},
	} {
		wantConversions(t, "", `timestamp; format: "`+pattern+`"`, cases)
	}
}

func TestLooseValues(t *testing.T) {
	wantConversions(t, "", "decimal(12,3)", map[string]string{
		"2,55": "2.550", "0,001": "0.001", "1234,567": "1234.567", "1.234": "1.234", "1,234.5": "1234.500", "-1.234,5": "-1234.500",
		"1\u00a0234,567": "1234.567", "1'234'567": "1234567.000", "1,234,567": "1234567.000", "1.234.567": "1234567.000", "1,5E+03": "1500.000",
		"12.50-": "-12.500", "(3)": "-3.000", "\u22123": "-3.000", "1,234": "!decimal_mark", "1,23,4": "!not a number", "12 34": "!not a number",
		"--1": "!not a number", "(-1)": "!not a number", "(+1)": "!not a number", "-1-": "!not a number", "5¢": "!not a number", ",": "!not a number",
	})
	wantConversions(t, `decimal_mark: "."`, "int", map[string]string{"1,234": "1234", "1,5": `!decimal mark "."`})
	wantConversions(t, `decimal_mark: ","`, "float", map[string]string{"1,234": "1.234", "1.234": "1234", "1.5": `!decimal mark ","`})
	wantConversions(t, "", "int", map[string]string{"40.118": "!decimal_mark"})
	wantConversions(t, "", "bool", map[string]string{"Yes": "true", "N": "false", "TRUE": "true", "none": "!not true"})
	wantConversions(t, "", "text(6); format: tidy", map[string]string{" Mu\u0308ll\u00a0 x\n": "Müll x", "a\xff": "!UTF-8"})
}

func TestCOBOLNumbers(t *testing.T) {
	wantAll(t, converterWith(value.Type{Kind: value.Decimal, Precision: 21, Scale: 2}, schema.Packed), map[string]string{
		"\x01\x90\x0c": "19.00", "\x1d": "-0.01", "\x12\x3f": "1.23", "\x0d": "0.00", "\x12\x34": "!packed", "\x1c\x1c": "!packed", "\xac": "!packed",
		strings.Repeat("\x99", 10) + "\x9d": "-9999999999999999999.99", strings.Repeat("\x99", 11) + "\x9c": "!range",
	})
	wantAll(t, converterWith(value.Type{Kind: value.Decimal, Precision: 4, Scale: 2}, schema.Zoned), map[string]string{
		"0123": "1.23", "12{": "1.20", "12R": "-1.29", "J23": "-1.23", "12q": "-1.21", "123-": "-1.23", "+123": "1.23",
		"1A3": "!zoned", "-12J": "!zoned", "1.5": "!zoned", "-": "!zoned", "12345": "!range",
	})
}

// FuzzLooseNumber checks that marks and signs never change a number's digits.
func FuzzLooseNumber(f *testing.F) {
	var converters []*converter
	for _, keys := range []string{"", `decimal_mark: "."`, `decimal_mark: ","`} {
		converters = append(converters, convertersOf(f, keys, "decimal(38,10)", "bool")...)
	}
	for _, seed := range []string{"1.234,5", "(1,234.50)", "1 234-", "yes"} {
		f.Add(seed, true)
	}
	digits := func(text string) string {
		return strings.Trim(strings.Map(func(r rune) rune {
			if r < '0' || r > '9' {
				return -1
			}
			return r
		}, text), "0")
	}
	f.Fuzz(func(t *testing.T, text string, commaLikely bool) {
		for _, c := range converters {
			v, err := c.ConvertLoose([]byte(text), commaLikely)
			got := string(c.of.AppendText(nil, v))
			if err == nil && c.of.Kind == value.Decimal && !strings.ContainsAny(text, "eE") && digits(got) != digits(text) {
				t.Fatalf("%q reads as %s", text, got)
			}
		}
	})
}

// FuzzCOBOL compares packed with zoned, and both with math/big.
func FuzzCOBOL(f *testing.F) {
	widest := value.Type{Kind: value.Decimal, Precision: 38}
	both := []*converter{converterWith(widest, schema.Packed), converterWith(widest, schema.Zoned)}
	f.Add([]byte("\x12\x3d"))
	f.Add([]byte("12R"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		_, _ = both[1].Convert(raw) // must not panic
		v, err := both[0].Convert(raw)
		if err != nil {
			return
		}
		text := fmt.Sprintf("%x", raw)
		text, sign := text[:len(text)-1], text[len(text)-1]
		if sign == 'b' || sign == 'd' {
			text = "-" + text
		}
		want, _ := new(big.Int).SetString(text, 10)
		wantValue(t, text, both[0].of, v, nil, want.String())
		v, err = both[1].Convert([]byte(text))
		wantValue(t, text, both[1].of, v, err, want.String())
	})
}

// FuzzPattern tries any pattern on any text, and reads back what the standard library writes.
func FuzzPattern(f *testing.F) {
	converters := convertersOf(f, "", "timestamp", `timestamp; format: "%a %e %B %Y %r %z"`)
	f.Add("%FT%T.%f%z", "2026-03-01T12:00:00.25+01:30", uint32(1<<30))
	f.Add("%y%j %I%p", "26060 1pm", uint32(0))
	f.Fuzz(func(t *testing.T, pattern, text string, seconds uint32) {
		if convert.CheckPattern(pattern) == nil {
			_, _ = converterWith(value.Type{Kind: value.Date}, schema.ValueFormat(pattern)).Convert([]byte(text)) // must not panic
		}
		at := time.Unix(int64(seconds), 0).In(time.FixedZone("", -90*60))
		for i, layout := range []string{"02/Jan/2006:15:04:05 -0700", "Mon _2 January 2006 03:04:05 PM -07:00"} {
			if v, err := converters[i].Convert([]byte(at.Format(layout))); err != nil || !v.Time().Equal(at) {
				t.Fatalf("%s reads as %s, %v", at.Format(layout), v.Time(), err)
			}
		}
	})
}
