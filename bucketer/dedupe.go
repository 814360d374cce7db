package bucketer

import (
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
	return fresh
}

// keyed passes over keys with a NULL in them: two messages that both lack a receipt number are not the same payment.
func (b *Bucket) keyed() iter.Seq2[*message, Digest] {
	return func(yield func(*message, Digest) bool) {
		row := make(schema.Row, len(b.feed.Columns))
		key := make(schema.Row, len(b.feed.Dedupe.Key))
		text := append([]byte(b.feed.Name), 0)
		prefix := len(text)
		for i := range b.messages {
			m := &b.messages[i]
			if m.rows == 0 {
				continue
			}
			row.Unpack(m.packed)
			for k, column := range b.feed.Dedupe.Key {
				key[k] = row[column]
			}
			if slices.ContainsFunc(key, schema.Value.IsNull) {
				continue
			}
			text = key.Pack(text[:prefix])
			if sum := sha256.Sum256(text); !yield(m, Digest(sum[:])) {
				return
			}
		}
	}
}
