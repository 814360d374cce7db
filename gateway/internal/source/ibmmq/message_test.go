package ibmmq_test

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
	"github.com/bucketgate/bucketgate/gateway/mq"
)

const (
	big    = 0x111
	little = 0x222

	ebcdicRFH    = "\xd9\xc6\xc8\x40"
	ebcdicMQSTR  = "\xd4\xd8\xe2\xe3\xd9\x40\x40\x40"
	ebcdicRecord = "\xe3\xf1\x6b\xf5" // T1,5
)

// rfh2 is a header with eight bytes of properties. Its last three arguments describe what follows it.
func rfh2(order binary.AppendByteOrder, id string, length, encoding, ccsid int32, format string) string {
	header := []byte(id)
	for _, field := range []int32{2, length, encoding, ccsid} {
		header = order.AppendUint32(header, uint32(field))
	}
	header = fmt.Appendf(header, "%-8s\x00\x00\x00\x00", format)
	return string(order.AppendUint32(order.AppendUint32(header, 1208), 4)) + "<a/>"
}

func TestBodies(t *testing.T) {
	le, be := binary.LittleEndian, binary.BigEndian
	const text, header = mqi.FormatString, mqi.FormatRFH2
	for name, c := range map[string]struct {
		format          string
		encoding, ccsid int32
		flags           int32
		payload         string
		body, flaw      string
	}{
		"UTF-8":              {text, little, 1208, 0, "T1,5", "T1,5", ""},
		"empty":              {text, little, 1208, 0, "", "", ""},
		"EBCDIC 500":         {text, big, 500, 0, ebcdicRecord, "T1,5", ""},
		"500 is not 37":      {text, big, 500, 0, "\x4a\x4f\x5a\x5f\xb0\xba\xbb\x15", "[!]^¢¬|\n", ""},
		"EBCDIC 37":          {text, big, 37, 0, "\xba\xbb", "[]", ""},
		"EBCDIC 1148":        {text, big, 1148, 0, "\x4a\x9f\x5a", "[€]", ""},
		"Latin-1":            {text, little, 819, 0, "M\xfcll", "Müll", ""},
		"bytes are not text": {"", little, 819, 0, "Müll", "Müll", ""},
		"UTF-16":             {text, big, 1200, 0, "\x00A\xd8\x3d\xde\x00", "A😀", ""},
		"UTF-16 with a mark": {text, big, 1200, 0, "\xff\xfeA\x00", "A", ""},
		"in a group":         {text, little, 1208, 0x8, "T1,5", "T1,5", ""},

		"RFH2":            {header, little, 1208, 0, rfh2(le, "RFH ", 44, little, 1208, text) + "T1,5", "T1,5", ""},
		"RFH2 big-endian": {header, big, 819, 0, rfh2(be, "RFH ", 44, big, -2, text) + "\xfc", "ü", ""},
		"RFH2 in EBCDIC":  {header, big, 500, 0, rfh2(be, ebcdicRFH, 44, big, -2, ebcdicMQSTR) + ebcdicRecord, "T1,5", ""},
		"RFH2 chain": {
			header, little, 1208, 0,
			rfh2(le, "RFH ", 44, big, -2, header) + rfh2(be, "RFH ", 44, big, 500, text) + ebcdicRecord, "T1,5", "",
		},

		"RFH2 too long":    {header, little, 1208, 0, rfh2(le, "RFH ", 45, little, 1208, text), "", "length is 45"},
		"RFH2 of no bytes": {header, little, 1208, 0, rfh2(le, "RFH ", 0, little, 1208, header), "", "length is 0"},
		"RFH2 negative":    {header, little, 1208, 0, rfh2(le, "RFH ", -1, little, 1208, text), "", "length is -1"},
		"RFH2 missing":     {header, little, 1208, 0, rfh2(le, "RFH ", 44, little, 1208, header) + "T1", "", "at byte 44"},
		"RFH2 misnamed":    {header, little, 1208, 0, rfh2(le, "XFH ", 44, little, 1208, text), "", `"XFH "`},
		"no byte order":    {header, 0, 1208, 0, rfh2(le, "RFH ", 44, little, 1208, text), "", "no byte order"},
		"unknown CCSID":    {text, little, 930, 0, "T1,5", "", "CCSID 930"},
		"not ASCII":        {text, little, 367, 0, "M\xfcll", "", "0xFC at offset 1"},
		"hole in 1252":     {text, little, 1252, 0, "\x80\x81", "", "0x81 at offset 1"},
		"odd UTF-16":       {text, big, 1200, 0, "\x00A\x00", "", "3 bytes"},
		"lone surrogate":   {text, big, 1200, 0, "\x00A\xd8\x3d", "", "offset 2"},
		"segment":          {text, little, 1208, mqi.FlagSegment, "T1", "", "segment"},
		"dead letter":      {"MQDEAD", little, 1208, 0, "DLH ", "", "MQDEAD"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, mqsim.Config{}, 1)
			sent := r.Text(c.payload)
			sent.Format, sent.Encoding, sent.CCSID, sent.Flags = c.format, c.encoding, c.ccsid, c.flags
			r.Put(queue, sent)

			got := r.receive(r.open(), 1).messages[0]
			equal(t, "payload", string(got.Payload), c.payload)
			equal(t, "body", string(got.Body), c.body)
			equal(t, "origin", got.Origin, fmt.Sprintf("%s message %x", queue, sent.ID))
			if c.flaw == "" {
				must(t, got.Flaw)
			} else {
				wantError(t, got.Flaw, c.flaw, false)
			}
		})
	}
}

func TestMessagesThatShareAnIDHaveTheirOwnReceipts(t *testing.T) {
	r := newRig(t, mqsim.Config{}, 1)
	base := mqsim.Message{Descriptor: mq.Descriptor{PutDate: "20260101", PutTime: "12000000"}, Payload: []byte("T1,5")}
	id, date, clock, payload := base, base, base, base
	id.ID[23], date.PutDate, clock.PutTime, payload.Payload = 1, "20260102", "12000001", []byte("T1,6")
	r.Put(queue, base, id, date, clock, payload)

	got := r.receive(r.open(), 5).messages
	receipts := map[bucketer.Receipt]bool{}
	for _, m := range got {
		receipts[m.Receipt] = true
	}
	equal(t, "distinct receipts", len(receipts), 5)
	// Ledgers hold digests across upgrades.
	equal(t, "digest", got[0].Receipt.String(), "049661d1c6ab4f5354802f8370e410b5")
}
