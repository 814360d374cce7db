package bucketer

import (
	"bytes"
	"crypto/sha256"
	"iter"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
)

// Keys returns the business key of each message that has one, hashed together with the feed's name.
func (b *Bucket) Keys() []Digest {
	var keys []Digest
	for _, key := range b.keyed() {
		keys = append(keys, key)
	}
	return keys
}

// MarkRepeated leaves unloaded each message whose key was seen before or earlier in the bucket,
// and returns the keys of the rest. It undoes what an earlier call marked.
func (b *Bucket) MarkRepeated(seen map[Digest]bool) (fresh []Digest) {
	here := make(map[Digest]bool, len(b.messages))
	for m, key := range b.keyed() {
		if seen[key] || here[key] {
			m.outcome = repeated
			continue
		}
		m.outcome, here[key] = loaded, true
		fresh = append(fresh, key)
	}
	b.recount()
	return fresh
}

// keyed passes over keys with a NULL in them: two messages that both lack a receipt number are not the same payment.
func (b *Bucket) keyed() iter.Seq2[*message, Digest] {
	return func(yield func(*message, Digest) bool) {
		row := make(schema.Row, len(b.feed.Columns))
		text := append([]byte(b.feed.Name), 0)
		prefix := len(text)
		for i := range b.messages {
			m := &b.messages[i]
			if m.rows == 0 {
				continue
			}
			row.Unpack(m.packed)
			if slices.ContainsFunc(b.feed.Dedupe.Key, func(column int) bool { return row[column].IsNull() }) {
				continue
			}
			text = text[:prefix]
			for _, column := range b.feed.Dedupe.Key {
				text = appendKeyPart(text, b.feed.Columns[column].Type, row[column])
			}
			if sum := sha256.Sum256(text); !yield(m, Digest(sum[:])) {
				return
			}
		}
	}
}

// appendKeyPart spells a value as it stays when its column is widened, and ends it with a NUL, which no value holds.
// Stored keys are hashes of this form, so it must not change.
func appendKeyPart(dst []byte, t schema.Type, v schema.Value) []byte {
	if dst = t.AppendText(dst, v); t.Scale > 0 {
		dst = bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
	}
	return append(dst, 0)
}
