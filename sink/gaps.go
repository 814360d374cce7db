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

func (g Gap) String() string {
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

// unfilled leaves out the messages that some gateway turned out to hold, and has committed since.
// The numbers of an earlier life of the stream now stand for other messages, and were settled when it ended.
func (g Gap) unfilled(committed *bucketer.Receipts) (gaps []Gap) {
	if g.born != committed.Born(g.Scope) {
		return []Gap{g}
	}
	for _, span := range committed.Missing(g.Scope, bucketer.Span{First: uint64(g.First), Last: uint64(g.Last)}) {
		g.First, g.Last = int64(span.First), int64(span.Last)
		gaps = append(gaps, g)
	}
	return gaps
}

func readGaps(ctx context.Context, r sqlRunner, where string, values ...any) ([]Gap, error) {
	return collect(ctx, r, "SELECT scope, born, first_seq, last_seq, found_at FROM ctrl_gap WHERE "+where+" ORDER BY scope, born, first_seq",
		values, func(g *Gap) []any { return []any{&g.Scope, &g.born, &g.First, &g.Last, &g.FoundAt} })
}

func (s *Store) gaps(ctx context.Context, feed string) ([]Gap, error) {
	recorded, err := readGaps(ctx, s.read, "feed = ?", feed)
	if err != nil {
		return nil, err
	}
	var committed bucketer.Receipts
	gaps := []Gap{}
	for i, gap := range recorded {
		if i == 0 || gap.Scope != recorded[i-1].Scope {
			var data []byte
			err := s.read.one(ctx, "SELECT "+s.dialect.Long("receipts")+" FROM ctrl_receipt WHERE feed = ? AND scope = ?", args{feed, gap.Scope}, &data)
			if err != nil {
				return nil, err
			}
			if err := committed.DecodeScope(gap.Scope, data); err != nil {
				return nil, err
			}
		}
		gaps = append(gaps, gap.unfilled(&committed)...)
	}
	return gaps, nil
}

// passMark adds the load's mark to receipts, and records the gaps that it shows.
func (w *loadWriter) passMark(ctx context.Context, tx *transaction, receipts *bucketer.Receipts) error {
	mark := *w.load.Mark
	var gaps []Gap
	if receipts.EndsLife(mark) {
		const ofLife = "feed = ? AND scope = ? AND born = ?"
		life := args{w.feed.Name, mark.Scope, receipts.Born(mark.Scope)}
		recorded, err := readGaps(ctx, tx.sqlRunner, ofLife, life...)
		if err != nil {
			return err
		}
		for _, gap := range recorded {
			gaps = append(gaps, gap.unfilled(receipts)...)
		}
		if err := tx.exec(ctx, "DELETE FROM ctrl_gap WHERE "+ofLife, life...); err != nil {
			return err
		}
	}
	w.load.Gaps = receipts.Pass(mark)
	for _, span := range w.load.Gaps {
		gaps = append(gaps, Gap{Scope: mark.Scope, First: int64(span.First), Last: int64(span.Last), FoundAt: w.feed.store.Now(), born: receipts.Born(mark.Scope)})
	}
	return tx.insert(ctx, "ctrl_gap", []string{"feed", "scope", "born", "first_seq", "last_seq", "found_at"}, func(yield func([]any) bool) {
		for _, gap := range gaps {
			if !yield(args{w.feed.Name, gap.Scope, gap.born, gap.First, gap.Last, gap.FoundAt}) {
				return
			}
		}
	})
}
