package xmlfmt_test

import (
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/gateway/internal/format/formattest"
)

const receipts = `
format: {xml: {message: Receipt, namespaces: {v: "urn:vendor"}}}
rows: Line.Sale
columns:
  id: {type: int, from: "@id"}
  code: {type: text(9), from: Code}
  own: {type: text(9), from: "v:Code"}
  void: {type: bool, from: Line.@Void}
  amount: {type: int, from: Line.Sale}
  unit: {type: text(3), from: Line.Sale.@unit}`

func TestXMLMessages(t *testing.T) {
	formattest.WantMessages(t, receipts,
		`<Receipt id="1"><Line Void="true"><Sale unit="kg">2</Sale><Sale> 3 </Sale></Line><Line><Tax/></Line><Line><Sale/></Line><Code>a</Code></Receipt>`,
		"1,a,,true,2,kg;1,a,,true,3,;1,a,,,,",
		`<?xml version="1.0"?><r:Receipt xmlns:r="urn:r" xmlns:x="urn:vendor"><r:Code>a&amp;<!-- c --><![CDATA[<]]>&#252;</r:Code><x:Code>b</x:Code></r:Receipt>`,
		",a&<ü,b,,,;no lines",
		"<?xml version='1.0' encoding='ISO-8859-1'?><Receipt><Code>M\xfcll</Code></Receipt>", ",Müll,,,,;no lines",
		"<Receipt><Code>M\xfcll</Code></Receipt>", "!not valid UTF-8 at offset 16",
		`<?xml version="1.0" encoding="x"?><Receipt/>`, "!unknown encoding",
		`<!DOCTYPE Receipt [<!ENTITY a "b">]><Receipt><Code>&a;</Code></Receipt>`, "!invalid character entity &a;",
		`<Receipt><Code>a</Code><Code>b</Code></Receipt>`, `!"Code" is given twice`,
		`<Receipt><Code><b>a</b></Code></Receipt>`, "!holds the element <b>",
		`<Receipt><Line><Sale>x</Sale></Line></Receipt>`, `!column "amount", line 1: "x" is not a number`,
		`<Receipt><Code></Receipt>`, "!broken XML at offset 25", `<Receipt>`, "!broken XML", `<Receipt/><Receipt/>`, "!one element",
		`<Log/>`, "!the format's message is <Receipt>", `{}`, "!outside any element", ``, "!empty",
		"<Receipt>"+strings.Repeat("<a>", format.MaxDepth), "!limit of 100 levels")
}

func TestXMLFiles(t *testing.T) {
	formattest.WantFile(t, receipts, `<?xml version="1.0" encoding="windows-1252"?><!DOCTYPE Log [<!ENTITY a "<Receipt>">]>
<Log xmlns:x="urn:vendor"><!-- <Receipt> --><Day xmlns:x="urn:other"><Receipt id="1"><x:Code>a</x:Code></Receipt></Day>
<Receipt id="2" note="/>"><x:Code><![CDATA[</Receipt>]]></x:Code></Receipt><Receipt id="3"/><Receipt><x:Code>`+"\x80"+`</x:Code></Receipt></Log>`,
		"1,a,,,,;no lines", `!3: column "own": "</Receipt>" has 10 characters`, "3,,,,,;no lines", ",,€,,,;no lines")
	const good = "<t><till>1</till></t>\n"
	formattest.WantFile(t, formattest.TillsXML, "<all>"+good+"<t><till>2</t>\n<t>a < b</t>\n<t><till>3</till>\n"+good+"</all>",
		"1,", "!2: broken XML", "!3: broken XML", "!4: broken XML", "1,")
	formattest.WantFile(t, formattest.TillsXML, "<all><u></t>"+good+"</all>", "!1: broken XML", "1,")
	formattest.WantFile(t, formattest.TillsXML, "<all>"+good, "1,", "!2: the file ends before </all>")
	formattest.WantFile(t, formattest.TillsXML, "<all/>")
	formattest.WantFile(t, formattest.TillsXML, "<all><T/></all>", "refused: the file has no element <t>, and its first is <T>")
	formattest.WantFile(t, formattest.TillsXML, "till,zone", "refused: the file is not XML")
	formattest.WantFile(t, "\nformat: xml"+formattest.TillColumns, good+`<?xml version="1.0"?><u><till>2</till></u>`, "1,", "2,")
}

func FuzzXML(f *testing.F) {
	formattest.FuzzFiles(f, []string{formattest.TillsXML, receipts, "\nformat: xml" + formattest.TillColumns}, "</t>x<a><b>",
		`<?xml version="1.0" encoding="latin1"?><!DOCTYPE a [<!ENTITY b "c">]><a xmlns:v="urn:vendor"><Receipt id='1'><!-- --><v:Code><![CDATA[x]]></v:Code><Line><Sale>1</Sale></Line></Receipt></a>`)
}
