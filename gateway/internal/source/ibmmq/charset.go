package ibmmq

import (
	"encoding/binary"
	"fmt"

	"github.com/bucketgate/bucketgate/schema/charset"
)

// appendUTF8 converts the content from its character set, which it also returns.
func (c content) appendUTF8(dst []byte) (_ []byte, from *charset.Charset, err error) {
	text := c.data
	from = charset.OfCCSID(c.ccsid)
	if c.ccsid == 1200 || c.ccsid == 13488 || c.ccsid == 17584 {
		from, text, err = c.utf16()
	} else if from == nil {
		return dst, nil, fmt.Errorf("CCSID %d is not a character set that the gateway reads; send UTF-8 (CCSID 1208)", c.ccsid)
	}
	if err == nil {
		dst, err = from.AppendUTF8(dst, text)
	}
	if err != nil {
		return dst, nil, fmt.Errorf("text in CCSID %d: %w", c.ccsid, err)
	}
	return dst, from, nil
}

// utf16 takes the byte order from a leading mark, or else from the encoding.
func (c content) utf16() (_ *charset.Charset, text []byte, err error) {
	if marked, length := charset.Marked(c.data); marked.IsUTF16() {
		return marked, c.data[length:], nil
	}
	order, err := c.byteOrder()
	if order == binary.LittleEndian {
		return charset.UTF16LE, c.data, err
	}
	return charset.UTF16BE, c.data, err
}
