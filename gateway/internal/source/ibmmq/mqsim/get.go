package mqsim

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/mq"
)

// waitMax is the longest wait that a get may ask for. A call cannot be interrupted, so a longer wait would delay the
// client's shutdown.
const waitMax = time.Second

const browsing = mqi.GetBrowseFirst | mqi.GetBrowseNext

func (o *object) Get(md *mq.Descriptor, options mq.GetOptions, wait time.Duration, buffer []byte) (length int, err error) {
	o.checkGet(options, wait)
	if options&mqi.GetWait == 0 {
		wait = 0
	}
	step := Get
	if options&browsing != 0 {
		step = Browse
	}
	err = o.call(step, func() mq.Reason {
		switch {
		case len(buffer) > o.m.config.MaxMessageLength:
			return mqi.DataLengthError
		case options&mqi.GetComplete != 0 && o.m.config.ZOS:
			return mqi.OptionsError
		case options&mqi.GetWait != 0 && md.Token != [16]byte{}:
			return mqi.BadToken
		case options&mqi.GetBrowseFirst != 0:
			o.cursor = 0
		}
		parts, reason := o.await(md, options, time.Now().Add(wait))
		if reason != 0 {
			return reason
		}
		message, parts, warning := join(parts)
		if options&mqi.GetPropertiesAsRFH2 != 0 && len(message.Properties) > 0 {
			message = message.withRFH2()
		}
		*md, length = message.Descriptor, len(message.Payload)
		if copy(buffer, message.Payload) < length {
			if options&mqi.GetAcceptTruncated == 0 {
				return mqi.BufferTooSmall
			}
			warning = mqi.Truncated
		}
		if step == Browse {
			o.cursor = message.place
			return warning
		}
		for _, part := range parts {
			o.take(part)
		}
		return warning
	})
	return length, err
}

func (o *object) checkGet(options mq.GetOptions, wait time.Duration) {
	if options&browsing != 0 {
		o.mustBeOpenFor(mqi.OpenBrowse, "browse")
		if options&mqi.GetSyncpoint != 0 {
			o.m.t.Errorf("mqsim: a browse under syncpoint")
		}
		return
	}
	o.mustBeOpenFor(mqi.OpenInputShared, "get")
	switch {
	case options&mqi.GetSyncpoint == 0:
		o.m.t.Errorf("mqsim: a get without syncpoint")
	case options&mqi.GetAcceptTruncated != 0:
		o.m.t.Errorf("mqsim: a get that accepts a truncated message")
	case wait < 0 || wait > waitMax:
		o.m.t.Errorf("mqsim: a get that waits for %v, outside 0 to %v", wait, waitMax)
	}
}

func (o *object) take(message *Message) {
	// Shift the earlier messages, not the later ones. A get usually takes the first message, so this stays cheap on a
	// deep queue.
	copy(o.queue.ready[1:], o.queue.ready[:slices.Index(o.queue.ready, message)])
	o.queue.ready = o.queue.ready[1:]
	o.gets = append(o.gets, message)
}

// await calls find until that succeeds. It unlocks while it waits.
func (o *object) await(want *mq.Descriptor, options mq.GetOptions, deadline time.Time) ([]*Message, mq.Reason) {
	for {
		if reason := o.refusal(options&browsing == 0); reason != 0 {
			return nil, reason
		}
		if parts := o.find(want, options); parts != nil {
			return parts, 0
		}
		if !time.Now().Before(deadline) {
			return nil, mqi.NoMessage
		}
		changed := o.m.changed
		o.m.mu.Unlock()
		select {
		case <-changed:
		case <-time.After(time.Until(deadline)):
		}
		o.m.mu.Lock()
	}
}

// find returns the first message that matches, or all of its segments, or nil.
func (o *object) find(want *mq.Descriptor, options mq.GetOptions) []*Message {
	for _, m := range o.queue.ready {
		switch {
		case options&browsing != 0 && m.place <= o.cursor:
		case want.Token != [16]byte{} && want.Token != m.Token:
		case want.ID != [24]byte{} && want.ID != m.ID:
		case options&mqi.GetComplete == 0 || m.Flags&(mqi.FlagSegment|mqi.FlagLastSegment) == 0:
			return []*Message{m}
		case m.Offset == 0:
			if parts := o.queue.segmentsFrom(m); parts != nil {
				return parts
			}
		}
	}
	return nil
}

// segmentsFrom returns a message's segments in order, or nil if one is missing.
func (q *queue) segmentsFrom(first *Message) []*Message {
	parts := []*Message{first}
	for last := first; last.Flags&mqi.FlagLastSegment == 0; parts = append(parts, last) {
		offset := last.Offset + int32(len(last.Payload))
		i := slices.IndexFunc(q.ready, func(m *Message) bool {
			return m.GroupID == first.GroupID && m.Sequence == first.Sequence && m.Offset == offset
		})
		if i < 0 {
			return nil
		}
		last = q.ready[i]
	}
	return parts
}

// join makes one message of segments. It stops, with a warning, at one that has another CCSID.
func join(parts []*Message) (whole Message, used []*Message, warning mq.Reason) {
	whole = *parts[0]
	for i, part := range parts[1:] {
		if part.CCSID != whole.CCSID {
			return whole, parts[:i+1], mqi.InconsistentCCSIDs
		}
		whole.Payload, whole.Flags = slices.Concat(whole.Payload, part.Payload), whole.Flags|part.Flags
	}
	return whole, parts, 0
}

// withRFH2 puts the message's properties in a header before its payload.
func (m Message) withRFH2() Message {
	const fixedBytes, version, littleEndian = 36, 2, 0x222
	order := binary.LittleEndian
	var folders []byte
	for _, folder := range m.Properties {
		folder += "   "[:-len(folder)&3]
		folders = append(order.AppendUint32(folders, uint32(len(folder))), folder...)
	}
	header := []byte("RFH ")
	for _, field := range []int32{version, int32(fixedBytes + len(folders)), m.Encoding, m.CCSID} {
		header = order.AppendUint32(header, uint32(field))
	}
	header = order.AppendUint32(fmt.Appendf(header, "%-8s\x00\x00\x00\x00", m.Format), mqi.CCSIDUTF8)
	m.Payload = slices.Concat(header, folders, m.Payload)
	m.Format, m.Encoding, m.CCSID = mqi.FormatRFH2, littleEndian, mqi.CCSIDUTF8
	return m
}
