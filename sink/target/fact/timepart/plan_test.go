package timepart

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// plannedFact carries out plans in memory.
type plannedFact struct {
	*testing.T
	table    *Table
	known    []Partition
	physical []physicalPartition
}

func newPlannedFact(t *testing.T, period schema.Period, indexes int) *plannedFact {
	t.Helper()
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	spec := schema.FactStorage{Partition: period, Indexes: make([][]string, indexes)}
	return &plannedFact{T: t, table: &Table{spec: spec, table: dialect.Table{Name: "f"}, zone: zone}}
}

// deliver makes room for one row, and returns the partition that it has made, if any.
func (f *plannedFact) deliver(now, at time.Time) (made Partition) {
	f.Helper()
	row, c := spanning(at, at), calendar{zone: f.table.zone, now: now}
	from, _ := slices.BinarySearchFunc(f.known, c.widest(at).start, func(p Partition, t time.Time) int { return p.End.Compare(t) })
	for _, made = range f.table.planPartitions(c, f.known[from:], f.physical, []interval{row}) {
		if !made.bounds().contains(row) || !made.physical.contains(made.bounds()) {
			f.Fatalf("the row of %s has the partition %+v", at, made)
		}
		made.Status = Present
		i, _ := slices.BinarySearchFunc(f.known, made, func(a, b Partition) int { return a.Start.Compare(b.Start) })
		f.known = slices.Insert(f.known, i, made)
		byStart := func(a, b physicalPartition) int { return a.start.Compare(b.start) }
		if i, found := slices.BinarySearchFunc(f.physical, made.physical, byStart); !found {
			f.physical = slices.Insert(f.physical, i, made.physical)
		}
	}
	return made
}

func (f *plannedFact) check() {
	f.Helper()
	if locks := len(f.physical) * (2 + len(f.table.spec.Indexes)); locks > maxFactLocks {
		f.Errorf("a query of %d partitions takes %d locks", len(f.physical), locks)
	}
	names := map[string]bool{}
	for i, p := range f.physical {
		if names[p.name] || i > 0 && p.start.Before(f.physical[i-1].end) {
			f.Fatalf("%+v has the name of another, or overlaps %+v", p, f.physical[i-1])
		}
		names[p.name] = true
	}
	for i := 1; i < len(f.known); i++ {
		if f.known[i].Start.Before(f.known[i-1].End) {
			f.Fatalf("%+v overlaps %+v", f.known[i], f.known[i-1])
		}
	}
}

var planningDay = time.Date(2026, time.June, 15, 12, 0, 0, 0, time.UTC)

func TestJunkThatTricklesInLeavesRoomForToday(t *testing.T) {
	t.Parallel()
	for _, period := range []schema.Period{schema.Day, schema.Hour} {
		for _, years := range []int{3, 40, 2000} {
			f, random := newPlannedFact(t, period, 3), rand.New(rand.NewPCG(1, 2)) //nolint:gosec // the same order in every run
			for range 4000 {
				hours := 72 + random.IntN(years*8760)
				f.deliver(planningDay, planningDay.AddDate(0, -1, 0).AddDate(0, 0, -hours/24).Add(time.Duration(hours%24)*time.Hour))
				f.deliver(planningDay, planningDay.AddDate(0, 1, hours/24))
			}
			if today := f.deliver(planningDay, planningDay); today.physical.shared || today.End.Sub(today.Start) > 24*time.Hour {
				t.Errorf("by %s, after junk from %d years around, today has the partition %+v", period, years, today)
			}
			f.check()
		}
	}
}

func TestAnHourlyFactRunsForYears(t *testing.T) {
	t.Parallel()
	f := newPlannedFact(t, schema.Hour, 2)
	for now := planningDay; now.Before(planningDay.AddDate(3, 0, 0)); now = now.Add(time.Hour) {
		if p := f.deliver(now, now); p.End.Sub(p.Start) != time.Hour {
			t.Fatalf("the hour of %s is kept and backed up as %+v", now, p)
		}
	}
	f.check()
}
