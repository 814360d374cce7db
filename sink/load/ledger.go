package load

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
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/action"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load/dedupe"
	"github.com/bucketgate/bucketgate/sink/load/receipt"
)

var ErrFenced = errors.New("receipts were pruned that this gateway had not read, so it gives its messages back")

// Ledger is a loader's view of a feed's committed receipts, and its way to add to them. It is safe for concurrent use.
// After any error it may be behind a commit of its own, and the loader opens another.
type Ledger struct {
	Feed      *control.Feed
	KeyStore  *dedupe.Keys
	id        string // tells its rows of ctrl_file from those of other ledgers
	setBacks  int64  // the store's, when it was opened
	FilesSeen int64  // the last commit known when ctrl_file was read

	Mu        sync.RWMutex
	committed bucketer.Receipts // those without a stamp
	progress  map[string]bucketer.Progress
	pages     []lookedUp       // the latest that Contains has read, until a commit adds to any
	seen      int64            // every commit up to this one has been read
	scopes    map[string]int64 // the commit that each sequence was read at
	digests   map[int64][]bucketer.Digest
}

// OpenLedger reads the feed's receipts.
func OpenLedger(ctx context.Context, f *control.Feed) (*Ledger, error) {
	l := &Ledger{Feed: f, KeyStore: dedupe.NewKeys(f), id: rand.Text(), progress: map[string]bucketer.Progress{}, scopes: map[string]int64{}, digests: map[int64][]bucketer.Digest{}}
	l.setBacks = f.Store.SetBacks.Load()
	err := f.Store.Read.One(ctx, "SELECT commit_no FROM ctrl_feed WHERE feed = ?", sqldb.Args{f.Name}, &l.seen)
	if err == nil {
		// The queue has removed for good the messages of confirmed digests, so they cannot reach a new loader.
		err = l.readReceipts(ctx, f.Store.Read, "confirmed_at IS NULL")
	}
	if err == nil {
		err = l.readProgress(ctx, f.Store.Read, -1)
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
	l.Mu.RLock()
	mayHave, pages := l.progress[r.Scope].MayHave(r), l.pages
	l.Mu.RUnlock()
	if !mayHave {
		return false
	}
	for _, page := range pages {
		if page.scope == r.Scope && page.span.Contains(r.Seq) {
			return page.receipts.Contains(r)
		}
	}
	page := lookedUp{r.Scope, bucketer.Span{First: r.Seq, Last: bucketer.PageOf(r.Seq).Last}, new(bucketer.Receipts)}
	if err := receipt.LogOf(l.Feed).AddTo(ctx, page.receipts, page.scope, page.span); err != nil {
		page.receipts = new(bucketer.Receipts)
	}
	l.Mu.Lock()
	defer l.Mu.Unlock()
	l.pages = append([]lookedUp{page}, l.pages[:min(len(l.pages), maxLookedUp-1)]...)
	return page.receipts.Contains(r)
}

// remembers reports whether a receipt without a stamp is committed.
func (l *Ledger) remembers(r bucketer.Receipt) bool {
	l.Mu.RLock()
	defer l.Mu.RUnlock()
	return l.committed.Contains(r)
}

func (l *Ledger) unstamped(scope string) bucketer.Spans {
	l.Mu.RLock()
	defer l.Mu.RUnlock()
	return l.committed.Unstamped(scope)
}

func (l *Ledger) progressOf(scope string) bucketer.Progress {
	l.Mu.RLock()
	defer l.Mu.RUnlock()
	return l.progress[scope]
}

// Passed reports whether a mark is no news to the ledger.
func (l *Ledger) Passed(m bucketer.Mark) bool { return !l.progressOf(m.Scope).IsNews(m) }

// Refresh reads what other gateways have committed, and the operator's controls.
// A loader calls it at least every few seconds, or it may be fenced.
func (l *Ledger) Refresh(ctx context.Context) (controls action.Controls, _ error) {
	if _, err := l.CatchUp(ctx, l.Feed.Store.Read, &controls); err != nil {
		return controls, fmt.Errorf("read the ledger: %w", err)
	}
	return controls, nil
}

// CatchUp reads the commits since the last look, and returns the number of the latest.
// It reads controls with them, unless that is nil.
func (l *Ledger) CatchUp(ctx context.Context, r sqldb.Runner, controls *action.Controls) (latest int64, err error) {
	seen := l.lastSeen()
	var version, pruned int64
	columns, dests := "commit_no, feed_version", []any{&latest, &version}
	if controls != nil {
		columns, dests = columns+", "+action.ControlColumns, append(dests, controls.Fields()...)
	}
	err = r.One(ctx, "SELECT "+columns+" FROM ctrl_feed f WHERE feed = ?", sqldb.Args{l.Feed.Name}, dests...)
	switch {
	case err != nil:
		return 0, err
	case version != l.Feed.Version:
		return 0, sqldb.ErrFeedChanged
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
	if err := r.One(ctx, "SELECT pruned_commit_no FROM ctrl_feed WHERE feed = ?", sqldb.Args{l.Feed.Name}, &pruned); err != nil {
		return 0, err
	}
	if pruned > seen {
		return 0, ErrFenced
	}
	l.Advance(latest)
	return latest, nil
}

func (l *Ledger) lastSeen() int64 {
	l.Mu.RLock()
	defer l.Mu.RUnlock()
	return l.seen
}

func (l *Ledger) Advance(commit int64) {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	l.seen = max(l.seen, commit)
}

func (l *Ledger) readProgress(ctx context.Context, r sqldb.Runner, afterCommit int64) error {
	rows, err := receipt.ReadSequences(ctx, r, "feed = ? AND commit_no > ?", l.Feed.Name, afterCommit)
	for _, row := range rows {
		err = errors.Join(err, l.Learn(row))
	}
	return err
}

func (l *Ledger) readReceipts(ctx context.Context, r sqldb.Runner, where string, values ...any) error {
	var row receipt.Row
	return r.Each(ctx, "SELECT scope, commit_no, "+r.Dialect.Long("receipts")+" FROM ctrl_receipt WHERE feed = ? AND "+where,
		append(sqldb.Args{l.Feed.Name}, values...), []any{&row.Scope, &row.Commit, &row.Data}, func() error { return l.Learn(row) })
}

func (l *Ledger) Learn(row receipt.Row) error {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	if strings.HasPrefix(row.Scope, receipt.DigestScope) {
		return l.learnDigests(row)
	}
	if row.Commit <= l.scopes[row.Scope] {
		return nil
	}
	if row.Progress != nil {
		l.progress[row.Scope], l.pages = *row.Progress, nil
	} else {
		numbers, err := bucketer.DecodeUnstamped(row.Data)
		if err != nil {
			return err
		}
		l.committed.SetUnstamped(row.Scope, numbers)
	}
	l.scopes[row.Scope] = row.Commit
	return nil
}

// learnDigests is learn for one commit's digests. The caller holds mu.
func (l *Ledger) learnDigests(row receipt.Row) error {
	digests, err := bucketer.DecodeDigests(row.Data)
	for _, digest := range digests {
		l.committed.Add(bucketer.Receipt{Digest: digest})
	}
	l.digests[row.Commit] = digests
	return err
}

// Confirm records that the queue has acknowledged a load. If its receipts are digests, they can now be pruned.
func (l *Ledger) Confirm(ctx context.Context, load *Pending) error {
	if load.CommitNo > 0 && load.Bucket.Receipts().HasDigests() {
		if err := l.ConfirmDigests(ctx, load.CommitNo); err != nil {
			return err
		}
	}
	return l.forgetConfirmed(ctx, load.since)
}

func (l *Ledger) ConfirmDigests(ctx context.Context, commit int64) error {
	s := l.Feed.Store
	_, err := s.Update(ctx, "UPDATE ctrl_receipt SET confirmed_at = ? WHERE feed = ? AND scope = ?", s.Now(), l.Feed.Name, receipt.DigestScope+strconv.FormatInt(commit, 10))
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
	unconfirmed, err := sqldb.Column[int64](ctx, l.Feed.Store.Read, "SELECT commit_no FROM ctrl_receipt WHERE feed = ? AND confirmed_at IS NULL", l.Feed.Name)
	if err != nil {
		return fmt.Errorf("read the ledger: %w", err)
	}
	l.Mu.Lock()
	defer l.Mu.Unlock()
	for commit := range l.digests {
		if commit <= upTo && !slices.Contains(unconfirmed, commit) {
			l.Forget(commit)
		}
	}
	return nil
}

// Forget frees one commit's digests. The caller holds mu.
func (l *Ledger) Forget(commit int64) {
	l.committed.Forget(l.digests[commit])
	delete(l.digests, commit)
}

// HasDigests reports whether there are digests in memory, which only Confirm frees.
func (l *Ledger) HasDigests() bool {
	l.Mu.RLock()
	defer l.Mu.RUnlock()
	return len(l.digests) > 0
}
