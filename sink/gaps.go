package sink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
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

// passMark moves a sequence's progress to the load's mark, and records the gaps that this shows.
func (w *loadWriter) passMark(ctx context.Context, tx *transaction, p *bucketer.Progress) error {
	mark := *w.load.Mark
	if w.load.Gaps = nil; p.Outdates(mark, w.load.since) {
		return nil
	}
	if p.Reborn(mark) {
		if err := w.endNumbering(ctx, tx, *p); err != nil {
			return err
		}
	}
	lost, doubtful := p.Pass(mark, w.load.commit)
	if err := w.recordLost(ctx, tx, *p, lost); err != nil {
		return err
	}
	return w.recordDoubtful(ctx, tx, *p, doubtful)
}

// endNumbering is for a queue that was made again. What it was known to hold unread is lost with it.
func (w *loadWriter) endNumbering(ctx context.Context, tx *transaction, p bucketer.Progress) error {
	mark := w.load.Mark
	if err := w.recordLost(ctx, tx, p, p.Unread()); err != nil {
		return err
	}
	// Under a clock that is behind, ranges of stamps would vouch for the new messages.
	lists, err := w.feed.ReceiptLog().on(tx.sqlRunner).ranges(ctx, mark.Scope, 0)
	if err != nil || len(lists) == 0 {
		return err
	}
	for i, list := range lists {
		lists[i] = list.Before(mark.Born)
	}
	return tx.storeRanges(ctx, w.feed.Name, mark.Scope, lists)
}

func (w *loadWriter) missing(ctx context.Context, tx *transaction, p bucketer.Progress, span bucketer.Span) (bucketer.Spans, error) {
	return w.feed.ReceiptLog().on(tx.sqlRunner).Missing(ctx, w.load.Mark.Scope, p, span)
}

func (w *loadWriter) recordLost(ctx context.Context, tx *transaction, p bucketer.Progress, span bucketer.Span) error {
	holes, err := w.missing(ctx, tx, p, span)
	if err != nil {
		return err
	}
	gaps := Gap{Scope: w.load.Mark.Scope, FoundAt: w.feed.store.Now(), born: p.Born}.over(holes)
	w.load.Gaps = append(w.load.Gaps, gaps...)
	return tx.addGaps(ctx, w.feed.Name, gaps)
}

// recordDoubtful keeps one possible gap for each numbering, from the first number in doubt to the last.
func (w *loadWriter) recordDoubtful(ctx context.Context, tx *transaction, p bucketer.Progress, span bucketer.Span) error {
	holes, err := w.missing(ctx, tx, p, span)
	if err != nil || len(holes) == 0 {
		return err
	}
	gap := Gap{
		Scope: w.load.Mark.Scope, First: int64(holes[0].First), Last: int64(holes[len(holes)-1].Last),
		FoundAt: w.feed.store.Now(), Possible: true, born: p.Born,
	}
	earlier, err := readGaps(ctx, tx.sqlRunner, "feed = ? AND scope = ? AND born = ? AND (possible = 1 OR first_seq = ?)", w.feed.Name, gap.Scope, gap.born, gap.First)
	if err != nil {
		return err
	}
	if len(earlier) == 0 {
		w.load.Gaps = append(w.load.Gaps, gap)
	}
	for _, other := range earlier {
		if !other.Possible { // the loss is on record already
			return nil
		}
	}
	for _, other := range earlier {
		gap.First, gap.Last = min(gap.First, other.First), max(gap.Last, other.Last)
		if err := tx.removeGap(ctx, w.feed.Name, other); err != nil {
			return err
		}
	}
	return tx.addGaps(ctx, w.feed.Name, []Gap{gap})
}
