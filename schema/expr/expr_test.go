package expr

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/schema/value"
)

var fields = []Field{
	{"n", value.Type{Kind: value.Int}}, {"none", value.Type{Kind: value.Int}}, {"s", value.Type{Kind: value.Text, Length: 9}},
}

var resultTypes = []value.Type{
	{Kind: value.Bool},
	{Kind: value.Int},
	{Kind: value.Float},
	{Kind: value.Text, Length: 4},
	{Kind: value.Text, Length: 9},
	{Kind: value.Text, Length: 20},
	{Kind: value.Decimal, Precision: 9, Scale: 1},
	{Kind: value.Decimal, Precision: 9, Scale: 2},
	{Kind: value.Decimal, Precision: 9, Scale: 3},
	{Kind: value.Decimal, Precision: 38},
	{Kind: value.Decimal, Precision: 38, Scale: 20},
}

// wantResult evaluates an expression with n = 7. It compares the result with want, or with "!" and a part of its error.
func wantResult(t *testing.T, typeName, source, s, want string) {
	t.Helper()
	of := resultTypes[slices.IndexFunc(resultTypes, func(t value.Type) bool { return t.String() == typeName })]
	e, problems := Compile(source, Scope{Fields: fields}, of)
	if e == nil {
		t.Fatalf("%s: %v", source, problems)
	}
	v, err := e.Eval(value.Row{value.FromInt(7), {}, value.FromText([]byte(s))}, &of, "")
	part, fails := strings.CutPrefix(want, "!")
	got := string(of.AppendText(nil, v))
	if fails != (err != nil) || fails && !strings.Contains(err.Error(), part) || !fails && got != want {
		t.Errorf("%s as %s: got %q, %v; want %q", source, of, got, err, want)
	}
}

func TestResultsAreExactAndFitTheirType(t *testing.T) {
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
		wantResult(t, c[0], c[1], "Müll", c[2])
	}
}

func TestFunctionsAndOperators(t *testing.T) {
	for result, cases := range map[string]map[string]string{
		"text(20)": {
			`upper(s)`: " MÜLL ", `lower(s)`: " müll ", `trim(s)`: "Müll", `trimPrefix(s, " M")`: "üll ", `trimSuffix(s, "x")`: " Müll ",
			`trimSuffix(s, "l ")`: " Mül", `replace(s, "l", "LL")`: " MüLLLL ", `s[2:3]`: "ü", `s[-2:]`: "l ", `s[4:2] + s[9:]`: "",
			`s[0.5:]`: "!not a position", `string(-n / 4)`: "-1.75", `string(n / 3)`: "!never end", `string(none) ?? "null"`: "null",
		},
		"decimal(9,2)": {
			`len(s)`: "6.00", `abs(-n)`: "7.00", `abs(n / -4)`: "1.75", `floor(n / 2)`: "3.00", `floor(-n / 2)`: "-4.00", `ceil(n / 2)`: "4.00",
			`ceil(-n / 2)`: "-3.00", `ceil(n)`: "7.00", `round(2.5)`: "3.00", `round(-2.5)`: "-3.00", `round(1.005, 2)`: "1.01", `round(n, 39)`: "!places",
			`min(n, 6.5)`: "6.50", `max(n, 6.5)`: "7.00", `max(n, none)`: "", `n % 0`: "!division by zero", `$env["n"] - 0.01`: "6.99",
		},
		"bool": {
			`s contains "ü"`: "true", `s startsWith "M"`: "false", `s endsWith "l "`: "true", `s matches "^ M.l+ $"`: "true", `s < "a"`: "true",
			`n not in [1, 2]`: "true", `not (n >= 7)`: "false", `n != 7.0`: "false", `none > 1`: "", `none > 1 or n <= 7`: "true",
			`none > 1 and n < 7`: "false", `none > 1 and n == 7`: "", `none != nil`: "false",
		},
	} {
		for source, want := range cases {
			wantResult(t, result, source, " Müll ", want)
		}
	}
}

// FuzzExpr checks that any expression that compiles can be evaluated, and gives a valid value for its column.
func FuzzExpr(f *testing.F) {
	f.Add(`n > 1 ? round(n / 3, 2) : len(s[1:]) % 2.5`, int32(7), "Müll")
	of := value.Type{Kind: value.Decimal, Precision: 20, Scale: 2}
	f.Fuzz(func(t *testing.T, source string, n int32, s string) {
		e, _ := Compile(source, Scope{Fields: fields}, of)
		if e == nil {
			return
		}
		v, err := e.Eval(value.Row{value.FromInt(int64(n)), {}, value.FromText([]byte(s))}, &of, value.Down)
		if err != nil || v.IsNull() {
			return
		}
		printed := of.AppendText(nil, v)
		if again, err := of.ParseText(printed); err != nil || !bytes.Equal(of.AppendText(nil, again), printed) {
			t.Fatalf("%s gives %s, which does not read back: %v", source, printed, err)
		}
	})
}

func TestTimes(t *testing.T) {
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	if err != nil {
		t.Fatal(err)
	}
	scope := Scope{Zone: tokyo, Fields: []Field{{"at", value.Type{Kind: value.Timestamp}}, {"d", value.Type{Kind: value.Date}}}}
	sunday := time.Date(2026, time.March, 1, 20, 30, 5, 0, time.UTC)
	row := value.Row{value.FromTimestamp(sunday), value.FromDate(sunday)}
	for source, want := range map[string]string{
		`at > "2026-03-01T20:30:00Z" && "2026-03-02" > d && d in ["2026-03-01"]`: "",
		`at + duration("1d2h") == "2026-03-02T22:30:05Z"`:                        "",
		`at - (at - 3 * duration("30m")) == duration("90m")`:                     "",
		`(d - date("2026-02-01")) / duration("1d") == 28`:                        "",
		`d - duration("1d") == "2026-02-28" && date(at) == "2026-03-02"`:         "",
		`year(at) == 2026 && month(d) == 3 && day(at) == 2 && weekday(d) == 7`:   "",
		`hour(at) == 5 && minute(at) == 30 && second(at) == 5`:                   "",
		`string(d) + " " + string(at) == "2026-03-01 2026-03-01T20:30:05Z"`:      "",
		`d + duration("1h") > d`:                                                 "only by whole days",
		`at + 100000 * duration("1000d") > at`:                                   "outside the years",
		`at + 1 > at`:                                                            "applies + to a timestamp and a number",
		`at > d`:                                                                 "is a date, where a timestamp is needed",
		`hour(d) == 0`:                                                           "is a date, where a timestamp is needed",
		`at > "noon"`:                                                            "is not a timestamp",
		`at + duration("soon") > at`:                                             "is not a duration",
		`sum(1) > 0`:                                                             "cannot be used here",
	} {
		e, problems := Compile(source, scope, value.Type{Kind: value.Bool})
		isTrue, err := false, error(problems)
		if e != nil {
			isTrue, err = e.IsTrue(row)
		}
		if want == "" && !isTrue || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, %v; want %q", source, isTrue, err, want)
		}
	}
}
