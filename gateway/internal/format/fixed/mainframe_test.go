package fixed_test

import (
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/gateway/internal/format/formattest"
)

const (
	accounts = `
format: {fixed: {encoding: IBM037, record_length: LENGTH}}
columns: {code: {type: text(2), from: 1-2}, units: {type: int, from: 3-4, format: zoned}}`
	invoices = `
format:
  fixed:
    record_length: message
    occurs:
      items: {from: 2-6, times: 3, depending_on: lines}
      items.taxes: {from: 2-3, times: 2}
rows: {item: items, tax: items.taxes}
columns:
  lines: {type: int, from: 1}
  sku: {type: text(1), from: items.1}
  slot: {type: int, from: items.taxes.$position}
  rate: {type: int, from: items.taxes.1-2}
  total: {type: int, from: 17-18}`
)

func withLength(length string) string { return strings.Replace(accounts, "LENGTH", length, 1) }

func TestRecordsWithoutLineEndsNeedALength(t *testing.T) {
	const a, b = "\xc1\xc1\xf0\xc1", "\xc2\xc2\xf0\xd2"
	lines := strings.Replace(accounts, ", record_length: LENGTH", "", 1)
	for _, file := range []string{a + b, a + b + "\x25", a + "\xc2"} {
		formattest.WantFile(t, lines, file, "refused: the file is one line that goes on beyond position 4")
	}
	formattest.WantFile(t, lines, "\x00\x08\x00\x00"+a, "refused: the file starts with hex 00080000")
	formattest.WantFile(t, lines, a+"\x01\x25\x1c"+b, "!1: the line has binary data", "!2: the line has binary data")
	formattest.WantFile(t, lines, a+b+"\x25"+b+a+"\x25", "AA,1", "BB,-2")
	formattest.WantFile(t, lines, a+"\x40\x40\x40\x40\x40", "AA,1")
	formattest.WantFile(t, withLength("4"), a+"\x40\x25"+b+"\x40\x25", "refused: the file has lines of 5 bytes")
	formattest.WantMessages(t, lines, a+b, "!record_length", a+"\xc2\xc2\xc2\xc2", "AA,1")
}

func TestVariableLengthRecords(t *testing.T) {
	const long, short = "\x00\x08\x00\x00\xc1\xc1\xf0\xc1", "\x00\x05\x00\x00\xc2"
	const block = "\x00\x11\x00\x00" + long + short
	formattest.WantFile(t, withLength("variable"), long+short+long[:7], "AA,1", "B,", "!3: the record is 7 long")
	formattest.WantFile(t, withLength("variable"), long+short+"\x00\x08\x01\x00", "AA,1", "B,", "refused: record 3 starts with hex 00080100")
	formattest.WantFile(t, withLength("variable"), block, "refused: the file's first record is a block")
	formattest.WantFile(t, withLength("variable"), "\x00\x04\x00\x00\xc1\xc1\xf0\xc1", "refused: no descriptor word follows")
	formattest.WantFile(t, withLength("blocked"), block+"\x80\x00\x00\x09"+short, "AA,1", "B,", "B,")
	formattest.WantFile(t, withLength("blocked"), block[:12], "AA,1", "refused: the file ends within a block")
	formattest.WantFile(t, withLength("blocked"), long, "refused: record 1 starts with")
	formattest.WantMessages(t, withLength("variable"), long, "AA,1", long[4:], "!set record_length to message")
}

func TestBinaryFieldsAndFiller(t *testing.T) {
	const feed = `
format: {fixed: {encoding: IBM037, record_length: 18}}
columns:
  code: {type: text(2), from: 1-2}
  change: {type: "decimal(5,2)", from: 3-4, format: binary}
  serial: {type: "decimal(20,0)", from: 5-12, format: unsigned_binary}
  rate: {type: float, from: 13-16, format: hex_float}
  price: {type: int, from: 17-18, format: packed}`
	filler := strings.Repeat("\xff", 12) + "\x00\x00\x00\x00\xff\xff"
	record := "\x00\xc1\x25\x15\x00\x00\x00\x00\x00\x00\x01\x00\xc2\x76\xa0\x00\x01\x2d"
	want := []string{",-0.01,18446744073709551615,0,", "A,94.93,256,-118.625,-12"}
	formattest.WantFile(t, feed, filler+record+"\x00\x00\x00", want...)
	formattest.WantFile(t, feed, filler+"\x0d\x25"+record+"\x0d\x25", want...)
	formattest.WantFile(t, withLength("4"), "\xc1\x00\xff\xff\x00\x00\x00\x00", "A,", "!2: the record holds only filler")
}

func TestRepeatedParts(t *testing.T) {
	formattest.WantMessages(t, invoices,
		"2A1020B  0577", "2,A,,,77;2,A,1,10,77;2,A,2,20,77;2,B,,,77;2,B,2,5,77",
		"042", "0,,,,42;no lines",
		"4A1020", `!column "lines": 4 is no count of "items"`,
		"2A1020", "!the record ends before element 2 of 2",
		"1A1x2077", `!column "rate", tax 1`)
	reserved := strings.Replace(invoices, "depending_on", "count", 1)
	formattest.WantMessages(t, reserved, "1A    old..old..77", "1,A,,,77")

	const mixed = `
format: {fixed: {occurs: {months: {from: 3-4, times: 2, depending_on: used}}}}
rows: months
record_type: kind
columns: {kind: {type: text(1), from: 1}}
records:
  Y: {columns: {used: {type: int, from: 2}, amount: {type: int, from: months.1-2}}}
  N: {columns: {name: {type: text(9), from: 7-9}}}`
	formattest.WantFile(t, mixed, "Y21020\nN2xxxxAnn\n", "Y,2,10,;Y,2,20,", "N,,,Ann;no lines")
}

func FuzzMainframe(f *testing.F) {
	feeds := []string{withLength("variable"), withLength("blocked"), withLength("4"), invoices}
	formattest.FuzzFiles(f, feeds, "\x00\x0c\x00\x00\x00\x08\x00\x00\xc1\xc1\xf0\xc1", "2A1020B  0577")
}
