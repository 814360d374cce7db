package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// rehearsalTimeout bounds each statement of a rehearsal, whose locks may hold up a running gateway.
const rehearsalTimeout = 5 * time.Second

var (
	// Statements with definingVerbs are run in a rehearsal, since later ones need what they make. All others are only compiled.
	definingVerbs = []string{"create", "alter", "drop"}
	// Those with opaqueVerbs may make tables too, but could do what no rollback takes back.
	opaqueVerbs = []string{"do", "call", "begin", "import"}

	// outermostOnly starts clauses that Db2 does not take inside another query.
	outermostOnly = regexp.MustCompile(`(?i)\b(?:with|for)\b`)

	errRehearsed = errors.New("the rehearsal is over")
)

// HasSQL reports whether a feed holds SQL of the user's own.
func HasSQL(feed *schema.Feed) bool { return len(scriptsOf(feed)) > 0 }

// CheckSQL has the database read the feeds' own SQL, against the tables as they will be once the feeds have run.
// It changes nothing. Mistakes are schema.Problems, and the notes say what could not be checked.
func (s *Store) CheckSQL(ctx context.Context, feeds []*schema.Feed) (notes []string, err error) {
	r := &rehearsal{feeds: feeds, dropped: map[*schema.Script]bool{}}
	if r.tables, err = s.planTables(ctx, feeds); err != nil {
		return nil, err
	}
	if r.setups, err = s.pendingSetups(ctx, feeds); err != nil {
		return nil, err
	}
	scratch, err := s.dialect.Scratch(ctx, s.pool)
	if err != nil {
		return nil, classify(s.dialect, err)
	}
	if scratch != nil {
		defer scratch.Close()
		s = &Store{dialect: s.dialect, write: scratch, lanes: s.lanes}
	}
	// A failed statement ends a transaction, so each mistake takes a new one, without the script that has it.
	for again := true; again; {
		dropped := len(r.dropped)
		err = s.transact(ctx, hasty, func(tx *transaction) error { return r.play(ctx, tx) })
		again = len(r.dropped) > dropped
	}
	switch {
	case len(r.problems) > 0:
		slices.SortStableFunc(r.problems, func(a, b schema.Problem) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
		return r.notes, r.problems
	case errors.Is(err, errRehearsed):
		return r.notes, nil
	case isOutage(ctx, err):
		return nil, err
	default:
		return []string{"not checked, since the tables that it needs cannot be tried out: " + err.Error()}, nil
	}
}

// rehearsal is the feeds' first run, with nothing but their DDL carried out, in a transaction that never commits.
type rehearsal struct {
	feeds  []*schema.Feed
	tables []string
	setups []ownedSetup

	dropped  map[*schema.Script]bool
	unsure   bool // a statement that was not run may have made a table
	problems schema.Problems
	notes    []string
}

// play always fails, so that nothing stays.
func (r *rehearsal) play(ctx context.Context, tx *transaction) error {
	if err := r.makeTables(ctx, tx); err != nil {
		return err
	}
	for _, setup := range r.setups {
		if err := r.try(ctx, tx, setup.ownedScript, setup.pending, ""); err != nil {
			return err
		}
	}
	for _, feed := range r.feeds {
		rows := fmt.Sprintf("(SELECT * FROM %s WHERE %s = 0)", tx.dialect.Table(emptyStaging(tx.dialect, feed)), tx.dialect.Quote(dialect.BucketColumn))
		for _, owned := range scriptsOf(feed) {
			if err := r.try(ctx, tx, owned, slices.Concat(owned.SQL, owned.Undo), rows); err != nil {
				return err
			}
		}
	}
	return errRehearsed
}

func emptyStaging(d dialect.Dialect, feed *schema.Feed) string {
	return d.StagingTables(stagingName(feed.Name), []int64{0})[0]
}

func (r *rehearsal) makeTables(ctx context.Context, tx *transaction) error {
	statements := slices.Clone(r.tables)
	for _, feed := range r.feeds {
		// Where each bucket is a table of its own, there is none to stand for them all.
		if staging := tablesOf(tx.dialect, feed)[0]; emptyStaging(tx.dialect, feed) != staging.Name {
			create, err := tx.dialect.CreateTable(dialect.Table{Name: emptyStaging(tx.dialect, feed), Columns: staging.Columns})
			if err != nil {
				return err
			}
			statements = append(statements, create...)
		}
	}
	for _, statement := range statements {
		if err := limitScript(ctx, rehearsalTimeout, func(ctx context.Context) error { return execVerbatim(ctx, tx.sqlRunner, statement) }); err != nil {
			return err
		}
	}
	return nil
}

// try takes statements up to the first that fails, and then drops their script.
func (r *rehearsal) try(ctx context.Context, tx *transaction, owned ownedScript, statements []schema.Statement, rows string) error {
	if r.dropped[owned.Script] {
		return nil
	}
	if err := beforeScript(ctx, tx.sqlRunner); err != nil {
		return err
	}
	for _, statement := range statements {
		err := limitScript(ctx, rehearsalTimeout, func(ctx context.Context) error {
			return rehearse(ctx, tx, statement.ForBucket(rows, 0), owned.isMetric && slices.Contains(owned.SQL, statement))
		})
		if err == nil {
			r.unsure = r.unsure || slices.Contains(opaqueVerbs, statement.Verb())
			continue
		}
		if isOutage(ctx, err) {
			return err
		}
		r.dropped[owned.Script] = true
		cause := fmt.Sprintf("%s: %s: %s", owned.owner, excerpt(statement), oneLine(err.Error()))
		problem := schema.Problem{File: owned.feed.File, Line: statement.Line, Text: cause, Remedy: "mend the statement"}
		r.unsure = r.unsure || errors.Is(err, errTimedOut) || hasFault(err, dialect.Busy)
		switch lacking, denied := errors.AsType[*dialect.RightError](err); {
		case denied:
			problem.Remedy = "have an administrator run `" + lacking.Grant + "`"
			r.problems = append(r.problems, problem)
		case r.unsure:
			r.notes = append(r.notes, fmt.Sprintf("%s:%d: could not be checked: %s", problem.File, problem.Line, cause))
		default:
			r.problems = append(r.problems, problem)
		}
		return err
	}
	return nil
}

func rehearse(ctx context.Context, tx *transaction, statement schema.Statement, isMetric bool) error {
	if slices.Contains(definingVerbs, statement.Verb()) {
		return execVerbatim(ctx, tx.sqlRunner, statement.Text)
	}
	err := classifyScript(tx.dialect, tx.dialect.Compile(ctx, tx.raw.Tx, statement.Text))
	if err == nil && isMetric && !outermostOnly.MatchString(statement.Text) {
		_, err = queryFigures(ctx, tx.sqlRunner, "SELECT * FROM (\n"+statement.Text+"\n) q WHERE 1 = 0")
	}
	return err
}
