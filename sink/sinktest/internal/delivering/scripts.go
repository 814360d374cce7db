package delivering

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/problem"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/deliver"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/migrate/preflight"
	"github.com/bucketgate/bucketgate/sink/replay"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// ScriptTests are the cases for the sql deliverer.
var ScriptTests = rig.Tests{
	"a deliverer runs once for each bucket":   sqlDeliverer,
	"a deliverer's statements are one change": failingSQLDeliverer,
	"statements arrive as written":            verbatimSQL,
	"a deliverer reads its own grain":         sqlGrain,
	"each setup statement runs once":          setupRunsOnce,
	"undo takes a bucket back":                undoneSQL,
	"a plan holds the setup":                  plannedSetup,
	"mistakes are found without a change":     checkedSQL,
}

func sqlDeliverer(s *rig.Site) {
	a, b := s.Start(rig.LargeSales), s.Start(rig.LargeSales)
	a.Send(rig.Sale("1|A", "5"), rig.Sale("2|A", "4"))
	a.Send(rig.Sale("3|A", "1"))
	a.Send(rig.Sale("4|A", "9"))
	s.Together(rig.Drainer(a, "large_sales"), rig.Drainer(b, "large_sales"))
	a.Finish()
	s.Expect("SELECT bucket_id, txn FROM {large_sales}", "1|1", "3|4")
}

func undoneSQL(s *rig.Site) {
	g := s.Start(rig.LargeSales + `  all_sales:
    kind: sql
    setup: create table all_sales (txn bigint)
    sql: insert into all_sales select txn from {{bucket}}
metrics:
  large: {after: large_sales, sql: select count(*) from large_sales}
`)
	g.Send(rig.Sale("1|A", "5"))
	g.Send(rig.Sale("2|A", "5"))
	g.Finish()
	rig.RunTasks(g)
	undone, err := replay.Retract(s.Ctx, g.Feed, 1, g.OutputOf)
	s.Must(err)
	s.Mentions(fmt.Sprint(undone[1]), "all_sales", "it has no undo")
	rig.RunTasks(g)
	s.Expect("SELECT txn FROM {large_sales}", "2")
	s.Expect("SELECT txn FROM {all_sales}", "1", "2")
	s.Expect("SELECT reading_no, metric_value FROM ctrl_metric", "1|2", "2|1")
	g.Verify()
}

func failingSQLDeliverer(s *rig.Site) {
	g := s.Start(rig.SalesColumns + `
deliver:
  tills:
    kind: sql
    setup: |
      create table seen (bucket_id bigint);
      create table tills (till varchar(8) not null primary key);
    sql:
      - insert into seen values ({{bucket_id}})
      - insert into tills select b.till from {{bucket}} b
`)
	g.Send(rig.Sale("1|A", "1"), rig.Sale("1|B", "1"))
	g.Send(rig.Sale("2|A", "1"), rig.Sale("3|B", "1"))
	s.Must(g.DeliverNext("tills").Failure)
	failed := g.DeliverNext("tills")
	if failed.Failure == nil {
		s.Fatal("a till was inserted twice")
	}
	s.Mentions(failed.Failure.Error(), "`insert into tills select")
	s.Expect("SELECT bucket_id FROM {seen}", "1")

	s.Exec("DELETE FROM {tills}")
	s.Must(deliver.RetryFailed(s.Ctx, g.Feed))
	g.Finish()
	s.Expect("SELECT bucket_id FROM {seen}", "1", "2")
}

func verbatimSQL(s *rig.Site) {
	g := s.Start(rig.SalesColumns + `
deliver:
  notes:
    kind: sql
    setup: create table notes (note varchar(60), ctrl_no bigint)
    sql: |
      insert into notes (note, ctrl_no) -- the till's own; not ctrl_feed
      select 'why? ctrl_bucket; $1 {{bucket}} {{bucket_id}}', bucket.txn from {{bucket}};
`)
	g.Send(rig.Sale("7|A", "1"))
	g.Finish()
	s.Expect("SELECT * FROM {notes}", "why? ctrl_bucket; $1 {{bucket}} 1|7")
}

func sqlGrain(s *rig.Site) {
	g := s.Start(`
name: baskets
rows: lines
event_time: ts
columns:
  ts: timestamp
  qty: {type: int, from: lines.qty}
deliver:
  baskets:
    kind: sql
    grain: message
    setup: create table counted (grain varchar(8), n bigint)
    sql: insert into counted select 'message', count(*) from {{bucket}}
  basket_lines:
    kind: sql
    priority: 2
    sql: insert into counted select 'line', count(*) from {{bucket}} as b where b.qty > 0
`)
	g.Load(rig.Message{Receipt: rig.Receipt(1), Rows: []string{"2026-03-01 10:00:00|1", "2026-03-01 10:00:00|2"}})
	g.Finish()
	s.Expect("SELECT * FROM {counted}", "message|1", "line|2")
}

func setupRunsOnce(s *rig.Site) {
	feed := func(name, setup string) string {
		return rig.SalesColumns + "deliver:\n  " + name + ":\n    kind: sql\n    sql: update tally set n = n + 1\n    setup:\n" + setup
	}
	const first = "      - create table tally (n bigint)\n      - insert into tally values (0)\n"
	for _, file := range []string{
		feed("counter", first),
		feed("renamed", "      - create   table tally (n bigint)\n      - insert into tally values (0)\n"),
		feed("renamed", first+"      - alter table tally add column since bigint\n"),
	} {
		g := s.Start(file)
		g.Send(rig.Sale("1|A", "1"))
		g.Finish()
	}
	s.Expect("SELECT n, since FROM {tally}", "3|"+rig.Null)
}

func plannedSetup(s *rig.Site) {
	feeds := []*schema.Feed{s.Parse(rig.LargeSales)}
	plan, err := migrate.Plan(s.Ctx, s.Open(), feeds)
	s.Must(err)
	s.RunAsOne(plan)
	s.Expect("SELECT COUNT(*) FROM {large_sales}", "0")
	g := s.Start(rig.LargeSales)
	plan, err = migrate.Plan(s.Ctx, g.Store, feeds)
	s.Must(err)
	s.Equal("the plan afterwards", plan, []string{})
	g.Send(rig.Sale("1|A", "5"))
	g.Finish()
	s.Expect("SELECT txn FROM {large_sales}", "1")
}

// checkSQL returns the mistakes in a feed file's SQL, each with the text of its line.
func checkSQL(s *rig.Site, file string) (mistakes []string) {
	s.Helper()
	store, err := sink.Open([]sink.Database{s.Harness.Database}, s.URL, sink.ReadOnly, rig.Parser)
	s.Must(err)
	defer store.Close()
	notes, err := preflight.CheckSQL(s.Ctx, store, []*schema.Feed{s.Parse(file)})
	s.Equal("notes", notes, []string{})
	problems, mistaken := errors.AsType[problem.List](err)
	if !mistaken {
		s.Must(err)
	}
	for _, p := range problems {
		owner, _, _ := strings.Cut(p.Text, ":")
		mistakes = append(mistakes, fmt.Sprintf("%s: %s", owner, strings.TrimSpace(strings.Split(file, "\n")[p.Line-1])))
	}
	return mistakes
}

func checkedSQL(s *rig.Site) {
	const right = rig.LargeSales + `  fact_sales: {kind: fact, columns: [txn]}` + rig.TallyJob + `    every: 1h
  copy:
    after: tally
    sql:
      - create table copied (txn bigint)
      - insert into copied select txn from fact_sales
      - drop table copied
metrics:
  share:
    after: copy
    sql: select count(txn) / count(*) from large_sales
`
	wrong := strings.NewReplacer("qty >= 5", "quantity >= 5", "insert into copied", "insert onto copied", "count(txn) / count(*)", "1, 2, 3").Replace(right) +
		"  other: {every: 1h, setup: create table fact_sales (n int), sql: select 1 from tally}\n"
	mistakes := []string{
		"deliverer large_sales: sql: insert into large_sales select bucket_id, txn from {{bucket}} where quantity >= 5",
		"job copy: - insert onto copied select txn from fact_sales",
		"metric share: sql: select 1, 2, 3 from large_sales",
		"metric other: other: {every: 1h, setup: create table fact_sales (n int), sql: select 1 from tally}",
	}
	s.Equal("in an empty database", checkSQL(s, right), []string{})
	s.Equal("in an empty database", checkSQL(s, wrong), mistakes)
	s.FailsWith(control.Check(s.Ctx, s.Open()), control.ErrNoTables)

	g := s.Start(right)
	g.Send(rig.Sale("1|A", "5"))
	g.Deliver()
	rig.RunTasks(g)
	s.Equal("once it has run", checkSQL(s, right), []string{})
	s.Equal("once it has run", checkSQL(s, wrong), mistakes)
	s.Equal("with a new column", checkSQL(s, strings.NewReplacer("  qty: int", "  qty: int\n  tip: int", "qty >= 5", "tip >= 5").Replace(right)), []string{})
	s.Expect("SELECT n FROM {tally}", "1")
	s.Expect("SELECT txn FROM {large_sales}", "1")
	s.Expect("SELECT COUNT(*) FROM ctrl_column WHERE column_name = 'tip'", "0")
}
