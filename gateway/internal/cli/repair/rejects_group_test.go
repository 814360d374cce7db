package repair

import "testing"

func TestReasonsGroupWithoutValuesAndOffsets(t *testing.T) {
	for reason, want := range map[string]string{
		`column "qty2", line 3: "a \"b\" 7" is not an int`:    `column "qty2", line …: … is not an int`,
		`column "fee": "1.005"... does not fit decimal(12,2)`: `column "fee": … does not fit decimal(12,2)`,
		`the message is not valid UTF-8 at offset 12: "\xfc"`: `the message is not valid UTF-8 at offset …: …`,
		`column "note": "cut before its closing quo...`:       `column "note": …`,
		`column "day": "x" is not a date such as 2026-03-01`:  `column "day": … is not a date such as 2026-03-01`,
	} {
		if got := groupOf(reason); got != want {
			t.Errorf("groupOf(%s)\n got %s\nwant %s", reason, got, want)
		}
	}
}
