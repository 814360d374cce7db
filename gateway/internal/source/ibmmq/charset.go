package ibmmq

import (
	"encoding/binary"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// codePage gives the character of each byte, or utf8.RuneError. Decoding is ours because x/text's decoders
// put U+FFFD in place of a bad byte and carry on, where we must reject the message.
type codePage [256]rune

var codePages = map[int32]*codePage{
	367:  ascii(),
	819:  newCodePage(charmap.ISO8859_1),
	923:  newCodePage(charmap.ISO8859_15),
	1252: newCodePage(charmap.Windows1252),
	5348: newCodePage(charmap.Windows1252),
	437:  newCodePage(charmap.CodePage437),
	850:  newCodePage(charmap.CodePage850),
	858:  newCodePage(charmap.CodePage858),
	37:   ebcdic(charmap.CodePage037, nil),
	500:  ebcdic(charmap.CodePage037, international),
	1047: ebcdic(charmap.CodePage1047, nil),
	1140: ebcdic(charmap.CodePage1140, nil),
	1148: ebcdic(charmap.CodePage1140, international),
}

// international is where CCSIDs 500 and 1148, which x/text lacks, differ from 37 and 1140.
var international = map[byte]rune{0x4a: '[', 0x4f: '!', 0x5a: ']', 0x5f: '^', 0xb0: '¢', 0xba: '¬', 0xbb: '|'}

func newCodePage(from *charmap.Charmap) *codePage {
	var page codePage
	for b := range page {
		page[b] = from.DecodeByte(byte(b))
	}
	return &page
}

func ascii() *codePage {
	page := newCodePage(charmap.ISO8859_1)
	for b := utf8.RuneSelf; b < len(page); b++ {
		page[b] = utf8.RuneError
	}
	return page
}

func ebcdic(base *charmap.Charmap, changes map[byte]rune) *codePage {
	page := newCodePage(base)
	page[0x15] = '\n' // the mainframe's line end, which would otherwise be U+0085 and end no line
	for b, r := range changes {
		page[b] = r
	}
	return page
}

func (p *codePage) appendUTF8(dst, src []byte) ([]byte, error) {
	for i, b := range src {
		if p[b] == utf8.RuneError {
			return dst, fmt.Errorf("byte 0x%02X at offset %d is no character", b, i)
		}
		dst = utf8.AppendRune(dst, p[b])
	}
	return dst, nil
}

// appendUTF8 converts the content from its character set.
func (c content) appendUTF8(dst []byte) (_ []byte, err error) {
	switch page, ok := codePages[c.ccsid]; {
	case ok:
		dst, err = page.appendUTF8(dst, c.data)
	case c.ccsid == 1200 || c.ccsid == 13488 || c.ccsid == 17584:
		dst, err = c.appendFromUTF16(dst)
	default:
		return dst, fmt.Errorf("CCSID %d is not a character set that the gateway reads; send UTF-8 (CCSID 1208)", c.ccsid)
	}
	if err != nil {
		return dst, fmt.Errorf("text in CCSID %d: %w", c.ccsid, err)
	}
	return dst, nil
}

// appendFromUTF16 takes the byte order from a leading mark, or else from the encoding.
func (c content) appendFromUTF16(dst []byte) ([]byte, error) {
	src, start := c.data, 0
	if len(src)%2 != 0 {
		return dst, fmt.Errorf("%d bytes are not a whole number of UTF-16 units", len(src))
	}
	order, err := c.byteOrder()
	for _, marked := range []binary.ByteOrder{binary.BigEndian, binary.LittleEndian} {
		if len(src) > 0 && marked.Uint16(src) == 0xfeff {
			order, start, err = marked, 2, nil
		}
	}
	if err != nil {
		return dst, err
	}
	for i := start; i < len(src); i += 2 {
		r := rune(order.Uint16(src[i:]))
		if utf16.IsSurrogate(r) {
			var low rune
			if i+2 < len(src) {
				low = rune(order.Uint16(src[i+2:]))
			}
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return dst, fmt.Errorf("half a surrogate pair at offset %d", i)
			}
			i += 2
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst, nil
}
