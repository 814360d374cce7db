package builtin

import "testing"

func TestMistakesInFormats(t *testing.T) {
	for text, want := range map[string][]string{
		"format: cvs\ncolumns: {a: int}":                                                 {`did you mean "csv"?`},
		"format: {csv: {separater: x, encoding: klingon}}\ncolumns: {a: int}":            {`did you mean "separator"?`, "unknown encoding"},
		"format: {csv: {separator: ab, skip: -1}}\ncolumns: {a: int}":                    {`skip cannot be "-1"`, "cannot be a separator"},
		"format: {csv: {names: [till]}}\nrows: l\ncolumns: {til: int}":                   {"no repeated part", `no field "til"; did you mean "till"?`},
		"format: {csv: {header: false}}\ncolumns: {a: {type: int, from: till}}":          {`from cannot be "till"`},
		"format: fixed\ncolumns:\n a: int\n b: {type: int, from: 3-2}":                   {"no place in the record", "not a range"},
		"format: fixed\ncolumns: {a: {type: int, from: 1-2, format: packed}}":            {"record_length"},
		"format: {fixed: {record_length: 4}}\ncolumns: {a: {type: int, from: 5}}":        {"beyond the record's 4 bytes"},
		"format: xml\nrows: a.@b\ncolumns: {a: {type: int, from: \"x:b\"}}":              {"needs an element", "not declared"},
		"format: weblog\ncolumns: {referrer: text(9)}":                                   {`did you mean "referer"?`},
		"format: {weblog: {log_format: \"%h%u\"}}\ncolumns: {host: text(9)}":             {"nothing between %u"},
		"format: {weblog: {log_format: \"%h %J\"}}\ncolumns: {host: text(9)}":            {`unknown directive "%J"`},
		"columns:\n a: {type: date, format: \"%U\"}\n b: {type: date, format: iso}":      {`"%U", which is not supported`, "needs a year"},
		"columns:\n a: {type: timestamp, format: \"%F %I\"}":                             {"both %I and %p"},
		"columns:\n a: {type: float, format: zoned}\n b: {type: int, from: $arrived_at}": {"use one of: hex_float", "a timestamp already"},
	} {
		_, err := Parser.Parse("f.yaml", []byte(head+text))
		wantProblems(t, err, want...)
	}
}

// FuzzParse checks that any file gives problems, or a feed whose stored definition reads back.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"record_type: k\ncolumns: {k: text(8)}\nrecords: {sale: {columns: {size: int}}}\n" +
			"deliver: {x: {kind: aggregate, record: sale, every: day, measures: {n: sum(size)}}}",
		"format: {weblog: {log_format: '%h %t \"%r\" %{X}i'}}\ncolumns: {x: text(1), n: {type: int, expr: len(x) + 1}}",
		"format: {fixed: {record_length: 4, encoding: cp500}}\ncolumns: {a: {type: int, from: 1-4, format: packed}}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		feed, err := Parser.Parse("f.yaml", []byte(head+text))
		if err != nil {
			return
		}
		if again, err := Parser.ParseDefinition(feed.Definition); err != nil || again.Definition != feed.Definition {
			t.Fatalf("%s: %v", feed.Definition, err)
		}
	})
}
