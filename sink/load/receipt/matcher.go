package receipt

import (
	"cmp"

	"github.com/bucketgate/bucketgate/bucketer"
)

// matcher compares stored digests with the messages of one bucket. Its memory depends only on that bucket and its twins.
type matcher struct {
	byContent map[uint64]*equals
	byFormer  map[uint64]*equals             // keyed by the digest that release 0.1.0 computed
	matches   map[bucketer.Digest]tokenMatch // has an entry for each message
}

// tokenMatch says where a message's whole digest, with its token, is stored. If several values apply, the highest wins.
type tokenMatch int

const (
	nowhere tokenMatch = iota
	loadedByOtherSession
	skippedByOtherSession
	inOverlappingSession
)

// equals are the messages of a bucket that have the same content, and how often that content is stored.
type equals struct {
	messages []bucketer.Receipt
	// stored and returnedEarlier count what other sessions have loaded and skipped.
	stored, returnedEarlier int
	// returned counts the copies that overlapping sessions have skipped.
	returned int
	// missing is how many copies may still come after this bucket. match sets it.
	missing int

	// twins are the equal messages that the latest commit saw on the queue, except those since stored under the same
	// token.
	twins       map[bucketer.Digest]bool
	twinsCommit int64
	// loadedSince counts the messages that later commits have loaded under other tokens. Each may have been a twin.
	loadedSince int
}

// countTwins updates the number of twins that may still be queued. It must get the rows of twins first, in order.
func (e *equals) countTwins(digest bucketer.Digest, row digestRow) {
	switch {
	case row.isTwins():
		if row.commit > e.twinsCommit {
			e.twins, e.twinsCommit = map[bucketer.Digest]bool{}, row.commit
		}
		e.twins[digest] = true
	case e.twins[digest]:
		delete(e.twins, digest)
	case row.commit > e.twinsCommit && !row.isReturned():
		e.loadedSince++
	}
}

func newMatcher(b *bucketer.Bucket) *matcher {
	m := &matcher{
		byContent: map[uint64]*equals{}, byFormer: map[uint64]*equals{},
		matches: map[bucketer.Digest]tokenMatch{},
	}
	for entry := range b.Entries() {
		r := entry.Receipt
		if _, counted := m.matches[r.Digest]; counted || r.Scope != "" { // the records of a batch share one receipt
			continue
		}
		group := m.byContent[r.Digest.Content()]
		if group == nil {
			group = new(equals)
			m.byContent[r.Digest.Content()] = group
		}
		group.messages = append(group.messages, r)
		m.matches[r.Digest] = nowhere
		if r.HasToken() && m.byFormer[r.Seq] == nil {
			m.byFormer[r.Seq] = group
		}
	}
	return m
}

// add counts a digest of a stored row.
func (m *matcher) add(stored bucketer.Receipt, row digestRow) {
	group := m.byContent[stored.Digest.Content()]
	if stored.HasToken() {
		group = cmp.Or(group, m.byContent[stored.Seq]) // the bucket may be from an archive of release 0.1.0
	} else {
		group = cmp.Or(group, m.byFormer[stored.Digest.Content()])
	}
	if group == nil {
		return
	}
	group.countTwins(stored.Digest, row)
	if row.isTwins() {
		return
	}
	match := inOverlappingSession
	switch {
	case row.sameTokens && row.isReturned():
		group.returned++
	case row.sameTokens: // tokens are comparable here, so equal content alone is no match
	case row.isReturned():
		match = skippedByOtherSession
		group.returnedEarlier++
	default:
		match = loadedByOtherSession
		group.stored++
	}
	if best, inBucket := m.matches[stored.Digest]; inBucket {
		m.matches[stored.Digest] = max(best, match)
	}
}

// match returns the bucket's copies in two sets. Those in returned must be stored, so that later buckets can count
// them. Those in counted need not be. inMemory reports whether a digest is committed even though none of the added rows
// has it.
func (m *matcher) match(inMemory func(bucketer.Receipt) bool) (returned, counted bucketer.Receipts) {
	for _, group := range m.byContent {
		// Once the originals are pruned, the number of copies skipped earlier is used in their place.
		expected := cmp.Or(group.stored, group.returnedEarlier) - group.returned
		var unknown []bucketer.Receipt
		for _, r := range group.messages {
			switch m.matches[r.Digest] {
			case inOverlappingSession:
				counted.Add(r)
			case skippedByOtherSession: // storing it again would fill the table while acknowledgements keep failing
				counted.Add(r)
				expected--
			case loadedByOtherSession:
				returned.Add(r)
				expected--
			case nowhere:
				if !inMemory(r) {
					unknown = append(unknown, r)
				}
			}
		}
		twins := max(len(group.twins)-group.loadedSince, 0)
		unknown = unknown[min(twins, len(unknown)):]
		for _, r := range unknown[:max(min(expected, len(unknown)), 0)] {
			returned.Add(r)
		}
		group.missing = expected - len(unknown)
	}
	return returned, counted
}

// expectsNoCopy reports whether every stored message with this content has come back, so that any other is new.
// Call it after match.
func (m *matcher) expectsNoCopy(digest bucketer.Digest) bool {
	group := m.byContent[digest.Content()]
	return group != nil && group.missing <= 0
}
