package storing

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bucketgate/bucketgate/sink/replay"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/target/fact"
	"github.com/bucketgate/bucketgate/sink/target/fact/maintenance"
)

// GrowthTests are the cases for growing hash partitions.
var GrowthTests = rig.Tests{
	"by the median, up to the most":     growsByTheMedian,
	"lock waits do not count":           lockWaitsAside,
	"changes during the copy":           changesDuringTheCopy,
	"rows that come and go":             rowsComeAndGo,
	"a crash at every statement":        splitCrashes,
	"a query holds the exchange up":     queryHoldsTheExchange,
	"among gateways, loads and queries": growsUnderLoad,
	"an older snapshot sees its rows":   olderSnapshot,
	"real-time rows move into a split":  movesDuringASplit,
	"changes while the halves wait":     changesWhileHalvesWait,
}

func hashFeed(keys string) string {
	return daysFeed("indexes: [n], partition: {hash: till, " + keys + "}")
}

func startHashed(s *rig.Site, keys string) *rig.Gateway {
	if s.Dialect.Splitter == nil {
		s.Skip("the database has no hash partitions")
	}
	return s.Start(hashFeed(keys))
}

// deliverNumbers delivers a bucket of the numbers from first to last.
func deliverNumbers(g *rig.Gateway, first, last int) {
	g.Helper()
	var rows []string
	for n := first; n <= last; n++ {
		rows = append(rows, onDay(1, n)...)
	}
	g.Send(rows...)
	g.Deliver()
}

func hashPartitions(s *rig.Site) []string {
	s.Helper()
	return s.Query("SELECT substr(relname, 10) FROM pg_class WHERE relkind = 'r' AND relispartition AND relname LIKE 'fact_day_h%'")
}

func growsByTheMedian(s *rig.Site) {
	g := startHashed(s, "count: 1, grow_above: 10m, max: 5")
	next := 1
	deliver := func(buckets, slow int) {
		for range buckets {
			deliverNumbers(g, next, next+4)
			next += 5
		}
		s.Exec(fmt.Sprintf("UPDATE ctrl_insert_time SET microseconds = CASE WHEN insert_no > (SELECT MAX(insert_no) FROM ctrl_insert_time) - %d THEN %d ELSE 1 END",
			slow, time.Hour.Microseconds()))
	}
	deliver(8, 8)
	s.Equal("split after too few deliveries", runUpkeep(g).Split, []string{})
	deliver(3, 4)
	s.Equal("split for four slow ones of nine", runUpkeep(g).Split, []string{})
	deliver(0, 5)
	s.Equal("split for five", runUpkeep(g).Split, []string{"fact_day_h1_0"})
	s.Equal("split before any delivery to the new ones", runUpkeep(g).Split, []string{})
	deliver(9, 9)
	s.Equal("split", runUpkeep(g).Split, []string{"fact_day_h2_0", "fact_day_h2_1"})
	deliver(9, 9)
	s.Equal("split beyond the most", runUpkeep(g).Split, []string{})

	s.Equal("partitions", hashPartitions(s), []string{"h4_0", "h4_1", "h4_2", "h4_3"})
	s.Equal("tables indexed", len(indexed(s)), 5)
	s.Expect("SELECT n FROM {fact_day}", rig.Numbers(1, next-1)...)
	s.Expect("SELECT n FROM {fact_day} WHERE till = 'T7'", "7") // reads one partition
	g.Verify()
}

func lockWaitsAside(s *rig.Site) {
	g := startHashed(s, "count: 2, grow_above: 1s")
	g.Send(onDay(1, 1, 2, 3, 4)...)
	commit, _ := s.Begin("LOCK TABLE fact_day_h2_0, fact_day_h2_1 IN SHARE MODE")
	var released time.Time
	s.Together(rig.Drainer(g, "fact_day"), func() error {
		for waiting := false; !waiting; time.Sleep(5 * time.Millisecond) {
			err := s.DB.QueryRowContext(s.Ctx, `SELECT COUNT(*) > 0 FROM pg_locks WHERE NOT granted AND waitstart < now() - interval '0.3 s'
				AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`).Scan(&waiting)
			if err != nil {
				return err
			}
		}
		released = time.Now()
		return commit()
	})
	s.Expect(fmt.Sprint("SELECT COUNT(*) FROM ctrl_insert_time WHERE microseconds BETWEEN 1 AND ", time.Since(released).Microseconds()), "1")
}

// takesTheDeliverer is part of the statement with which a split stops deliveries.
const takesTheDeliverer = "SET row_count = row_count WHERE"

func changesDuringTheCopy(s *rig.Site) {
	g := startHashed(s, "count: 1")
	deliverNumbers(g, 1, 10)
	deliverNumbers(g, 11, 20)
	deliverNumbers(g, 21, 30)
	file := hashFeed("count: 2")
	splitter := rig.StartInterruptedAt(s, file, takesTheDeliverer, func() bool {
		deliverNumbers(g, 31, 40)
		s.Exec("UPDATE {fact_day} SET n = 0 WHERE n = 25")
		s.Exec("DELETE FROM {fact_day} WHERE bucket_id = 2")
		return true
	})
	g = s.Start(file)
	s.Equal("split", runUpkeep(splitter).Split, []string{"fact_day_h1_0"})
	s.Expect("SELECT n FROM {fact_day}", slices.Concat(rig.Numbers(0, 10), rig.Numbers(21, 24), rig.Numbers(26, 40))...)
}

// rowsComeAndGo tests a bucket that exists only while a split copies rows, so that no check before or after sees it.
func rowsComeAndGo(s *rig.Site) {
	g := startHashed(s, "count: 1")
	deliverNumbers(g, 1, 5)
	s.Exec("INSERT INTO {fact_day} SELECT 3, ts, n + 10, till FROM {fact_day}")
	copies := 0
	other := rig.InterruptedSite(s, func(statement string) bool {
		if strings.Contains(statement, "SELECT * FROM") && strings.Contains(statement, "BETWEEN 1 AND 3") {
			if copies++; copies == 1 {
				s.Exec("INSERT INTO {fact_day} SELECT 2, ts, n + 20, till FROM {fact_day}")
			}
		} else if copies == 2 {
			copies++
			s.Exec("DELETE FROM {fact_day} WHERE bucket_id = 2")
		}
		return true
	})
	splitter := other.Start(hashFeed("count: 2"))
	s.Equal("split", runUpkeep(splitter).Split, []string{})
	s.Equal("split", runUpkeep(splitter).Split, []string{"fact_day_h1_0"})
	s.Expect("SELECT n FROM {fact_day}", append(rig.Numbers(1, 5), rig.Numbers(11, 15)...)...)
}

func splitCrashes(s *rig.Site) {
	g := startHashed(s, "count: 2")
	deliverNumbers(g, 1, 40)
	left := -1
	other := rig.InterruptedSite(s, func(string) bool { left--; return left != -1 })
	splitter := other.Start(hashFeed("count: 4"))
	var states []string
	for statements := 0; len(hashPartitions(s)) < 4; statements++ {
		left = statements
		_, _ = fact.Upkeep(s.Ctx, splitter.Feed, 0, nil) // fails until the last
		s.Expect("SELECT COUNT(*), COUNT(DISTINCT n) FROM {fact_day}", "40|40")
		states = append(states, strings.Join(hashPartitions(s), " "))
	}
	s.Equal("states", slices.Compact(states), []string{"h2_0 h2_1", "h2_1 h4_0 h4_2", "h4_0 h4_1 h4_2 h4_3"})
	g.Verify()
}

func queryHoldsTheExchange(s *rig.Site) {
	deliverNumbers(startHashed(s, "count: 1"), 1, 10)
	file := hashFeed("count: 2")
	commit, _ := s.Begin("SELECT COUNT(*) FROM {fact_day}")
	var g *rig.Gateway
	turns, copies := 0, 0
	other := rig.InterruptedSite(s, func(statement string) bool {
		if strings.HasPrefix(statement, "CREATE TABLE") {
			copies++
		}
		if strings.Contains(statement, takesTheDeliverer) {
			if turns++; turns == 3 { // after the copy, the first exchange has given up, and let go of the deliverer
				deliverNumbers(g, 11, 20)
				s.Must(commit())
			}
		}
		return true
	})
	splitter := other.Start(file)
	g = s.Start(file)
	done, err := fact.Upkeep(s.Ctx, splitter.Feed, rig.Deadline, nil)
	s.Must(err)
	s.Equal("the pass", done, maintenance.Report{Split: []string{"fact_day_h1_0"}})
	s.Equal("halves made", copies, 2)
	s.Expect("SELECT n FROM {fact_day}", rig.Numbers(1, 20)...)
}

// snapshot starts a REPEATABLE READ transaction that has its snapshot, and no lock on the fact.
func snapshot(s *rig.Site) *sql.Tx {
	s.Helper()
	tx, err := s.DB.BeginTx(s.Ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	s.Must(err)
	_, err = tx.ExecContext(s.Ctx, "SELECT 1")
	s.Must(err)
	return tx
}

// expectSeen counts the fact's rows in a transaction, and ends that.
func expectSeen(s *rig.Site, tx *sql.Tx, want int) {
	s.Helper()
	var seen int
	s.Must(tx.QueryRowContext(s.Ctx, "SELECT COUNT(*) FROM fact_day").Scan(&seen))
	s.Must(tx.Commit())
	s.Equal("rows in the snapshot", seen, want)
}

func olderSnapshot(s *rig.Site) {
	deliverNumbers(startHashed(s, "count: 1"), 1, 10)
	before := snapshot(s)
	g := s.Start(hashFeed("count: 2"))
	runUpkeep(g)
	deliverNumbers(g, 11, 20)
	expectSeen(s, before, 10)

	// This one starts when the split has stopped waiting for snapshots, and a delivery follows it.
	var during *sql.Tx
	splitter := rig.StartInterruptedAt(s, hashFeed("count: 2"), "LOCK TABLE ONLY", func() bool {
		during = snapshot(s)
		deliverNumbers(g, 21, 30)
		return true
	})
	s.Equal("split", runUpkeep(splitter).Split, []string{"fact_day_h1_0"})
	expectSeen(s, during, 20)
	s.Expect("SELECT n FROM {fact_day}", rig.Numbers(1, 30)...)
	g.Verify()
}

func changesWhileHalvesWait(s *rig.Site) {
	deliverNumbers(startHashed(s, "count: 1"), 1, 10)
	file := hashFeed("count: 2")
	g := s.Start(file)
	for _, change := range []func(){
		func() { s.Exec("UPDATE {fact_day} SET n = 0 WHERE n = 10") },
		func() {
			s.Exec("ALTER TABLE {fact_day} ADD COLUMN remark text")
			deliverNumbers(g, 10, 20)
		},
		func() {
			g = s.Start(strings.Replace(file, "indexes: [n]", "indexes: [n, till]", 1))
			deliverNumbers(g, 21, 30)
		},
		func() {
			deliverNumbers(g, 31, 40)
			_, err := replay.Retract(s.Ctx, g.Feed, 4, g.OutputOf)
			s.Must(err)
		},
	} {
		older := snapshot(s)
		s.Equal("the pass", runUpkeep(g), maintenance.Report{Blocked: []string{"fact_day_h1_0"}})
		change()
		s.Must(older.Commit())
		done, err := fact.Upkeep(s.Ctx, g.Feed, 0, nil)
		s.Must(err)
		s.Equal("split from an outdated copy", done.Split, []string{})
	}
	s.Equal("split", runUpkeep(g).Split, []string{"fact_day_h1_0"})
	s.Expect("SELECT n FROM {fact_day}", rig.Numbers(0, 30)...)
	g.Verify()
}

func growsUnderLoad(s *rig.Site) {
	const keys, bucketRows = "count: 1, grow_above: 1ns, max: 4", 20
	g := startHashed(s, keys)
	var grown atomic.Bool
	grow := func(g *rig.Gateway) func() error {
		return func() error {
			for !grown.Load() {
				if done, err := fact.Upkeep(s.Ctx, g.Feed, rig.Deadline, nil); err != nil || len(done.Problems) > 0 {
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
			if err := s.DB.QueryRowContext(s.Ctx, "SELECT COUNT(*), COUNT(DISTINCT n) FROM fact_day").Scan(&rows, &distinct); err != nil {
				return err
			}
			if rows != distinct || rows < seen || rows%bucketRows != 0 {
				return fmt.Errorf("a query saw %d rows, %d of them distinct, after %d", rows, distinct, seen)
			}
			seen = rows
		}
		return nil
	}
	steps, ended := []func() error{grow(s.Start(hashFeed(keys))), grow(s.Start(hashFeed(keys))), query}, make(chan error, 3)
	for _, step := range steps {
		go func() { ended <- step() }()
	}
	last := 0
	defer func() {
		grown.Store(true)
		for range steps {
			s.Must(<-ended)
		}
		s.Expect("SELECT n FROM {fact_day}", rig.Numbers(1, last)...)
		g.Verify()
	}()
	s.Eventually("four partitions", func() bool {
		deliverNumbers(g, last+1, last+bucketRows)
		last += bucketRows
		return len(hashPartitions(s)) == 4 || len(ended) > 0
	})
}

func movesDuringASplit(s *rig.Site) {
	hashed := func(count int) string {
		return rig.LiveFeed + fmt.Sprintf("    partition: {hash: txn, count: %d}\n", count)
	}
	move := func(g *rig.Gateway, first, last int) {
		g.Load(rig.Sales(first, last)...)
		g.Deliver()
		rig.MoveIn(g, rig.HistoryDue)
		rig.ExpectLevels(s, last, last, last)
	}
	move(s.Start(hashed(1)), 1, 10)
	if s.Dialect.Splitter == nil {
		return
	}
	g := s.Start(hashed(2))
	// The second lock starts the exchange, so the halves are filled by then, and not yet attached.
	locks := 0
	splitter := rig.InterruptedSite(s, func(statement string) bool {
		if strings.HasPrefix(statement, "LOCK TABLE ONLY") {
			locks++
			if locks == 2 {
				move(g, 11, 20)
			}
		}
		return true
	}).Start(hashed(2))
	s.Equal("split", runUpkeep(splitter).Split, []string{"live_h1_0"})
	rig.ExpectLevels(s, 20, 20, 20)
	g.Verify()
}
