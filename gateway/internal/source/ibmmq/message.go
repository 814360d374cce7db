package ibmmq

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/mq"
	"github.com/bucketgate/bucketgate/schema/charset"
)

// decoder turns what a get returned into a message, reusing its memory.
type decoder struct {
	queue   string
	hash    hash.Hash
	scratch []byte
	text    []byte
	message source.Message
	// Many messages in a row have the same put time.
	putAt     string
	arrivedAt time.Time
}

func (d *decoder) decode(md *mq.Descriptor, payload []byte) *source.Message {
	d.message = source.Message{
		Receipt: bucketer.Receipt{Digest: d.digest(md, payload)},
		Payload: payload,
		Origin:  d.queue + " message " + hex.EncodeToString(md.ID[:]),
		Subject: d.queue,
	}
	if md.PutDate+md.PutTime != d.putAt {
		d.putAt = md.PutDate + md.PutTime
		d.arrivedAt = putTime(d.putAt)
	}
	d.message.ArrivedAt = d.arrivedAt
	d.message.Body, d.message.Flaw = d.body(md, payload)
	return &d.message
}

// putTime reads YYYYMMDDHHMMSSTH. A message that was put without context has no time.
func putTime(text string) time.Time {
	const toSeconds = "20060102150405"
	if len(text) <= len(toSeconds) {
		return time.Time{}
	}
	t, _ := time.Parse(toSeconds, text[:len(toSeconds)]+"."+text[len(toSeconds):])
	return t
}

// digest covers more than the id, which producers may set as they like, and nothing that a back-out changes.
// Stored receipts depend on it: it must never change.
func (d *decoder) digest(md *mq.Descriptor, payload []byte) bucketer.Digest {
	if d.hash == nil {
		d.hash = sha256.New()
	}
	d.scratch = append(d.scratch[:0], md.ID[:]...)
	d.scratch = append(append(d.scratch, md.PutDate...), 0)
	d.scratch = append(append(d.scratch, md.PutTime...), 0)
	d.hash.Reset()
	d.hash.Write(d.scratch)
	d.hash.Write(payload)
	d.scratch = d.hash.Sum(d.scratch[:0])
	return bucketer.Digest(d.scratch)
}

func (d *decoder) body(md *mq.Descriptor, payload []byte) (_ []byte, err error) {
	if md.Flags&(mqi.FlagSegment|mqi.FlagLastSegment) != 0 {
		return nil, errors.New("the message is a segment of a larger one; send messages whole")
	}
	c := content{data: payload, format: md.Format, encoding: md.Encoding, ccsid: md.CCSID}
	for c.format == mqi.FormatRFH2 {
		offset := len(payload) - len(c.data)
		if c, err = c.afterRFH2(); err != nil {
			return nil, fmt.Errorf("RFH2 header at byte %d: %w", offset, err)
		}
	}
	switch {
	case c.format == mqi.FormatString && c.ccsid == mqi.CCSIDUTF8:
		d.message.Charset = charset.UTF8.String()
	case c.format == mqi.FormatString:
		var from *charset.Charset
		if d.text, from, err = c.appendUTF8(d.text[:0]); err != nil {
			return nil, err
		}
		d.message.Charset = from.String()
		return d.text, nil
	case strings.HasPrefix(c.format, "MQ"):
		return nil, fmt.Errorf("the message has MQ's own format %q, which is neither text nor an RFH2 header", c.format)
	}
	// Outside MQSTR the CCSID is only the default of the producer's platform, and MQ itself converts nothing.
	return c.data, nil
}

// content is the rest of a message, as the descriptor or header before it describes it.
type content struct {
	data     []byte
	format   string
	encoding int32
	ccsid    int32
}

func (c content) byteOrder() (binary.ByteOrder, error) {
	switch c.encoding & mqi.EncodingIntegerMask {
	case mqi.EncodingBigEndian:
		return binary.BigEndian, nil
	case mqi.EncodingLittleEndian:
		return binary.LittleEndian, nil
	}
	return nil, fmt.Errorf("encoding %d names no byte order", c.encoding)
}

// The fixed part of an MQRFH2.
const (
	rfh2ID         = "RFH "
	rfh2LengthAt   = 8
	rfh2EncodingAt = 12
	rfh2CCSIDAt    = 16
	rfh2FormatAt   = 20
	rfh2FormatEnd  = 28
	rfh2Bytes      = 36
)

func (c content) afterRFH2() (content, error) {
	if len(c.data) < rfh2Bytes {
		return c, fmt.Errorf("%d bytes are left, and a header needs %d", len(c.data), rfh2Bytes)
	}
	if id := c.headerText(0, len(rfh2ID)); id != rfh2ID {
		return c, fmt.Errorf("it starts with %q instead of %q", id, rfh2ID)
	}
	order, err := c.byteOrder()
	if err != nil {
		return c, err
	}
	field := func(at int) int32 { return int32(order.Uint32(c.data[at:])) }
	length := int(field(rfh2LengthAt))
	if length < rfh2Bytes || length > len(c.data) {
		return c, fmt.Errorf("its length is %d, outside %d to %d", length, rfh2Bytes, len(c.data))
	}
	next := content{
		data:     c.data[length:],
		format:   strings.TrimRight(c.headerText(rfh2FormatAt, rfh2FormatEnd), " \x00"),
		encoding: field(rfh2EncodingAt),
		ccsid:    field(rfh2CCSIDAt),
	}
	if next.ccsid == mqi.CCSIDInherit {
		next.ccsid = c.ccsid
	}
	return next, nil
}

// headerText reads a name in a header, which a mainframe writes in EBCDIC.
func (c content) headerText(from, to int) string {
	if page := charset.OfCCSID(c.ccsid); page != nil {
		if text, err := page.AppendUTF8(nil, c.data[from:to]); err == nil {
			return string(text)
		}
	}
	return string(c.data[from:to])
}
