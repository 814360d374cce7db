package schema

import "testing"

const exprColumns = "columns:\n n: int\n none: int\n s: text(9)\n x:\n  type: "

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
		for expr, want := range cases {
			f := mustParse(t, head+exprColumns+result+"\n  expr: '"+expr+"'")
			v, err := new(f.Converter(3)).Compute(Row{IntValue(7), {}, TextValue([]byte(" Müll "))})
			wantValue(t, expr, f.Columns[3].Type, v, err, want)
		}
	}
}

func TestMistakesInExpressions(t *testing.T) {
	for expr, want := range map[string]string{
		`flor(n)`: `did you mean "floor"?`, `min(n)`: "cannot take 1 arguments", `len(n)`: "where text is needed",
		`s`: "where a number is needed", `n +`: "at character", `{a: 1}`: "not supported",
	} {
		_, err := Parse("f.yaml", []byte(head+exprColumns+"int\n  expr: '"+expr+"'"))
		wantProblems(t, err, want)
	}
}

// FuzzExpr checks that whatever compiles can be computed, and gives a value that its column reads back.
func FuzzExpr(f *testing.F) {
	f.Add(`n > 1 ? round(n / 3, 2) : len(s[1:]) % 2.5`, int32(7), "Müll")
	columns := mustParse(f, head+exprColumns+"decimal(20,2)\n  round: down").Columns
	f.Fuzz(func(t *testing.T, source string, n int32, s string) {
		c := Converter{column: columns[3]}
		if c.column.Expr, _ = compileExpr(source, columns[:3], c.column.Type); c.column.Expr == nil {
			return
		}
		if v, err := c.Compute(Row{IntValue(int64(n)), {}, TextValue([]byte(s))}); err == nil && !v.IsNull() {
			printed := c.column.Type.AppendText(nil, v)
			v, err = c.Convert(printed)
			wantValue(t, source, c.column.Type, v, err, string(printed))
		}
	})
}
