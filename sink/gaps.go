package sink

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var gapTable = dialect.Table{Name: "ctrl_gap", PrimaryKey: []string{"feed", "scope", "born", "first_seq"}, Columns: slices.Concat(
	required(nameType, "feed"), required(scopeType, "scope"), required(numberType, "born, first_seq, last_seq"), required(timestampType, "found_at"),
	optional(numberType, "possible"),
)}

// Gap is messages that a queue dropped before any gateway had read them.
type Gap struct {
	Scope   string    `json:"scope"`
	First   int64     `json:"first"`
	Last    int64     `json:"last"`
	FoundAt time.Time `json:"found_at"`
	// Possible says that the stream also carries other subjects, so that nobody can tell whether these messages were the feed's.
	Possible bool `json:"possible"`

	born int64
}

func (g Gap) span() bucketer.Span { return bucketer.Span{First: uint64(g.First), Last: uint64(g.Last)} }

func (g Gap) String() string {
	if g.Possible {
		return fmt.Sprintf("possible gap: %s dropped messages among %d-%d, and some may have been this feed's", g.Scope, g.First, g.Last)
	}
	return fmt.Sprintf("gap: messages %d-%d of %s left the queue before they were read", g.First, g.Last, g.Scope)
}

// GapsShown is how many gaps a report names. What one gateway among several has missed can be thousands of them.
const GapsShown = 10

// DescribeGaps gives a line for each of the first gaps, and one for the rest.
func (s FeedStatus) DescribeGaps() (lines []string) {
	var messages int64
	for i, gap := range s.Gaps {
		if messages += gap.Last - gap.First + 1; i < GapsShown {
			lines = append(lines, gap.String())
		}
	}
	if more := len(s.Gaps) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more gaps, %d messages in all; `bucketgate status --json` lists them", more, messages))
	}
	return lines
}

func readGaps(ctx context.Context, r sqlRunner, where string, values ...any) ([]Gap, error) {
	return collect(ctx, r, "SELECT scope, born, first_seq, last_seq, found_at, COALESCE(possible, 0) FROM ctrl_gap WHERE "+where+" ORDER BY scope, born, first_seq",
		values, func(g *Gap) []any { return []any{&g.Scope, &g.born, &g.First, &g.Last, &g.FoundAt, &g.Possible} })
}

func (tx *transaction) addGaps(ctx context.Context, feed string, gaps []Gap) error {
	return tx.insert(ctx, gapTable.Name, namesOf(gapTable.Columns), func(yield func([]any) bool) {
		for _, gap := range gaps {
			if !yield(args{feed, gap.Scope, gap.born, gap.First, gap.Last, gap.FoundAt, flag(gap.Possible)}) {
				return
			}
		}
	})
}

func (tx *transaction) removeGap(ctx context.Context, feed string, g Gap) error {
	return tx.exec(ctx, "DELETE FROM ctrl_gap WHERE feed = ? AND scope = ? AND born = ? AND first_seq = ? AND last_seq = ?", feed, g.Scope, g.born, g.First, g.Last)
}

// over returns a gap like this one for each span.
func (g Gap) over(spans bucketer.Spans) (gaps []Gap) {
	for _, span := range spans {
		g.First, g.Last = int64(span.First), int64(span.Last)
		gaps = append(gaps, g)
	}
	return gaps
}

// fillGaps takes numbers out of the gaps of one numbering: some gateway still held those messages, or an archive did.
// A possible gap goes only if it is filled whole, since other subjects' numbers would cut it to pieces.
func (tx *transaction) fillGaps(ctx context.Context, feed, scope string, numbers bucketer.Spans, ofNumbering string, born int64) error {
	if len(numbers) == 0 {
		return nil
	}
	gaps, err := readGaps(ctx, tx.sqlRunner, "feed = ? AND scope = ? AND last_seq >= ? AND first_seq <= ? AND "+ofNumbering,
		feed, scope, int64(numbers[0].First), int64(numbers[len(numbers)-1].Last), born)
	if err != nil {
		return err
	}
	for _, gap := range gaps {
		rest := numbers.Missing(gap.span())
		if slices.Equal(rest, bucketer.Spans{gap.span()}) || gap.Possible && len(rest) > 0 {
			continue
		}
		if err := tx.removeGap(ctx, feed, gap); err != nil {
			return err
		}
		if err := tx.addGaps(ctx, feed, gap.over(rest)); err != nil {
			return err
		}
	}
	return nil
}

// UnrecordedGaps returns the gaps that a mark would show, if a gateway passed it. It changes nothing.
func (l ReceiptLog) UnrecordedGaps(ctx context.Context, mark bucketer.Mark) ([]Gap, error) {
	p, err := l.Progress(ctx, mark.Scope)
	if err != nil {
		return nil, err
	}
	return l.pass(ctx, &p, mark, math.MaxInt64)
}

// pass moves a sequence's progress to a mark, and returns the gaps that this shows.
func (l ReceiptLog) pass(ctx context.Context, p *bucketer.Progress, mark bucketer.Mark, commit int64) (gaps []Gap, _ error) {
	find := func(span bucketer.Span, possible bool) error {
		holes, err := l.Missing(ctx, mark.Scope, *p, span)
		if possible && len(holes) > 0 {
			holes = bucketer.Spans{{First: holes[0].First, Last: holes[len(holes)-1].Last}}
		}
		gaps = append(gaps, Gap{Scope: mark.Scope, FoundAt: l.store.Now(), Possible: possible, born: p.Born}.over(holes)...)
		return err
	}
	if p.Reborn(mark) { // what the earlier queue was known to hold unread is lost with it
		if err := find(p.Unread(), false); err != nil {
			return nil, err
		}
	}
	lost, doubtful := p.Pass(mark, commit)
	if err := find(lost, false); err != nil {
		return nil, err
	}
	err := find(doubtful, true)
	return gaps, err
}

// passMark moves a sequence's progress to the load's mark, and records the gaps that this shows.
func (w *loadWriter) passMark(ctx context.Context, tx *transaction, p *bucketer.Progress) error {
	mark, log := *w.load.Mark, w.feed.ReceiptLog().on(tx.sqlRunner)
	if w.load.Gaps = nil; p.Outdates(mark, w.load.since) {
		return nil
	}
	reborn := p.Reborn(mark)
	gaps, err := log.pass(ctx, p, mark, w.load.commit)
	if err == nil && reborn {
		err = tx.endRanges(ctx, log, mark)
	}
	if err != nil {
		return err
	}
	w.load.Gaps = gaps
	if n := len(gaps) - 1; n >= 0 && gaps[n].Possible {
		if widened, err := tx.widenPossibleGap(ctx, w.feed.Name, gaps[n]); err != nil {
			return err
		} else if widened {
			w.load.Gaps = gaps[:n]
		}
	}
	return tx.addGaps(ctx, w.feed.Name, w.load.Gaps)
}

// widenPossibleGap keeps one possible gap for each numbering, from the first number in doubt to the last.
// It reports false if there is none yet.
func (tx *transaction) widenPossibleGap(ctx context.Context, feed string, gap Gap) (bool, error) {
	earlier, err := readGaps(ctx, tx.sqlRunner, "feed = ? AND scope = ? AND born = ? AND (possible = 1 OR first_seq = ?)", feed, gap.Scope, gap.born, gap.First)
	if err != nil || len(earlier) == 0 {
		return false, err
	}
	if slices.ContainsFunc(earlier, func(other Gap) bool { return !other.Possible }) { // the loss is on record already
		return true, nil
	}
	gap.First, gap.Last = min(gap.First, earlier[0].First), max(gap.Last, earlier[0].Last)
	if err := tx.removeGap(ctx, feed, earlier[0]); err != nil {
		return false, err
	}
	return true, tx.addGaps(ctx, feed, []Gap{gap})
}

// RecordGaps passes a mark outside a gateway, if it shows any gap. The mark is read after the ledger, as a loader reads its own.
func (f *Feed) RecordGaps(ctx context.Context, read func() (mark bucketer.Mark, found bool, err error)) error {
	ledger, err := f.OpenLedger(ctx)
	if err != nil {
		return err
	}
	load := ledger.Begin(bucketer.New(f.Feed, schema.Limits{}))
	mark, found, err := read()
	if err != nil || !found {
		return err
	}
	if gaps, err := f.ReceiptLog().UnrecordedGaps(ctx, mark); err != nil || len(gaps) == 0 {
		return err
	}
	load.Mark = &mark
	turn := make(chan struct{})
	close(turn)
	return ledger.Commit(ctx, load, turn)
}
