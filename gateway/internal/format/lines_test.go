package format_test

import (
	"testing"

	"github.com/bucketgate/bucketgate/gateway/internal/format/formattest"
)

const (
	lacksLines = `!the message has no "lines", and so would reach no table`
	filtered   = "no lines" // and no row either
)

func TestAMessageThatLacksItsRows(t *testing.T) {
	const (
		feed     = "\nrows: lines\ncolumns: {shop: text(4), qty: {type: int, from: lines.qty}}\n"
		byLine   = "deliver: {l: {kind: fact}}"
		byBoth   = "deliver: {l: {kind: fact}, m: {kind: fact, grain: message}}"
		renamed  = `{"shop":"A","items":[{"qty":2}]}`
		noneSold = `{"shop":"A","lines":[]}`
	)
	formattest.WantMessages(t, feed+byLine, renamed, lacksLines, noneSold, "A,;no lines", `{"shop":"A","lines":null}`, "A,;no lines", `{"lines":{"qty":2}}`, ",2", `{}`, lacksLines)
	formattest.WantMessages(t, feed+byBoth, renamed, "A,;no lines")
	formattest.WantMessages(t, feed, renamed, "A,;no lines") // it stays staged

	formattest.WantMessages(t, feed+"filter: qty > 0\n"+byBoth, renamed, lacksLines, noneSold, filtered)
	formattest.WantMessages(t, feed+"filter: qty != nil\n"+byLine, renamed, filtered)
	formattest.WantMessages(t, feed+"filter: shop == 'B'\n"+byLine, renamed, filtered, `{}`, filtered, `{"shop":"B"}`, lacksLines)
	formattest.WantMessages(t, feed+"filter: shop == 'B' && qty > 0\n"+byLine, renamed, filtered, `{"shop":"B"}`, lacksLines)

	const lacksNested = `!the message has no "orders.lines"`
	formattest.WantMessages(t, formattest.Orders+"\n"+byLine,
		`{"till":1,"orders":[]}`, ",,1;no lines", `{"till":1,"orders":[{"lines":[]}]}`, ",,1;no lines", `{"till":1}`, lacksNested,
		`{"orders":[{"items":["x"]}]}`, lacksNested, `{"orders":[{"lines":[]},{"items":["x"]}]}`, lacksNested,
		`{"orders":[{"id":1},{"id":2,"lines":["x"]}]}`, "2,x,")
}

func TestARecordThatLacksItsRows(t *testing.T) {
	formattest.WantMessages(t, `
rows: lines
record_type: kind
columns: {kind: text(8)}
records: {sale: {columns: {qty: {type: int, from: lines.qty}}}, product: {}, ping: {}}
deliver:
  sold: {kind: fact, record: sale}
  products: {kind: fact, record: product, grain: message}`,
		`{"kind":"sale"}`, lacksLines, `{"kind":"sale","lines":[]}`, "sale,;no lines", `{"kind":"product"}`, "product,;no lines", `{"kind":"ping"}`, "ping,;no lines")
}

func TestXMLWhoseLinesHaveAnotherName(t *testing.T) {
	const lacks = `!the message has no "sale.line"`
	formattest.WantMessages(t, `
format: xml
rows: sale.line
columns: {till: int, sku: {type: text(4), from: sale.line.@sku}, qty: {type: int, from: sale.line.qty}}
deliver: {l: {kind: fact}}`,
		`<m><sale><item sku="x"><qty>2</qty></item></sale></m>`, lacks,
		`<m><sold><line sku="x"><qty>2</qty></line></sold></m>`, lacks,
		`<m><till>1</till><sale/></m>`, "1,,;no lines",
		`<m><till>1</till><count><qty>2</qty><qty>3</qty></count></m>`, "1,,;no lines",
		`<m><sale><offer sku="y"><qty>1</qty></offer><line sku="x"><qty>2</qty></line></sale></m>`, ",x,2")
}
