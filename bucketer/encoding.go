package bucketer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// encodingVersion is the first byte of stored receipts. Digests follow it back to back. A sequence follows as
// varints: its last mark's number and stamp, its birth, the number of lists, and for each list (the settled runs first) its length and its
// runs, each as four differences from the number or stamp before.
const encodingVersion = 1

var errDamaged = errors.New("stored receipts are damaged")

// EncodeScope returns the stored form of one sequence.
func (rs *Receipts) EncodeScope(scope string) []byte {
	s := rs.sequence(scope)
	data := appendVarints([]byte{encodingVersion}, int64(s.passed), s.markedAt, s.born, int64(1+len(s.layers)))
	for _, list := range append([]runs{s.settled}, s.layers...) {
		data = appendVarints(data, int64(len(list)))
		var last Run
		for _, r := range list {
			data = appendVarints(data,
				int64(r.First-last.Last), int64(r.Last-r.First), r.MinStamp-last.MaxStamp, r.MaxStamp-r.MinStamp)
			last = r
		}
	}
	return data
}

// DecodeScope replaces one sequence with its stored form.
func (rs *Receipts) DecodeScope(scope string, data []byte) error {
	body, err := stripVersion(data)
	if err != nil {
		return err
	}
	in := varints{data: body}
	s := sequence{passed: uint64(in.next()), markedAt: in.next(), born: in.next()}
	var lists []runs
	for n := in.next(); n > 0 && !in.short; n-- {
		var list runs
		var r Run
		for n := in.next(); n > 0 && !in.short; n-- {
			r.First = r.Last + uint64(in.next())
			r.Last = r.First + uint64(in.next())
			r.MinStamp = r.MaxStamp + in.next()
			r.MaxStamp = r.MinStamp + in.next()
			list, s.highest = append(list, r), max(s.highest, r.Last)
		}
		lists = append(lists, list)
	}
	if in.short || len(in.data) > 0 || len(lists) == 0 {
		return errDamaged
	}
	s.settled, s.layers = lists[0], lists[1:]
	*rs.sequence(scope) = s
	return nil
}

// EncodeDigests returns the stored form of the set's digests.
func (rs *Receipts) EncodeDigests() []byte {
	data := append(make([]byte, 0, 1+len(rs.digests)*len(Digest{})), encodingVersion)
	for digest := range rs.digests {
		data = append(data, digest[:]...)
	}
	return data
}

// DecodeDigests reads what EncodeDigests wrote.
func DecodeDigests(data []byte) ([]Digest, error) {
	body, err := stripVersion(data)
	if err != nil {
		return nil, err
	}
	if len(body)%len(Digest{}) != 0 {
		return nil, errDamaged
	}
	digests := make([]Digest, 0, len(body)/len(Digest{}))
	for digest := range slices.Chunk(body, len(Digest{})) {
		digests = append(digests, Digest(digest))
	}
	return digests, nil
}

// EncodeSpans returns the stored form of ordered spans: the version, then each bound less the one before.
func EncodeSpans(spans []Span) []byte {
	data, last := []byte{encodingVersion}, uint64(0)
	for _, span := range spans {
		data, last = appendVarints(data, int64(span.First-last), int64(span.Last-span.First)), span.Last
	}
	return data
}

// DecodeSpans reads what EncodeSpans wrote.
func DecodeSpans(data []byte) (spans []Span, err error) {
	in := varints{}
	if in.data, err = stripVersion(data); err != nil {
		return nil, err
	}
	for span := (Span{}); len(in.data) > 0; spans = append(spans, span) {
		span.First = span.Last + uint64(in.next())
		span.Last = span.First + uint64(in.next())
		if in.short {
			return nil, errDamaged
		}
	}
	return spans, nil
}

func stripVersion(data []byte) ([]byte, error) {
	if len(data) == 0 {
		return nil, errDamaged
	}
	if data[0] != encodingVersion {
		return nil, fmt.Errorf("stored receipts have version %d, and this Bucketgate reads %d; upgrade it", data[0], encodingVersion)
	}
	return data[1:], nil
}

func appendVarints(data []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		data = binary.AppendVarint(data, n)
	}
	return data
}

type varints struct {
	data  []byte
	short bool
}

func (v *varints) next() int64 {
	n, size := binary.Varint(v.data)
	if size <= 0 {
		v.short = true
		return 0
	}
	v.data = v.data[size:]
	return n
}
