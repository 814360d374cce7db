package receipt

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

var gapTable = dialect.Table{Name: "ctrl_gap", PrimaryKey: []string{"feed", "scope", "born", "first_seq"}, Columns: slices.Concat(
	layout.Required(layout.Name, "feed"), layout.Required(layout.Scope, "scope"), layout.Required(layout.Number, "born, first_seq, last_seq"), layout.Required(layout.Timestamp, "found_at"),
	layout.Optional(layout.Number, "possible"),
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

func ReadGaps(ctx context.Context, r sqldb.Runner, where string, values ...any) ([]Gap, error) {
	return sqldb.Collect(ctx, r, "SELECT scope, born, first_seq, last_seq, found_at, COALESCE(possible, 0) FROM ctrl_gap WHERE "+where+" ORDER BY scope, born, first_seq",
		values, func(g *Gap) []any { return []any{&g.Scope, &g.born, &g.First, &g.Last, &g.FoundAt, &g.Possible} })
}

func AddGaps(ctx context.Context, tx *sqldb.Tx, feed string, gaps []Gap) error {
	return tx.Insert(ctx, gapTable.Name, layout.Names(gapTable.Columns), func(yield func([]any) bool) {
		for _, gap := range gaps {
			if !yield(sqldb.Args{feed, gap.Scope, gap.born, gap.First, gap.Last, gap.FoundAt, layout.Flag(gap.Possible)}) {
				return
			}
		}
	})
}

func RemoveGap(ctx context.Context, tx *sqldb.Tx, feed string, g Gap) error {
	return tx.Exec(ctx, "DELETE FROM ctrl_gap WHERE feed = ? AND scope = ? AND born = ? AND first_seq = ? AND last_seq = ?", feed, g.Scope, g.born, g.First, g.Last)
}

// over returns a gap like this one for each span.
func (g Gap) over(spans bucketer.Spans) (gaps []Gap) {
	for _, span := range spans {
		g.First, g.Last = int64(span.First), int64(span.Last)
		gaps = append(gaps, g)
	}
	return gaps
}

// FillGaps takes numbers out of the gaps of one numbering: some gateway still held those messages, or an archive did.
// A possible gap goes only if it is filled whole, since other subjects' numbers would cut it to pieces.
func FillGaps(ctx context.Context, tx *sqldb.Tx, feed, scope string, numbers bucketer.Spans, ofNumbering string, born int64) error {
	if len(numbers) == 0 {
		return nil
	}
	gaps, err := ReadGaps(ctx, tx.Runner, "feed = ? AND scope = ? AND last_seq >= ? AND first_seq <= ? AND "+ofNumbering,
		feed, scope, int64(numbers[0].First), int64(numbers[len(numbers)-1].Last), born)
	if err != nil {
		return err
	}
	for _, gap := range gaps {
		rest := numbers.Missing(gap.span())
		if slices.Equal(rest, bucketer.Spans{gap.span()}) || gap.Possible && len(rest) > 0 {
			continue
		}
		if err := RemoveGap(ctx, tx, feed, gap); err != nil {
			return err
		}
		if err := AddGaps(ctx, tx, feed, gap.over(rest)); err != nil {
			return err
		}
	}
	return nil
}

// UnrecordedGaps returns the gaps that a mark would show, if a gateway passed it. It changes nothing.
func (l Log) UnrecordedGaps(ctx context.Context, mark bucketer.Mark) ([]Gap, error) {
	p, err := l.Progress(ctx, mark.Scope)
	if err != nil {
		return nil, err
	}
	return l.Pass(ctx, &p, mark, math.MaxInt64)
}

// Pass moves a sequence's progress to a mark, and returns the gaps that this shows.
func (l Log) Pass(ctx context.Context, p *bucketer.Progress, mark bucketer.Mark, commit int64) (gaps []Gap, _ error) {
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

// WidenPossibleGap keeps one possible gap for each numbering, from the first number in doubt to the last.
// It reports false if there is none yet.
func WidenPossibleGap(ctx context.Context, tx *sqldb.Tx, feed string, gap Gap) (bool, error) {
	earlier, err := ReadGaps(ctx, tx.Runner, "feed = ? AND scope = ? AND born = ? AND (possible = 1 OR first_seq = ?)", feed, gap.Scope, gap.born, gap.First)
	if err != nil || len(earlier) == 0 {
		return false, err
	}
	if slices.ContainsFunc(earlier, func(other Gap) bool { return !other.Possible }) { // the loss is on record already
		return true, nil
	}
	gap.First, gap.Last = min(gap.First, earlier[0].First), max(gap.Last, earlier[0].Last)
	if err := RemoveGap(ctx, tx, feed, earlier[0]); err != nil {
		return false, err
	}
	return true, AddGaps(ctx, tx, feed, []Gap{gap})
}
