package schema

import (
	"math/big"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

// convertersOf makes a converter for each column, in a feed with some more keys.
func convertersOf(tb testing.TB, keys string, columns ...string) (converters []*Converter) {
	tb.Helper()
	for _, column := range columns {
		feed := mustParse(tb, head+keys+"\ntimezone: Europe/Berlin\ncolumns:\n a:\n  type: "+strings.ReplaceAll(column, "; ", "\n  "))
		converters = append(converters, new(feed.Converter(0)))
	}
	return converters
}

// wantValue holds a result against its text, or against "!" and a part of its error.
func wantValue(t *testing.T, input string, of Type, v Value, err error, want string) {
	t.Helper()
	part, fails := strings.CutPrefix(want, "!")
	if got := string(of.AppendText(nil, v)); fails != (err != nil) || fails && !strings.Contains(err.Error(), part) || !fails && got != want {
		t.Errorf("%s as %s: got %q, %v; want %q", input, of, got, err, want)
	}
}

func TestConvert(t *testing.T) {
	for column, cases := range map[string]map[string]string{
		"int":    {"17850.0": "17850", "1e3": "1000", "1.5": "!round", "2147483648": "!range", "": "!not a number", "0e999999999": "0"},
		"bigint": {"9007199254740993": "9007199254740993", "9223372036854775807": "9223372036854775807", "9223372036854775808": "!range"},
		"decimal(19,2)": {
			"12345678901234567.89": "12345678901234567.89", "-99999999999999999.99": "-99999999999999999.99", "-0.1": "-0.10", "1.005": "!round",
		},
		"decimal(3,2); round: half_up":   {"1.005": "1.01", "-1.005": "-1.01", "9.995": "!range"},
		"decimal(3,2); round: half_even": {"1.005": "1.00", "1.015": "1.02", "1.0051": "1.01"},
		"float":                          {"1.5e200": "1.5e+200", "1e999": "!range", "1e-300": "!range", "-0.1e-999": "!range", "0.00e-999": "0", "NaN": "!not a number"},
		"bool":                           {"TRUE": "true", "0": "false", "2": "!not true"},
		"text(4)":                        {"Müll": "Müll", "Mülle": "!5 characters", "M\xfcll": "!offset 1"},
		"date":                           {"2024-02-29": "2024-02-29", "2100-02-29": "!does not exist", "00010101": "0001-01-01"},
		"timestamp; format: epoch_ms":    {"1767225600000": "2026-01-01T00:00:00Z", "1e18": "!range"},
		"timestamp; format: epoch_ns":    {"1767225600000001999": "2026-01-01T00:00:00.000001Z"},
		"timestamp": {
			"2026-10-25 02:30:00": "2026-10-25T00:30:00Z", "2026-10-25 03:00": "2026-10-25T02:00:00Z", "2026-03-29 02:30:00": "2026-03-29T01:30:00Z",
			"2026-03-01": "2026-02-28T23:00:00Z", "20260301T120000-0530": "2026-03-01T17:30:00Z", "2040-12-31 12:00": "2040-12-31T11:00:00Z",
			"2026-03-01T12:00:00.1234569+02": "2026-03-01T10:00:00.123456Z", "1767225600000": "!format", "2026-03-01T24:00": "!does not exist",
		},
	} {
		c := convertersOf(t, "", column)[0]
		for text, want := range cases {
			v, err := c.Convert([]byte(text))
			wantValue(t, text, c.column.Type, v, err, want)
		}
	}
}

func TestCompute(t *testing.T) {
	for _, c := range [][3]string{
		{"bool", "0.1 + 0.2 == 0.3", "true"},
		{"decimal(9,3)", "n * 1.1", "7.700"},
		{"decimal(38,20)", "n * 0.10000000000000000001", "0.70000000000000000007"},
		{"decimal(38,0)", "9223372036854775807 + n", "9223372036854775814"},
		{"int", "n / 3 * 3", "7"},
		{"int", "n / 3", "!round"},
		{"decimal(9,2)", "round(-n / 6, 2)", "-1.17"},
		{"decimal(9,1)", "-n % 2.5", "-2.0"},
		{"int", "n / (n - 7)", "!division by zero"},
		{"int", "n + none", ""},
		{"int", "none ?? floor(-0.5)", "-1"},
		{"bool", "none == nil && n in [1, 7.0]", "true"},
		{"text(9)", `n > 5 ? upper(s[:2]) + string(1.50) : "x"`, "MÜ1.5"},
		{"float", "n * 1e-200 * 1e-200", "!range"},
		{"float", "0 * 1e-200", "0"},
		{"text(4)", "s + s", "!too long"},
	} {
		f := mustParse(t, head+"columns:\n n: int\n none: int\n s: text(4)\n x:\n  type: "+c[0]+"\n  expr: '"+c[1]+"'")
		v, err := new(f.Converter(3)).Compute(Row{IntValue(7), {}, TextValue([]byte("Müll"))})
		wantValue(t, c[1], f.Columns[3].Type, v, err, c[2])
	}
}

func FuzzDecimal(f *testing.F) {
	c := convertersOf(f, "", "decimal(22,2); round: half_up")[0]
	for _, seed := range []string{"12.95", "-99.995", "1e19", ".5e-2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := c.Convert([]byte(text))
		if n, ok := parseNumeral([]byte(text)); ok && max(n.exponent, -n.exponent) > 500 || !ok && err != nil {
			return
		}
		exact, ok := new(big.Rat).SetString(text)
		if !ok {
			t.Fatalf("%q is taken for a number", text)
		}
		want := exact.FloatString(2)
		if want == "-0.00" {
			want = "0.00"
		}
		if len(strings.TrimPrefix(want, "-")) > len(".")+22 {
			want = "!range"
		}
		wantValue(t, text, c.column.Type, v, err, want)
	})
}

// FuzzConvert checks that each type reads back what it prints, and agrees with the standard library on RFC 3339.
func FuzzConvert(f *testing.F) {
	converters := convertersOf(f, "", "text(9)", "int", "bigint", "float", "bool", "date", "timestamp")
	for _, seed := range []string{"1", "-1e3", "2024-02-29", "2026-03-01T12:34:56.789+05:30"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, c := range converters {
			v, err := c.Convert([]byte(text))
			if err != nil {
				continue
			}
			printed := c.column.Type.AppendText(nil, v)
			if again, err := c.Convert(printed); err != nil || again.Int() != v.Int() || !utf8.Valid(printed) {
				t.Fatalf("%q as %s prints as %q: %v", text, c.column.Type, printed, err)
			}
			if want, err := time.Parse(time.RFC3339, text); err == nil && c.column.Type.Kind == Timestamp && want.UnixMicro() != v.Int() {
				t.Fatalf("%q reads as %s", text, printed)
			}
		}
	})
}
