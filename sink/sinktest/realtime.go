package sinktest

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/load"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/target/realtime"
)

var realtimeTests = tests{
	"rows pass through the stages":           throughTheStages,
	"the first stage keeps its pace":         pacedFirstStage,
	"readers never see a row twice or not":   readersAllTheTime,
	"a snapshot outlasts a move":             snapshotOutlastsMove,
	"a move waits its turn":                  moveWaitsItsTurn,
	"a crash anywhere in a move":             crashedMoves,
	"a large move goes in steps":             steppedMove,
	"columns come, widen and go":             stagesChangeColumns,
	"stages and foreign views stay as is":    stagesRefused,
	"verify finds a row lost from any stage": verifiedStages,
	"a bucket is retracted from any stage":   retractedFromStages,
}

const (
	liveSales = `
deliver:
  live:
    kind: realtime
    columns: [txn, till]
    stages: {hour: 1m, day: 1h, history: 2400h}
`
	liveFeed = salesColumns + liveSales

	// By these times from now, the second stage and both later ones are due.
	dayDue, historyDue = 2 * time.Hour, 5000 * time.Hour
)

var liveViews = []string{"{live_hour}", "{live_day}", "{live_history}"}

// moveIn makes the moves that will be due after a while.
func (g *gateway) moveIn(after time.Duration) []realtime.Move {
	g.Helper()
	moves, err := realtime.NewMovers(g.feed)[0].MoveDue(g.ctx, g.store.Now().Add(after))
	g.must(err)
	return moves
}

// expectLevels finds the sales up to each number in the views, from the freshest on.
func (s *site) expectLevels(last ...int) {
	s.Helper()
	for i, view := range liveViews {
		s.expect("SELECT txn FROM "+view, numbers(1, last[i])...)
	}
}

// fillStages leaves the sales 1 and 2 in the last stage, 3 and 4 in the second, and 5 and 6 in the first.
func (g *gateway) fillStages() {
	g.Helper()
	for i, after := range []time.Duration{historyDue, dayDue, -time.Hour} {
		g.load(sales(2*i+1, 2*i+2)...)
		g.deliver()
		g.moveIn(after)
	}
	g.expectLevels(6, 4, 2)
}

// readers returns connections that only read, as a user's do.
func (s *site) readers() *sql.DB {
	s.Helper()
	if s.harness.Connect != nil {
		return s.db
	}
	waiting, yielding, err := s.dialect.Open(true) // the store's own reads may not wait for a lock
	s.must(err)
	s.Cleanup(func() { _, _ = waiting.Close(), yielding.Close() })
	return waiting
}

func throughTheStages(s *site) {
	g := s.start(liveFeed)
	s.equal("moves of empty stages", g.moveIn(historyDue), []realtime.Move{})
	g.fillStages()
	g.pause("live")
	s.equal("moves while paused", g.moveIn(historyDue), []realtime.Move{})
	g.resume("live")
	s.equal("moves", g.moveIn(historyDue), []realtime.Move{{Stage: "day", Rows: 2}, {Stage: "history", Rows: 4}})
	g.expectLevels(6, 6, 6)
	s.expect("SELECT bucket_id, ts, txn, till FROM {live} WHERE txn = 3", "2|2026-03-01 10:03:00|3|T1")
	s.expect("SELECT view_name, copied_count, oldest_at FROM ctrl_realtime WHERE table_name <> 'live'", "live_hour|6|NULL", "live_day|6|NULL")
	g.finish()
}

func pacedFirstStage(s *site) {
	g := s.start(strings.Replace(liveFeed, "1m, day: 1h", "1000h, day: 2000h", 1) + "  later: {kind: fact, priority: 2}\n  beside: {kind: fact}\n")
	g.deliverer("live").Paced = true
	g.load(sales(1, 2)...)
	g.load(sales(3, 4)...)
	s.exec("UPDATE ctrl_bucket SET ended_at = ? WHERE bucket_id = 1", s.instant(time.Now().Add(-1001*time.Hour)))
	s.equal("buckets loaded before the last refresh", g.drain("live"), []int64{1})
	for _, d := range g.status().Deliverers {
		s.equal(d.Name+" waits for a refresh to come", d.DueAt.After(g.store.Now()), d.Name == "live")
		s.equal(d.Name+" waits behind the stage", !d.DueAt.IsZero(), d.Name != "beside")
	}
	g.deliverer("live").Paced = false
	s.equal("buckets of a drain", g.drain("live"), []int64{2})
	g.expectLevels(4, 0, 0)
}

// readersAllTheTime has two gateways race to deliver and to move. Sales arrive in order, so each answer must be
// the sales from 1 up to some number, which never falls and is no higher in a view than in the fresher one read after it.
func readersAllTheTime(s *site) {
	const buckets, size = 30, 20
	loader, readers := s.start(liveFeed), s.readers()
	var loads []*load.Pending
	for i := range buckets {
		loads = append(loads, loader.fill(sales(i*size+1, (i+1)*size)...))
	}
	var answers, settled atomic.Int64
	var failed atomic.Bool
	repeat := func(step func(round int) error) func() error {
		return func() error {
			for round := 0; settled.Load() < buckets*size && !failed.Load(); round++ {
				if err := step(round); err != nil {
					failed.Store(true)
					return err
				}
				time.Sleep(time.Millisecond)
			}
			return nil
		}
	}
	steps := []func() error{repeat(func(int) error {
		if next := loads; len(next) > 0 && answers.Load() >= int64(3*(buckets-len(next))) { // so that queries fall between all loads
			loads = next[1:]
			return loader.committer(next[0])()
		}
		return nil
	})}
	for range 2 {
		g := s.start(liveFeed)
		deliver, mover, seen := g.drainer("live"), realtime.NewMovers(g.feed)[0], make([]int64, len(liveViews))
		steps = append(steps, repeat(func(int) error { return deliver() }), repeat(func(round int) error {
			_, err := mover.MoveDue(s.ctx, g.store.Now().Add([]time.Duration{dayDue, dayDue, historyDue}[round%3]))
			return err
		}), repeat(func(int) error {
			var least int64
			for i, view := range slices.Backward(liveViews) {
				var rows, distinct, highest int64
				err := readers.QueryRowContext(s.ctx, s.spell("SELECT COUNT(*), COUNT(DISTINCT txn), COALESCE(MAX(txn), 0) FROM "+view)).Scan(&rows, &distinct, &highest)
				if least = max(least, seen[i]); err != nil || rows != distinct || rows != highest || rows < least {
					return errors.Join(err, fmt.Errorf("%s has %d rows of %d sales up to %d, and had %d", view, rows, distinct, highest, least))
				}
				seen[i], least = rows, rows
			}
			if answers.Add(1); seen[len(seen)-1] == buckets*size {
				settled.Store(buckets * size)
			}
			return nil
		}))
	}
	s.together(steps...)
	loader.expectLevels(buckets*size, buckets*size, buckets*size)
	loader.finish()
}

// snapshotOutlastsMove is what TRUNCATE and swapping tables would fail: the snapshot is taken without a lock on any stage.
func snapshotOutlastsMove(s *site) {
	if s.harness.Connect != nil {
		s.Skip("Db2 has no snapshots")
	}
	g := s.start(liveFeed)
	g.fillStages()
	reader, err := s.readers().BeginTx(s.ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	s.must(err)
	defer reader.Rollback() //nolint:errcheck // it only read
	count := func(table string) (rows int) {
		s.must(reader.QueryRowContext(s.ctx, s.spell("SELECT COUNT(*) FROM "+table)).Scan(&rows))
		return rows
	}
	count("ctrl_format")
	g.moveIn(dayDue)
	s.equal("rows in the snapshot", []int{count(liveViews[0]), count(liveViews[1]), count(liveViews[2])}, []int{6, 4, 2})
	s.equal("a move while the reader has every stage open", g.moveIn(historyDue), []realtime.Move{{Stage: "history", Rows: 4}})
	s.equal("rows in the snapshot", []int{count(liveViews[0]), count(liveViews[1]), count(liveViews[2])}, []int{6, 4, 2})
}

func moveWaitsItsTurn(s *site) {
	if s.dialect.Traits().SingleWriter {
		s.Skip("nobody can hold one table")
	}
	g := s.start(liveFeed)
	g.fillStages()
	holder, err := s.db.BeginTx(s.ctx, nil)
	s.must(err)
	defer holder.Rollback() //nolint:errcheck // for when the test fails
	_, err = holder.ExecContext(s.ctx, s.spell("UPDATE {bg_rt_live_day} SET txn = txn"))
	s.must(err)
	s.equal("moves", g.moveIn(historyDue), []realtime.Move{{Stage: "day", Rows: 2}, {Stage: "history", Blocked: true}})
	g.load(sales(7, 8)...)
	g.deliver()
	g.expectLevels(8, 6, 2)
	s.must(holder.Rollback())
	g.moveIn(historyDue)
	g.expectLevels(8, 8, 8)
}

func crashedMoves(s *site) {
	g := s.start(liveFeed)
	g.fillStages()
	var left atomic.Int64
	left.Store(1 << 40)
	feed, err := control.OpenFeed(s.ctx, s.interrupted(func(string) bool { return left.Add(-1) >= 0 }).open(), "sales")
	s.must(err)
	crashes := 0
	for ; ; crashes++ {
		left.Store(int64(crashes))
		_, _ = realtime.NewMovers(feed)[0].MoveDue(s.ctx, g.store.Now().Add(historyDue))
		s.expect("SELECT txn FROM {live_hour}", numbers(1, 6)...)
		if left.Load() >= 0 {
			break
		}
	}
	s.equal("crashed at ten statements or more", crashes >= 10, true)
	g.expectLevels(6, 6, 6)
	s.expect("SELECT copied_count FROM ctrl_realtime", "6", "6", "6")
}

func steppedMove(s *site) {
	g := s.start(liveFeed)
	g.load(sales(1, 50)...)
	g.load(sales(51, 51)...)
	g.deliver()
	// The first bucket grows to 125,000 rows, more quickly than it could be loaded.
	s.exec(`INSERT INTO {bg_rt_live_hour} (bucket_id, ts) SELECT a.bucket_id, a.ts FROM {live_hour} a, {live_hour} b, {live_hour} c
		WHERE a.txn <= 50 AND b.txn <= 50 AND c.txn <= 50 AND b.txn + c.txn > 2`)
	s.equal("the first step", g.moveIn(dayDue)[0], realtime.Move{Stage: "day", Rows: 125_000, More: true})
	s.equal("the second step", g.moveIn(dayDue)[0], realtime.Move{Stage: "day", Rows: 1})
}

func stagesChangeColumns(s *site) {
	old := s.start(liveFeed)
	old.fillStages()
	withAmount := strings.Replace(salesColumns+"  amount: int\n"+liveSales, "[txn, till]", "[amount, txn, till]", 1)
	g := s.start(withAmount)
	_, err := realtime.NewMovers(old.feed)[0].MoveDue(s.ctx, g.store.Now().Add(dayDue))
	s.failsWith(err, sink.ErrFeedChanged)
	g.send("7|T1|2026-03-01 10:07:00|1|1|70")
	g.deliver()
	s.expect("SELECT * FROM {live_hour} WHERE txn > 5", "3|2026-03-01 10:06:00|6|T0|NULL", "4|2026-03-01 10:07:00|7|T1|70")

	wider := strings.Replace(withAmount, "text(8)", "text(9)", 1)
	if s.can(WidenNumbers) {
		wider = strings.Replace(wider, "amount: int", "amount: decimal(14,2)", 1)
	}
	g = s.start(wider)
	g.send("8|123456789|2026-03-01 10:08:00|1|1|80")
	g.deliver()

	g = s.start(strings.Replace(wider, "[amount, txn, till]", "[txn]", 1))
	g.moveIn(historyDue)
	s.expect("SELECT txn, till FROM {live_history} WHERE amount IN (70, 80)", "7|T1", "8|123456789")
	g.expectLevels(8, 8, 8)
	g.finish()
}

func stagesRefused(s *site) {
	g := s.start(liveFeed)
	register := func(old, with string) error {
		_, err := migrate.Register(s.ctx, g.store, s.parse(strings.Replace(liveFeed, old, with, 1)))
		return err
	}
	s.refused(register("day: 1h, ", ""), "in the stages hour, day, history", "new name")
	s.refused(register(liveSales, "deliver: {live: {kind: export, path: out}}"), "has had the kind realtime")
	s.refused(register(liveSales, "deliver: {live_day: {kind: fact}}"), "live_day exists")
	s.start(strings.Replace(salesColumns, "name: sales", "name: other", 1) + "deliver: {taken_day: {kind: fact}}")
	s.refused(register("live:", "taken:"), "taken_day exists")
	s.must(register("day: 1h", "day: 5m"))
}

func verifiedStages(s *site) {
	g := s.start(liveFeed)
	g.fillStages()
	g.verify()
	s.exec("DELETE FROM {bg_rt_live_day} WHERE txn = 3")
	g.mismatch("live_hour has 1 rows of bucket 2, but 2 were delivered")
}

func retractedFromStages(s *site) {
	g := s.start(liveFeed)
	g.fillStages()
	g.clean()
	for bucket := 3; bucket >= 1; bucket-- {
		s.equal("undone", g.retract(int64(bucket)), []string{"live 2"})
		left := 2 * (bucket - 1)
		g.expectLevels(left, left, min(left, 2))
		g.verify()
	}
	g.moveIn(historyDue)
	s.expect("SELECT view_name FROM ctrl_realtime WHERE oldest_at IS NOT NULL", "live_history")
}
