package bucketer

import (
	"encoding/binary"
	"errors"
	"slices"
)

// Verdict is what dedupe must remember of a message, to replay its bucket or one near it.
type Verdict uint8

// The verdicts. Their numbers are stored.
const (
	LeftOut Verdict = iota // not loaded, for a reason other than its key
	Loaded
	Resend
	// LateResend is a rejected or retracted message that a replay found to have been sent again, perhaps after its window.
	LateResend
)

const verdictBits = 2

// IsResend reports whether the message's key had been seen.
func (v Verdict) IsResend() bool { return v >= Resend }

// Verdicts has one for each message of a bucket, in order.
type Verdicts []Verdict

// Verdicts says what has become of the bucket's messages. Before Judge, each one that has rows is Loaded, unless it is
// a known resend.
func (b *Bucket) Verdicts() Verdicts {
	verdicts := make(Verdicts, len(b.messages))
	for i := range b.messages {
		m := &b.messages[i]
		if m.resend {
			verdicts[i] = Resend
		} else if m.outcome == loaded {
			verdicts[i] = Loaded
		}
	}
	return verdicts
}

// Encode returns the stored form: a varint for each run, with its verdict in the lowest bits and its length above them.
func (v Verdicts) Encode() []byte {
	data := []byte{}
	for len(v) > 0 {
		length := slices.IndexFunc(v, func(other Verdict) bool { return other != v[0] })
		if length < 0 {
			length = len(v)
		}
		data, v = binary.AppendUvarint(data, uint64(length)<<verdictBits|uint64(v[0])), v[length:]
	}
	return data
}

var errVerdicts = errors.New("ctrl_dedupe_bucket does not match the bucket's archive file")

// DecodeVerdicts reads what Encode wrote, and checks it against the number of messages in the bucket.
func DecodeVerdicts(data []byte, messages int) (Verdicts, error) {
	verdicts := make(Verdicts, 0, messages)
	for len(data) > 0 {
		run, size := binary.Uvarint(data)
		if size <= 0 || run>>verdictBits > uint64(messages-len(verdicts)) {
			return nil, errVerdicts
		}
		for range run >> verdictBits {
			verdicts = append(verdicts, Verdict(run%(1<<verdictBits)))
		}
		data = data[size:]
	}
	if len(verdicts) != messages {
		return nil, errVerdicts
	}
	return verdicts, nil
}
