package sinktest

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bucketgate/bucketgate/sink/replay"
	"github.com/bucketgate/bucketgate/sink/target/fact"
	"github.com/bucketgate/bucketgate/sink/target/fact/maintenance"
)

var growthTests = tests{
	"by the median, up to the most":     growsByTheMedian,
	"lock waits do not count":           lockWaitsAside,
	"changes during the copy":           changesDuringTheCopy,
	"rows that come and go":             rowsComeAndGo,
	"a crash at every statement":        splitCrashes,
	"a query holds the exchange up":     queryHoldsTheExchange,
	"among gateways, loads and queries": growsUnderLoad,
	"an older snapshot sees its rows":   olderSnapshot,
	"changes while the halves wait":     changesWhileHalvesWait,
}

func hashFeed(keys string) string {
	return daysFeed("indexes: [n], partition: {hash: till, " + keys + "}")
}

func (s *site) startHashed(keys string) *gateway {
	if s.dialect.Splitter == nil {
		s.Skip("the database has no hash partitions")
	}
	return s.start(hashFeed(keys))
}

// deliverNumbers delivers a bucket of the numbers from first to last.
func (g *gateway) deliverNumbers(first, last int) {
	g.Helper()
	var rows []string
	for n := first; n <= last; n++ {
		rows = append(rows, onDay(1, n)...)
	}
	g.send(rows...)
	g.deliver()
}

func (s *site) hashPartitions() []string {
	s.Helper()
	return s.query("SELECT substr(relname, 10) FROM pg_class WHERE relkind = 'r' AND relispartition AND relname LIKE 'fact_day_h%'")
}

func growsByTheMedian(s *site) {
	g := s.startHashed("count: 1, grow_above: 10m, max: 5")
	next := 1
	deliver := func(buckets, slow int) {
		for range buckets {
			g.deliverNumbers(next, next+4)
			next += 5
		}
		s.exec(fmt.Sprintf("UPDATE ctrl_insert_time SET microseconds = CASE WHEN insert_no > (SELECT MAX(insert_no) FROM ctrl_insert_time) - %d THEN %d ELSE 1 END",
			slow, time.Hour.Microseconds()))
	}
	deliver(8, 8)
	s.equal("split after too few deliveries", g.upkeep().Split, []string{})
	deliver(3, 4)
	s.equal("split for four slow ones of nine", g.upkeep().Split, []string{})
	deliver(0, 5)
	s.equal("split for five", g.upkeep().Split, []string{"fact_day_h1_0"})
	s.equal("split before any delivery to the new ones", g.upkeep().Split, []string{})
	deliver(9, 9)
	s.equal("split", g.upkeep().Split, []string{"fact_day_h2_0", "fact_day_h2_1"})
	deliver(9, 9)
	s.equal("split beyond the most", g.upkeep().Split, []string{})

	s.equal("partitions", s.hashPartitions(), []string{"h4_0", "h4_1", "h4_2", "h4_3"})
	s.equal("tables indexed", len(s.indexed()), 5)
	s.expect("SELECT n FROM {fact_day}", numbers(1, next-1)...)
	s.expect("SELECT n FROM {fact_day} WHERE till = 'T7'", "7") // reads one partition
	g.verify()
}

func lockWaitsAside(s *site) {
	g := s.startHashed("count: 2, grow_above: 1s")
	g.send(onDay(1, 1, 2, 3, 4)...)
	commit, _ := s.begin("LOCK TABLE fact_day_h2_0, fact_day_h2_1 IN SHARE MODE")
	var released time.Time
	s.together(g.drainer("fact_day"), func() error {
		for waiting := false; !waiting; time.Sleep(5 * time.Millisecond) {
			err := s.db.QueryRowContext(s.ctx, `SELECT COUNT(*) > 0 FROM pg_locks WHERE NOT granted AND waitstart < now() - interval '0.3 s'
				AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`).Scan(&waiting)
			if err != nil {
				return err
			}
		}
		released = time.Now()
		return commit()
	})
	s.expect(fmt.Sprint("SELECT COUNT(*) FROM ctrl_insert_time WHERE microseconds BETWEEN 1 AND ", time.Since(released).Microseconds()), "1")
}

// takesTheDeliverer is in the statement that ends the part of a split during which deliveries go on.
const takesTheDeliverer = "SET row_count = row_count WHERE"

func changesDuringTheCopy(s *site) {
	g := s.startHashed("count: 1")
	g.deliverNumbers(1, 10)
	g.deliverNumbers(11, 20)
	g.deliverNumbers(21, 30)
	file := hashFeed("count: 2")
	splitter := s.before(file, takesTheDeliverer, func() bool {
		g.deliverNumbers(31, 40)
		s.exec("UPDATE {fact_day} SET n = 0 WHERE n = 25")
		s.exec("DELETE FROM {fact_day} WHERE bucket_id = 2")
		return true
	})
	g = s.start(file)
	s.equal("split", splitter.upkeep().Split, []string{"fact_day_h1_0"})
	s.expect("SELECT n FROM {fact_day}", slices.Concat(numbers(0, 10), numbers(21, 24), numbers(26, 40))...)
}

// rowsComeAndGo has a bucket that is there only while it is copied, so that no look before or after sees it.
func rowsComeAndGo(s *site) {
	g := s.startHashed("count: 1")
	g.deliverNumbers(1, 5)
	s.exec("INSERT INTO {fact_day} SELECT 3, ts, n + 10, till FROM {fact_day}")
	copies := 0
	other := s.interrupted(func(statement string) bool {
		if strings.Contains(statement, "SELECT * FROM") && strings.Contains(statement, "BETWEEN 1 AND 3") {
			if copies++; copies == 1 {
				s.exec("INSERT INTO {fact_day} SELECT 2, ts, n + 20, till FROM {fact_day}")
			}
		} else if copies == 2 {
			copies++
			s.exec("DELETE FROM {fact_day} WHERE bucket_id = 2")
		}
		return true
	})
	splitter := other.start(hashFeed("count: 2"))
	s.equal("split", splitter.upkeep().Split, []string{})
	s.equal("split", splitter.upkeep().Split, []string{"fact_day_h1_0"})
	s.expect("SELECT n FROM {fact_day}", append(numbers(1, 5), numbers(11, 15)...)...)
}

func splitCrashes(s *site) {
	g := s.startHashed("count: 2")
	g.deliverNumbers(1, 40)
	left := -1
	other := s.interrupted(func(string) bool { left--; return left != -1 })
	splitter := other.start(hashFeed("count: 4"))
	var states []string
	for statements := 0; len(s.hashPartitions()) < 4; statements++ {
		left = statements
		_, _ = fact.Upkeep(s.ctx, splitter.feed, 0, nil) // fails until the last
		s.expect("SELECT COUNT(*), COUNT(DISTINCT n) FROM {fact_day}", "40|40")
		states = append(states, strings.Join(s.hashPartitions(), " "))
	}
	s.equal("states", slices.Compact(states), []string{"h2_0 h2_1", "h2_1 h4_0 h4_2", "h4_0 h4_1 h4_2 h4_3"})
	g.verify()
}

func queryHoldsTheExchange(s *site) {
	s.startHashed("count: 1").deliverNumbers(1, 10)
	file := hashFeed("count: 2")
	commit, _ := s.begin("SELECT COUNT(*) FROM {fact_day}")
	var g *gateway
	turns, copies := 0, 0
	other := s.interrupted(func(statement string) bool {
		if strings.HasPrefix(statement, "CREATE TABLE") {
			copies++
		}
		if strings.Contains(statement, takesTheDeliverer) {
			if turns++; turns == 3 { // after the copy, the first exchange has given up, and let go of the deliverer
				g.deliverNumbers(11, 20)
				s.must(commit())
			}
		}
		return true
	})
	splitter := other.start(file)
	g = s.start(file)
	done, err := fact.Upkeep(s.ctx, splitter.feed, deadline, nil)
	s.must(err)
	s.equal("the pass", done, maintenance.Report{Split: []string{"fact_day_h1_0"}})
	s.equal("halves made", copies, 2)
	s.expect("SELECT n FROM {fact_day}", numbers(1, 20)...)
}

// snapshot starts a REPEATABLE READ transaction that has its snapshot, and no lock on the fact.
func (s *site) snapshot() *sql.Tx {
	s.Helper()
	tx, err := s.db.BeginTx(s.ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	s.must(err)
	_, err = tx.ExecContext(s.ctx, "SELECT 1")
	s.must(err)
	return tx
}

// expectSeen counts the fact's rows in a transaction, and ends that.
func (s *site) expectSeen(tx *sql.Tx, want int) {
	s.Helper()
	var seen int
	s.must(tx.QueryRowContext(s.ctx, "SELECT COUNT(*) FROM fact_day").Scan(&seen))
	s.must(tx.Commit())
	s.equal("rows in the snapshot", seen, want)
}

func olderSnapshot(s *site) {
	s.startHashed("count: 1").deliverNumbers(1, 10)
	before := s.snapshot()
	g := s.start(hashFeed("count: 2"))
	g.upkeep()
	g.deliverNumbers(11, 20)
	s.expectSeen(before, 10)

	// This one starts when the split has stopped waiting for snapshots, and a delivery follows it.
	var during *sql.Tx
	splitter := s.before(hashFeed("count: 2"), "LOCK TABLE ONLY", func() bool {
		during = s.snapshot()
		g.deliverNumbers(21, 30)
		return true
	})
	s.equal("split", splitter.upkeep().Split, []string{"fact_day_h1_0"})
	s.expectSeen(during, 20)
	s.expect("SELECT n FROM {fact_day}", numbers(1, 30)...)
	g.verify()
}

func changesWhileHalvesWait(s *site) {
	s.startHashed("count: 1").deliverNumbers(1, 10)
	file := hashFeed("count: 2")
	g := s.start(file)
	for _, change := range []func(){
		func() { s.exec("UPDATE {fact_day} SET n = 0 WHERE n = 10") },
		func() {
			s.exec("ALTER TABLE {fact_day} ADD COLUMN remark text")
			g.deliverNumbers(10, 20)
		},
		func() {
			g = s.start(strings.Replace(file, "indexes: [n]", "indexes: [n, till]", 1))
			g.deliverNumbers(21, 30)
		},
		func() {
			g.deliverNumbers(31, 40)
			_, err := replay.Retract(s.ctx, g.feed, 4, g.outletOf)
			s.must(err)
		},
	} {
		older := s.snapshot()
		s.equal("the pass", g.upkeep(), maintenance.Report{Blocked: []string{"fact_day_h1_0"}})
		change()
		s.must(older.Commit())
		done, err := fact.Upkeep(s.ctx, g.feed, 0, nil)
		s.must(err)
		s.equal("split from an outdated copy", done.Split, []string{})
	}
	s.equal("split", g.upkeep().Split, []string{"fact_day_h1_0"})
	s.expect("SELECT n FROM {fact_day}", numbers(0, 30)...)
	g.verify()
}

func growsUnderLoad(s *site) {
	const keys, bucketRows = "count: 1, grow_above: 1ns, max: 4", 20
	g := s.startHashed(keys)
	var grown atomic.Bool
	grow := func(g *gateway) func() error {
		return func() error {
			for !grown.Load() {
				if done, err := fact.Upkeep(s.ctx, g.feed, deadline, nil); err != nil || len(done.Problems) > 0 {
					return fmt.Errorf("%v: %w", done.Problems, err)
				}
				time.Sleep(20 * time.Millisecond)
			}
			return nil
		}
	}
	query := func() error {
		for seen := 0; !grown.Load(); time.Sleep(time.Millisecond) {
			var rows, distinct int
			if err := s.db.QueryRowContext(s.ctx, "SELECT COUNT(*), COUNT(DISTINCT n) FROM fact_day").Scan(&rows, &distinct); err != nil {
				return err
			}
			if rows != distinct || rows < seen || rows%bucketRows != 0 {
				return fmt.Errorf("a query saw %d rows, %d of them distinct, after %d", rows, distinct, seen)
			}
			seen = rows
		}
		return nil
	}
	steps, ended := []func() error{grow(s.start(hashFeed(keys))), grow(s.start(hashFeed(keys))), query}, make(chan error, 3)
	for _, step := range steps {
		go func() { ended <- step() }()
	}
	last := 0
	defer func() {
		grown.Store(true)
		for range steps {
			s.must(<-ended)
		}
		s.expect("SELECT n FROM {fact_day}", numbers(1, last)...)
		g.verify()
	}()
	s.eventually("four partitions", func() bool {
		g.deliverNumbers(last+1, last+bucketRows)
		last += bucketRows
		return len(s.hashPartitions()) == 4 || len(ended) > 0
	})
}
