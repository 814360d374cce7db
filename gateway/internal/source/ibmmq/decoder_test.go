package ibmmq

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/gateway/internal/format/formats"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/mq"
	"github.com/bucketgate/bucketgate/schema/feedfile"
)

func TestOneQueueInThreeSpellingsGivesEqualRows(t *testing.T) {
	feed, err := (&feedfile.Parser{Formats: formats.All}).ParseDefinition(`
name: f
format: {csv: {header: false}}
columns: {till: text(2), units: int, queue: {type: text(1), from: $subject}, at: {type: timestamp, from: $arrived_at}}`)
	if err != nil {
		t.Fatal(err)
	}
	header := []byte("RFH ")
	for _, field := range []uint32{2, 36, mqi.EncodingBigEndian, mqi.CCSIDUTF8} {
		header = binary.BigEndian.AppendUint32(header, field)
	}
	d, rows := decoder{queue: "Q"}, format.New(feed)
	for payload, md := range map[string]mq.Descriptor{
		"T1,5":             {Format: mqi.FormatString, CCSID: mqi.CCSIDUTF8},
		"\xe3\xf1\x6b\xf5": {Format: mqi.FormatString, CCSID: 500},
		string(header) + "MQSTR   \x00\x00\x00\x00\x00\x00\x04\xb8T1,5": {Format: mqi.FormatRFH2, CCSID: mqi.CCSIDUTF8, Encoding: mqi.EncodingBigEndian},
	} {
		md.PutDate, md.PutTime = "20260301", "12345678"
		decoded, err := rows.Decode(d.decode(&md, []byte(payload)))
		if err != nil {
			t.Fatalf("%q: %v", payload, err)
		}
		row, putAt := decoded.Rows[0], time.Date(2026, 3, 1, 12, 34, 56, 780e6, time.UTC)
		if string(row[0].Text()) != "T1" || row[1].Int() != 5 || string(row[2].Text()) != "Q" || !row[3].Time().Equal(putAt) {
			t.Errorf("%q: %v", payload, row)
		}
	}
}
