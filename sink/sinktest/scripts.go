package sinktest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/feedfile/feedtest"
	"github.com/bucketgate/bucketgate/schema/problem"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/deliver"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/migrate/preflight"
	"github.com/bucketgate/bucketgate/sink/replay"
)

var scriptTests = tests{
	"a deliverer runs once for each bucket":   sqlDeliverer,
	"a deliverer's statements are one change": failingSQLDeliverer,
	"statements arrive as written":            verbatimSQL,
	"a deliverer reads its own grain":         sqlGrain,
	"each setup statement runs once":          setupRunsOnce,
	"undo takes a bucket back":                undoneSQL,
	"a plan holds the setup":                  plannedSetup,
	"mistakes are found without a change":     checkedSQL,
}

const largeSales = salesColumns + `
deliver:
  large_sales:
    kind: sql
    setup: create table large_sales (bucket_id bigint, txn bigint)
    sql: insert into large_sales select bucket_id, txn from {{bucket}} where qty >= 5
    undo: delete from large_sales where bucket_id = {{bucket_id}}
`

func sqlDeliverer(s *site) {
	a, b := s.start(largeSales), s.start(largeSales)
	a.send(sale("1|A", "5"), sale("2|A", "4"))
	a.send(sale("3|A", "1"))
	a.send(sale("4|A", "9"))
	s.together(a.drainer("large_sales"), b.drainer("large_sales"))
	a.finish()
	s.expect("SELECT bucket_id, txn FROM {large_sales}", "1|1", "3|4")
}

func undoneSQL(s *site) {
	g := s.start(largeSales + `  all_sales:
    kind: sql
    setup: create table all_sales (txn bigint)
    sql: insert into all_sales select txn from {{bucket}}
metrics:
  large: {after: large_sales, sql: select count(*) from large_sales}
`)
	g.send(sale("1|A", "5"))
	g.send(sale("2|A", "5"))
	g.finish()
	g.runTasks()
	undone, err := replay.Retract(s.ctx, g.feed, 1, g.outletOf)
	s.must(err)
	s.mentions(fmt.Sprint(undone[1]), "all_sales", "it has no undo")
	g.runTasks()
	s.expect("SELECT txn FROM {large_sales}", "2")
	s.expect("SELECT txn FROM {all_sales}", "1", "2")
	s.expect("SELECT reading_no, metric_value FROM ctrl_metric", "1|2", "2|1")
	g.verify()
}

func failingSQLDeliverer(s *site) {
	g := s.start(salesColumns + `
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
	g.send(sale("1|A", "1"))
	g.send(sale("2|A", "1"))
	s.must(g.deliverNext("tills").Failure)
	failed := g.deliverNext("tills")
	if failed.Failure == nil {
		s.Fatal("a till was inserted twice")
	}
	s.mentions(failed.Failure.Error(), "`insert into tills select")
	s.expect("SELECT bucket_id FROM {seen}", "1")

	s.exec("DELETE FROM {tills}")
	s.must(deliver.RetryFailed(s.ctx, g.feed))
	g.finish()
	s.expect("SELECT bucket_id FROM {seen}", "1", "2")
}

func verbatimSQL(s *site) {
	g := s.start(salesColumns + `
deliver:
  notes:
    kind: sql
    setup: create table notes (note varchar(60), ctrl_no bigint)
    sql: |
      insert into notes (note, ctrl_no) -- the till's own; not ctrl_feed
      select 'why? ctrl_bucket; $1 {{bucket}} {{bucket_id}}', bucket.txn from {{bucket}};
`)
	g.send(sale("7|A", "1"))
	g.finish()
	s.expect("SELECT * FROM {notes}", "why? ctrl_bucket; $1 {{bucket}} 1|7")
}

func sqlGrain(s *site) {
	g := s.start(`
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
	g.load(message{receipt: receipt(1), rows: []string{"2026-03-01 10:00:00|1", "2026-03-01 10:00:00|2"}})
	g.finish()
	s.expect("SELECT * FROM {counted}", "message|1", "line|2")
}

func setupRunsOnce(s *site) {
	feed := func(name, setup string) string {
		return salesColumns + "deliver:\n  " + name + ":\n    kind: sql\n    sql: update tally set n = n + 1\n    setup:\n" + setup
	}
	const first = "      - create table tally (n bigint)\n      - insert into tally values (0)\n"
	for _, file := range []string{
		feed("counter", first),
		feed("renamed", "      - create   table tally (n bigint)\n      - insert into tally values (0)\n"),
		feed("renamed", first+"      - alter table tally add column since bigint\n"),
	} {
		g := s.start(file)
		g.send(sale("1|A", "1"))
		g.finish()
	}
	s.expect("SELECT n, since FROM {tally}", "3|"+null)
}

func plannedSetup(s *site) {
	feeds := []*schema.Feed{s.parse(largeSales)}
	plan, err := migrate.Plan(s.ctx, s.open(), feeds)
	s.must(err)
	s.runAsOne(plan)
	s.expect("SELECT COUNT(*) FROM {large_sales}", "0")
	g := s.start(largeSales)
	plan, err = migrate.Plan(s.ctx, g.store, feeds)
	s.must(err)
	s.equal("the plan afterwards", plan, []string{})
	g.send(sale("1|A", "5"))
	g.finish()
	s.expect("SELECT txn FROM {large_sales}", "1")
}

// checkSQL returns the mistakes in a feed file's SQL, each with the text of its line.
func (s *site) checkSQL(file string) (mistakes []string) {
	s.Helper()
	store, err := sink.Open([]sink.Database{s.harness.Database}, s.url, sink.ReadOnly, feedtest.Parser)
	s.must(err)
	defer store.Close()
	notes, err := preflight.CheckSQL(s.ctx, store, []*schema.Feed{s.parse(file)})
	s.equal("notes", notes, []string{})
	problems, mistaken := errors.AsType[problem.List](err)
	if !mistaken {
		s.must(err)
	}
	for _, p := range problems {
		owner, _, _ := strings.Cut(p.Text, ":")
		mistakes = append(mistakes, fmt.Sprintf("%s: %s", owner, strings.TrimSpace(strings.Split(file, "\n")[p.Line-1])))
	}
	return mistakes
}

func checkedSQL(s *site) {
	const right = largeSales + `  fact_sales: {kind: fact, columns: [txn]}` + tallyJob + `    every: 1h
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
	s.equal("in an empty database", s.checkSQL(right), []string{})
	s.equal("in an empty database", s.checkSQL(wrong), mistakes)
	s.failsWith(control.Check(s.ctx, s.open()), control.ErrNoTables)

	g := s.start(right)
	g.send(sale("1|A", "5"))
	g.deliver()
	g.runTasks()
	s.equal("once it has run", s.checkSQL(right), []string{})
	s.equal("once it has run", s.checkSQL(wrong), mistakes)
	s.equal("with a new column", s.checkSQL(strings.NewReplacer("  qty: int", "  qty: int\n  tip: int", "qty >= 5", "tip >= 5").Replace(right)), []string{})
	s.expect("SELECT n FROM {tally}", "1")
	s.expect("SELECT txn FROM {large_sales}", "1")
	s.expect("SELECT COUNT(*) FROM ctrl_column WHERE column_name = 'tip'", "0")
}
