package mqmsg

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/mq"
	"github.com/bucketgate/bucketgate/schema/charset"
)

const (
	big    = 0x111
	little = 0x222

	ebcdicRFH    = "\xd9\xc6\xc8\x40"
	ebcdicMQSTR  = "\xd4\xd8\xe2\xe3\xd9\x40\x40\x40"
	ebcdicRecord = "\xe3\xf1\x6b\xf5" // T1,5
)

// writeRFH2 returns a header with eight bytes of properties. Its last three arguments describe what follows it.
func writeRFH2(order binary.AppendByteOrder, id string, length, encoding, ccsid int32, format string) string {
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

		"RFH2":            {header, little, 1208, 0, writeRFH2(le, "RFH ", 44, little, 1208, text) + "T1,5", "T1,5", ""},
		"RFH2 big-endian": {header, big, 819, 0, writeRFH2(be, "RFH ", 44, big, -2, text) + "\xfc", "ü", ""},
		"RFH2 in EBCDIC":  {header, big, 500, 0, writeRFH2(be, ebcdicRFH, 44, big, -2, ebcdicMQSTR) + ebcdicRecord, "T1,5", ""},
		"RFH2 chain": {
			header, little, 1208, 0,
			writeRFH2(le, "RFH ", 44, big, -2, header) + writeRFH2(be, "RFH ", 44, big, 500, text) + ebcdicRecord, "T1,5", "",
		},

		"RFH2 too long":     {header, little, 1208, 0, writeRFH2(le, "RFH ", 45, little, 1208, text), "", "length is 45"},
		"RFH2 of no bytes":  {header, little, 1208, 0, writeRFH2(le, "RFH ", 0, little, 1208, header), "", "length is 0"},
		"RFH2 negative":     {header, little, 1208, 0, writeRFH2(le, "RFH ", -1, little, 1208, text), "", "length is -1"},
		"RFH2 missing":      {header, little, 1208, 0, writeRFH2(le, "RFH ", 44, little, 1208, header) + "T1", "", "at byte 44"},
		"RFH2 misnamed":     {header, little, 1208, 0, writeRFH2(le, "XFH ", 44, little, 1208, text), "", `"XFH "`},
		"no byte order":     {header, 0, 1208, 0, writeRFH2(le, "RFH ", 44, little, 1208, text), "", "no byte order"},
		"unknown CCSID":     {text, little, 930, 0, "T1,5", "", "CCSID 930"},
		"not ASCII":         {text, little, 367, 0, "M\xfcll", "", "0xFC at offset 1"},
		"hole in 1252":      {text, little, 1252, 0, "\x80\x81", "", "0x81 at offset 1"},
		"odd UTF-16":        {text, big, 1200, 0, "\x00A\x00", "", "3 bytes"},
		"lone surrogate":    {text, big, 1200, 0, "\x00A\xd8\x3d", "", "offset 2"},
		"segment":           {text, little, 1208, mqi.FlagSegment, "T1", "", "segment"},
		"lone last segment": {text, little, 1208, mqi.FlagSegment | mqi.FlagLastSegment, "T1", "T1", ""},
		"dead letter":       {"MQDEAD", little, 1208, 0, "DLH ", "", "MQDEAD"},
	} {
		md := &mq.Descriptor{Format: c.format, Encoding: c.encoding, CCSID: c.ccsid, Flags: c.flags}
		metadata, payload := Split(md, []byte(c.payload))
		body, _, err := new(Reader).Body(&metadata, payload, nil)
		if string(body) != c.body || (err == nil) != (c.flaw == "") || err != nil && !strings.Contains(err.Error(), c.flaw) {
			t.Errorf("%s: got %q and %v, want %q and %q", name, body, err, c.body, c.flaw)
		}
	}
}

func TestWhenTheCCSIDOverridesADeclaredEncoding(t *testing.T) {
	for _, c := range []struct {
		declared, payload string
		ccsid             int32
		sentIn            string
	}{
		{"UTF-8", "Malmö", 819, ""},
		{"IBM278", "\x6a", 500, ""},
		{"Shift_JIS", "\x95\x5c", 943, ""},
		{"windows-1252", "Malm\xf6", 1208, ""},
		{"UTF-16LE", "a\x00", 1208, ""},
		{"windows-1252", "Malmö", 1208, "UTF-8"},
		{"UTF-8", "a\x00", 1200, "UTF-16LE"},
	} {
		md := &Metadata{Descriptor: mq.Descriptor{Format: mqi.FormatString, Encoding: little, CCSID: c.ccsid}}
		_, sentIn, err := new(Reader).Body(md, []byte(c.payload), charset.Named(c.declared))
		if err != nil || sentIn != c.sentIn {
			t.Errorf("%+v: sent in %q, %v", c, sentIn, err)
		}
	}
}

func withFolders(ccsid uint32, folders ...string) (*Metadata, []byte) {
	order := binary.BigEndian
	payload := []byte(writeRFH2(order, "RFH ", 0, big, 1208, mqi.FormatString))[:rfh2FolderCCSIDAt]
	payload = order.AppendUint32(payload, ccsid)
	for _, folder := range folders {
		payload = append(order.AppendUint32(payload, uint32(len(folder))), folder...)
	}
	order.PutUint32(payload[rfh2LengthAt:], uint32(len(payload)))
	md := &mq.Descriptor{Format: mqi.FormatRFH2, Encoding: big, CCSID: 1208, Type: 8, ID: [24]byte{0xab}, Persistent: true}
	metadata, payload := Split(md, append(payload, "body"...))
	return &metadata, payload
}

func TestHeaders(t *testing.T) {
	md, payload := withFolders(1208, "<jms><Cid>order 7</Cid></jms>  ", "<app><g><n>1</n></g></app>\x00<",
		`<usr><till dt='i4'>7</till><Till>8</Till><shop> A &amp; Ö</shop><no xsi:nil='true'></no><x>1</x><x>2</x></usr>`)
	id := "ab" + strings.Repeat("0", 46)
	for name, want := range map[string]string{
		"till": "7", "Till": "8", "usr.till": "7", "SHOP": " A & Ö", "no": "", "absent": "", "Cid": "", "app.g.n": "1",
		"x": `the property "x" is given 2 times`, "JMSCorrelationID": "order 7", "JMSMessageID": "ID:" + id, "JMSXGroupID": "",
		"mqmd.msgid": id, "MQMD.CorrelId": "", "MQMD.MsgType": "8", "MQMD.Persistence": "1",
	} {
		got, err := Header(md, payload, name)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}

	md, payload = withFolders(1200, "\x00"+strings.Join(strings.Split("<usr><a>1</a></usr>", ""), "\x00"))
	if got, err := Header(md, payload, "a"); got != "1" || string(payload) != "body" {
		t.Errorf("in UTF-16: %q, %v", got, err)
	}
	md, payload = withFolders(1208, "<app><a>1</app>")
	if _, err := Header(md, payload, "a"); err == nil || len(md.Properties) > 0 {
		t.Errorf("a broken folder is read or dropped: %v", err)
	}
}

func FuzzMessage(f *testing.F) {
	md, payload := withFolders(1208, "<usr><a>1</a></usr>")
	f.Add(md.Append(nil), payload)
	f.Fuzz(func(t *testing.T, stored, payload []byte) {
		md, err := Parse(stored)
		if err != nil {
			return
		}
		_, _, _ = new(Reader).Body(md, payload, nil)
		_, _ = Header(md, payload, "a")
		_, _ = Split(&md.Descriptor, payload)
		again, err := Parse(md.Append(nil))
		if err != nil || !reflect.DeepEqual(again, md) {
			t.Errorf("%+v became %+v, %v", md, again, err)
		}
	})
}

// A field that the stored form forgets would be lost to every replay.
func TestEveryFieldButTheTokenIsListed(t *testing.T) {
	if listed, all := len(fields(new(mq.Descriptor))), reflect.TypeFor[mq.Descriptor]().NumField(); listed != all-1 {
		t.Errorf("%d of %d fields are listed", listed, all)
	}
}
