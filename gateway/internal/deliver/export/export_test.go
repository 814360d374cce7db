package export

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/target/export"
	"github.com/bucketgate/bucketgate/sink/target/outbound"
)

var (
	note   = schema.Column{Name: "=note", Type: value.Type{Kind: value.Text, Length: 40}}
	amount = schema.Column{Name: "amount", Type: value.Type{Kind: value.Decimal, Precision: 9, Scale: 2}}
)

func text(s string) value.Value { return value.FromText([]byte(s)) }

// batch returns a batch that yields the rows, then calls after, and ends with its error.
func batch(after func() error, rows ...value.Row) *outbound.Batch {
	return &outbound.Batch{Name: "p", Count: int64(len(rows)), Columns: []schema.Column{note, amount}, Rows: func(yield func(value.Row, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
		if err := after(); err != nil {
			yield(nil, err)
		}
	}}
}

func expectFiles(t *testing.T, dir, pattern string, want map[string]string) {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(dir, pattern))
	got := map[string]string{}
	for _, name := range names {
		content, failure := os.ReadFile(name)
		got[filepath.Base(name)], err = string(content), errors.Join(err, failure)
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("files (-want +got): %v\n%s", err, diff)
	}
}

func TestNoTextBecomesAFormula(t *testing.T) {
	for value, want := range map[string]string{
		"=1+1": `"'=1+1"`, "+1": `"'+1"`, "-1+2": `"'-1+2"`, "@SUM(A1)": `"'@SUM(A1)"`, "-": `"'-"`, "＝1": `"'＝1"`,
		"\t1": "\"'\t1\"", "\r1": "\"'\r1\"", " \n=1": "\"' \n=1\"", "\ufeff=1": "\"'\ufeff=1\"", "-1\n=2": "\"'-1\n=2\"",
		`a",=1`: `"a"",=1"`, "a;=1": `"a;=1"`,
		"-12.5": "-12.5", "a=b": "a=b", "": `""`, " ": " ", "Müll": "Müll",
	} {
		if got := string(appendText(nil, []byte(value))); got != want {
			t.Errorf("%q is written as %q, want %q", value, got, want)
		}
	}
}

func TestFormats(t *testing.T) {
	for format, want := range map[export.Format]string{
		export.CSV:   "\"'=note\",amount\n\"'=a\n\"\"b\",-12.50\n,\n\"\",0.00\n",
		export.JSONL: `{"=note":"=a\u000a\"b","amount":"-12.50"}` + "\n" + `{"=note":null,"amount":null}` + "\n" + `{"=note":"","amount":"0.00"}` + "\n",
	} {
		dir := filepath.Join(t.TempDir(), "not", "there")
		rows := []value.Row{{text("=a\n\"b"), value.FromInt(-1250)}, {{}, {}}, {text(""), value.FromInt(0)}}
		if err := New(&export.Spec{Path: dir, Format: format}).Send(t.Context(), batch(func() error { return nil }, rows...)); err != nil {
			t.Fatal(err)
		}
		expectFiles(t, dir, "*", map[string]string{"p." + string(format): want})
	}
}

func TestALoneNullIsNoBlankLine(t *testing.T) {
	if got := string(appendCSV(nil, []schema.Column{amount}, value.Row{{}})); got != `""` {
		t.Errorf("the line is %q", got)
	}
}

func TestAFileAppearsWholeOrNotAtAll(t *testing.T) {
	dir, broken := t.TempDir(), errors.New("the database went away")
	rows := make([]value.Row, bufferBytes) // so that some reach the disk
	for i := range rows {
		rows[i] = value.Row{{}, {}}
	}
	err := New(&export.Spec{Path: dir, Format: export.CSV}).Send(t.Context(), batch(func() error {
		expectFiles(t, dir, "[^.]*", map[string]string{})
		return broken
	}, rows...))
	if !errors.Is(err, broken) {
		t.Errorf("the error is %v", err)
	}
	expectFiles(t, dir, "*", map[string]string{})
}
