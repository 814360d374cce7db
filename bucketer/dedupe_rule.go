package bucketer

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
)

// Fingerprint is what dedupe stores about a loaded message besides its key. Each part is a hash, or zero if it is
// unknown.
type Fingerprint struct {
	Amounts   int64 // the numbers outside the key, of every line in order
	EventTime int64 // zero unless the event time comes from the body
	Details   int64 // the message's other columns, except decimals and timestamps, which may be the time of sending
}

// KeyRule computes keys and fingerprints the way that one version of a feed did, from rows of the current version. It
// is safe for concurrent use.
type KeyRule struct {
	feed *schema.Feed
	// These are indexes into the current version's columns. A list is nil if the current version lacks any of its
	// columns.
	key, amounts, eventTime, details []int
	// sameAmounts says that both versions read the amounts in the same way, so a different hash means different
	// amounts.
	sameAmounts bool
}

// amountKinds lists every numeric kind, since any may be money or a quantity.
var amountKinds = []value.Kind{value.Int, value.BigInt, value.Decimal, value.Float}

// NewKeyRule returns the rule of version, applied to the rows of feed. The two may be the same.
func NewKeyRule(feed, version *schema.Feed) *KeyRule {
	var amounts, eventTime, details []int
	for i, c := range version.Columns {
		if c.IsInternal() || !version.ComesFromBody(i) {
			continue
		}
		inKey := version.Dedupe != nil && slices.Contains(version.Dedupe.Key, i)
		if slices.Contains(amountKinds, c.Type.Kind) && !inKey {
			amounts = append(amounts, i)
		}
		switch {
		case i == version.EventTime:
			eventTime = append(eventTime, i)
		case c.Level == 0 && c.Type.Kind != value.Timestamp && c.Type.Kind != value.Decimal:
			details = append(details, i)
		}
	}
	r := &KeyRule{
		feed:    feed,
		amounts: findColumns(feed, version, amounts), eventTime: findColumns(feed, version, eventTime),
		details: findColumns(feed, version, details),
	}
	if version.Dedupe != nil {
		r.key = findColumns(feed, version, version.Dedupe.Key)
	}
	r.sameAmounts = slices.EqualFunc(r.amounts, amounts,
		func(own, other int) bool { return feed.ReadsAlike(own, version, other) })
	if slices.ContainsFunc(r.amounts, r.isPerLine) {
		r.sameAmounts = r.sameAmounts && slices.EqualFunc(feed.Levels.Parts(), version.Levels.Parts(), samePath) &&
			fmt.Sprint(feed.Filter) == fmt.Sprint(version.Filter)
	}
	return r
}

// findColumns maps a version's columns to the feed's, by name or, if they were renamed, by the field that they read.
func findColumns(feed, version *schema.Feed, columns []int) (found []int) {
	for _, column := range columns {
		own := feed.ColumnIndex(version.Columns[column].Name)
		for i := 0; own < 0 && i < len(feed.Columns); i++ {
			if feed.ReadsAlike(i, version, column) {
				own = i
			}
		}
		if own < 0 {
			return nil
		}
		found = append(found, own)
	}
	return found
}

func (r *KeyRule) isPerLine(column int) bool { return r.feed.Columns[column].Level > 0 }

func samePath(a, b schema.Level) bool { return slices.Equal(a.Path, b.Path) }

// Columns returns the key's columns. There are none if the version had no key, or the feed has lost a column of it.
func (r *KeyRule) Columns() []int { return r.key }

// SameKey reports whether two rules give a message the same key.
func (r *KeyRule) SameKey(other *KeyRule) bool { return slices.Equal(r.key, other.key) }

// Key hashes a row's business key together with the feed's name. A key with a NULL in it is no key: two messages that
// both lack a receipt number are not the same payment.
func (r *KeyRule) Key(row value.Row) (key Digest, ok bool) {
	if len(r.key) == 0 || slices.ContainsFunc(r.key, func(column int) bool { return row[column].IsNull() }) {
		return key, false
	}
	text := append(append(make([]byte, 0, 128), r.feed.Name...), 0)
	sum := sha256.Sum256(r.appendValues(text, row, r.key))
	return Digest(sum[:]), true
}

// fingerprint computes a message's fingerprint. It overwrites row, which is a scratch buffer.
func (r *KeyRule) fingerprint(m *message, row value.Row) Fingerprint {
	row.Unpack(m.packed)
	text := make([]byte, 0, 256)
	f := Fingerprint{
		EventTime: hash(r.appendValues(text, row, r.eventTime)), Details: hash(r.appendValues(text, row, r.details)),
	}
	if m.noLines || !slices.ContainsFunc(r.amounts, r.isPerLine) {
		f.Amounts = hash(r.appendValues(text, row, r.amounts))
		return f
	}
	// Parts are hashed one after another, so their order in the message makes no difference.
	for _, part := range r.feed.Levels.Parts() {
		for packed := m.packed; len(packed) > 0; {
			packed = row.Unpack(packed)
			if r.feed.Levels[r.feed.RowLevel(row, false)].Part == part.Part {
				text = r.appendValues(text, row, r.amounts)
			}
		}
	}
	f.Amounts = hash(text)
	return f
}

// appendValues formats each value in a way that does not change when its column is widened. It ends each with a NUL,
// which no value contains. Stored keys and fingerprints are hashes of this form, so it must not change.
func (r *KeyRule) appendValues(dst []byte, row value.Row, columns []int) []byte {
	for _, column := range columns {
		t := r.feed.Columns[column].Type
		dst = t.AppendText(dst, row[column])
		if t.Scale > 0 {
			dst = bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
		}
		dst = append(dst, 0)
	}
	return dst
}

func hash(text []byte) int64 {
	if len(text) == 0 {
		return 0
	}
	sum := sha256.Sum256(text)
	return int64(binary.BigEndian.Uint64(sum[:]) | 1)
}

// amountsDiffer reports whether two fingerprints prove that their messages' amounts differ.
func (r *KeyRule) amountsDiffer(stored, own Fingerprint) bool {
	return r.sameAmounts && stored.Amounts != 0 && stored.Amounts != own.Amounts
}

// provesEqual reports whether two messages with the same key are shown by their fingerprints to agree in the given
// columns.
func (r *KeyRule) provesEqual(columns []int, stored, own Fingerprint) bool {
	equal := slices.Clone(r.key)
	if stored.Amounts == own.Amounts {
		equal = append(equal, r.amounts...)
	}
	if stored.EventTime == own.EventTime {
		equal = append(equal, r.eventTime...)
	}
	if stored.Details == own.Details {
		equal = append(equal, r.details...)
	}
	return !slices.ContainsFunc(columns, func(column int) bool { return !slices.Contains(equal, column) })
}

// conflict is the reason for rejecting a message whose amounts differ from those of one that a bucket has loaded.
func (r *KeyRule) conflict(bucket int64) string {
	return fmt.Sprintf("no repeat: bucket %d has a message with the same dedupe key, but other amounts; "+
		"if they are two messages, add a column to the key (%s); compared: %s",
		bucket, r.names(r.feed.Dedupe.Key), r.names(r.amounts))
}

func (r *KeyRule) names(columns []int) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = strconv.Quote(r.feed.Columns[column].Name)
	}
	return strings.Join(names, ", ")
}
