package value

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

func TestRowsUnpackAsTheyWerePacked(t *testing.T) {
	value := rapid.OneOf(
		rapid.Just(Value{}), rapid.Map(rapid.Int64(), FromInt), rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 200), FromText),
	)
	rapid.Check(t, func(t *rapid.T) {
		row := Row(rapid.SliceOf(value).Draw(t, "row"))
		back := make(Row, len(row))
		if rest := back.Unpack(append(row.Pack(nil), "next"...)); string(rest) != "next" {
			t.Fatalf("%q is left", rest)
		}
		for i, v := range row {
			if back[i].IsNull() != v.IsNull() || back[i].Int() != v.Int() || !bytes.Equal(back[i].Text(), v.Text()) {
				t.Fatalf("value %d came back as %v, not %v", i, back[i], v)
			}
		}
	})
}
