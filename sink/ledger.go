package sink

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bucketgate/bucketgate/bucketer"
)

// digestScope starts the scope of a ctrl_receipt row that holds one commit's digests.
// Any other row holds all that is known of one sequence, and each commit replaces it. No stream's name has a slash.
const digestScope = "digests/"

var errFenced = errors.New("receipts were pruned that this gateway had not read, so it gives its messages back")

// Ledger is a loader's view of a feed's committed receipts, and its way to add to them. It is safe for concurrent use.
// After any error it may be behind a commit of its own, and the loader opens another.
type Ledger struct {
	feed      *Feed
	id        string // tells its rows of ctrl_file from those of other ledgers
	setBacks  int64  // the store's, when it was opened
	filesSeen int64  // the last commit known when ctrl_file was read

	mu        sync.RWMutex
	committed bucketer.Receipts // those without a stamp
	progress  map[string]bucketer.Progress
	pages     []lookedUp       // the latest that Contains has read, until a commit adds to any
	seen      int64            // every commit up to this one has been read
	scopes    map[string]int64 // the commit that each sequence was read at
	digests   map[int64][]bucketer.Digest
}

// OpenLedger reads the feed's receipts.
func (f *Feed) OpenLedger(ctx context.Context) (*Ledger, error) {
	l := &Ledger{feed: f, id: rand.Text(), progress: map[string]bucketer.Progress{}, scopes: map[string]int64{}, digests: map[int64][]bucketer.Digest{}}
	l.setBacks = f.store.setBacks.Load()
	err := f.store.read.one(ctx, "SELECT commit_no FROM ctrl_feed WHERE feed = ?", args{f.Name}, &l.seen)
	if err == nil {
		// The queue has removed for good the messages of confirmed digests, so they cannot reach a new loader.
		err = l.readReceipts(ctx, f.store.read, "confirmed_at IS NULL")
	}
	if err == nil {
		err = l.readProgress(ctx, f.store.read, -1)
	}
	if err != nil {
		return nil, fmt.Errorf("read the ledger: %w", err)
	}
	return l, nil
}

// lookedUp is the stamped receipts of a span, as the database had them.
type lookedUp struct {
	scope    string
	span     bucketer.Span
	receipts *bucketer.Receipts
}

// maxLookedUp is enough for redeliveries from a few places to alternate with new messages.
const maxLookedUp = 4

// Contains reports whether a message is known to be committed. It may miss one, as when it cannot ask the database:
// Commit looks again. One goroutine calls it.
func (l *Ledger) Contains(ctx context.Context, r bucketer.Receipt) bool {
	if r.Stamp == 0 {
		return l.remembers(r)
	}
	l.mu.RLock()
	mayHave, pages := l.progress[r.Scope].MayHave(r), l.pages
	l.mu.RUnlock()
	if !mayHave {
		return false
	}
	for _, page := range pages {
		if page.scope == r.Scope && page.span.Contains(r.Seq) {
			return page.receipts.Contains(r)
		}
	}
	page := lookedUp{r.Scope, bucketer.Span{First: r.Seq, Last: bucketer.PageOf(r.Seq).Last}, new(bucketer.Receipts)}
	if err := l.feed.ReceiptLog().addTo(ctx, page.receipts, page.scope, page.span); err != nil {
		page.receipts = new(bucketer.Receipts)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pages = append([]lookedUp{page}, l.pages[:min(len(l.pages), maxLookedUp-1)]...)
	return page.receipts.Contains(r)
}

// remembers reports whether a receipt without a stamp is committed.
func (l *Ledger) remembers(r bucketer.Receipt) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.committed.Contains(r)
}

func (l *Ledger) unstamped(scope string) bucketer.Spans {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.committed.Unstamped(scope)
}

func (l *Ledger) progressOf(scope string) bucketer.Progress {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.progress[scope]
}

// Passed reports whether a mark is no news to the ledger.
func (l *Ledger) Passed(m bucketer.Mark) bool { return !l.progressOf(m.Scope).IsNews(m) }

// Refresh reads what other gateways have committed, and the operator's controls.
// A loader calls it at least every few seconds, or it may be fenced.
func (l *Ledger) Refresh(ctx context.Context) (controls Controls, _ error) {
	if _, err := l.catchUp(ctx, l.feed.store.read, &controls); err != nil {
		return controls, fmt.Errorf("read the ledger: %w", err)
	}
	return controls, nil
}

// catchUp reads the commits since the last look, and returns the number of the latest.
// It reads controls with them, unless that is nil.
func (l *Ledger) catchUp(ctx context.Context, r sqlRunner, controls *Controls) (latest int64, err error) {
	seen := l.lastSeen()
	var version, pruned int64
	columns, dests := "commit_no, feed_version", []any{&latest, &version}
	if controls != nil {
		columns, dests = columns+", "+controlColumns, append(dests, controls.fields()...)
	}
	err = r.one(ctx, "SELECT "+columns+" FROM ctrl_feed f WHERE feed = ?", args{l.feed.Name}, dests...)
	switch {
	case err != nil:
		return 0, err
	case version != l.feed.Version:
		return 0, ErrFeedChanged
	case latest < seen:
		return 0, fmt.Errorf("the ledger has gone back from commit %d to %d; the database was restored, or a standby took over", seen, latest)
	case latest == seen:
		return latest, nil
	}
	if err := l.readReceipts(ctx, r, "commit_no > ?", seen); err != nil {
		return 0, err
	}
	if err := l.readProgress(ctx, r, seen); err != nil {
		return 0, err
	}
	// Asked afterwards, so that a pruning during the read counts too.
	if err := r.one(ctx, "SELECT pruned_commit_no FROM ctrl_feed WHERE feed = ?", args{l.feed.Name}, &pruned); err != nil {
		return 0, err
	}
	if pruned > seen {
		return 0, errFenced
	}
	l.advance(latest)
	return latest, nil
}

func (l *Ledger) lastSeen() int64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.seen
}

func (l *Ledger) advance(commit int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seen = max(l.seen, commit)
}

// receiptRow is a row of ctrl_receipt, or with progress one of ctrl_sequence.
type receiptRow struct {
	scope    string
	commit   int64
	data     []byte
	progress *bucketer.Progress
}

func (l *Ledger) readProgress(ctx context.Context, r sqlRunner, afterCommit int64) error {
	rows, err := readSequences(ctx, r, "feed = ? AND commit_no > ?", l.feed.Name, afterCommit)
	for _, row := range rows {
		err = errors.Join(err, l.learn(row))
	}
	return err
}

func (l *Ledger) readReceipts(ctx context.Context, r sqlRunner, where string, values ...any) error {
	var row receiptRow
	return r.each(ctx, "SELECT scope, commit_no, "+r.dialect.Long("receipts")+" FROM ctrl_receipt WHERE feed = ? AND "+where,
		append(args{l.feed.Name}, values...), []any{&row.scope, &row.commit, &row.data}, func() error { return l.learn(row) })
}

func (l *Ledger) learn(row receiptRow) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if strings.HasPrefix(row.scope, digestScope) {
		return l.learnDigests(row)
	}
	if row.commit <= l.scopes[row.scope] {
		return nil
	}
	if row.progress != nil {
		l.progress[row.scope], l.pages = *row.progress, nil
	} else {
		numbers, err := bucketer.DecodeUnstamped(row.data)
		if err != nil {
			return err
		}
		l.committed.SetUnstamped(row.scope, numbers)
	}
	l.scopes[row.scope] = row.commit
	return nil
}

// learnDigests is learn for one commit's digests. The caller holds mu.
func (l *Ledger) learnDigests(row receiptRow) error {
	digests, err := bucketer.DecodeDigests(row.data)
	for _, digest := range digests {
		l.committed.Add(bucketer.Receipt{Digest: digest})
	}
	l.digests[row.commit] = digests
	return err
}

// Confirm records that the queue has acknowledged a load. If its receipts are digests, they can now be pruned.
func (l *Ledger) Confirm(ctx context.Context, load *Load) error {
	if load.commit > 0 && load.Bucket.Receipts().HasDigests() {
		if err := l.confirmDigests(ctx, load.commit); err != nil {
			return err
		}
	}
	return l.forgetConfirmed(ctx, load.since)
}

func (l *Ledger) confirmDigests(ctx context.Context, commit int64) error {
	s := l.feed.store
	_, err := s.update(ctx, "UPDATE ctrl_receipt SET confirmed_at = ? WHERE feed = ? AND scope = ?", s.Now(), l.feed.Name, digestScope+strconv.FormatInt(commit, 10))
	if err != nil {
		return fmt.Errorf("confirm receipts: %w", err)
	}
	return nil
}

// forgetConfirmed frees the digests of confirmed commits up to the one given. The gateway that made such a commit
// held its messages until the queue removed them, so only a bucket begun before that commit can have a copy.
func (l *Ledger) forgetConfirmed(ctx context.Context, upTo int64) error {
	if !l.HasDigests() {
		return nil
	}
	unconfirmed, err := column[int64](ctx, l.feed.store.read, "SELECT commit_no FROM ctrl_receipt WHERE feed = ? AND confirmed_at IS NULL", l.feed.Name)
	if err != nil {
		return fmt.Errorf("read the ledger: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for commit := range l.digests {
		if commit <= upTo && !slices.Contains(unconfirmed, commit) {
			l.forget(commit)
		}
	}
	return nil
}

// forget frees one commit's digests. The caller holds mu.
func (l *Ledger) forget(commit int64) {
	l.committed.Forget(l.digests[commit])
	delete(l.digests, commit)
}

// HasDigests reports whether there are digests in memory, which only Confirm frees.
func (l *Ledger) HasDigests() bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return len(l.digests) > 0
}
