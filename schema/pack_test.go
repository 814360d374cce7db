package schema_test

import (
	"bytes"
	"encoding/hex"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/bucketgate/bucketgate/schema"
)

func TestThePackedFormStaysAsStoredKeysKnowIt(t *testing.T) {
	row := schema.Row{{}, schema.IntValue(0), schema.IntValue(63), schema.IntValue(-1), schema.TextValue([]byte("T1")), schema.IntValue(math.MaxInt64)}
	const want = "00" + "03" + "8101" + "0101" + "045431" + "01feffffffffffffffff01"
	if got := hex.EncodeToString(row.Pack(nil)); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestRowsUnpackAsTheyWerePacked(t *testing.T) {
	value := rapid.OneOf(
		rapid.Just(schema.Value{}), rapid.Map(rapid.Int64(), schema.IntValue), rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 200), schema.TextValue),
	)
	rapid.Check(t, func(t *rapid.T) {
		row := schema.Row(rapid.SliceOf(value).Draw(t, "row"))
		back := make(schema.Row, len(row))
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
