package timepart

import (
	"slices"
	"sort"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

const (
	// maxFactLocks bounds a fact's physical partitions and their indexes. A query of the whole fact locks them all,
	// and PostgreSQL has room for about 6,400 locks by default.
	maxFactLocks = 5000

	// A fact that has too many daily partitions gets monthly ones near the present, yearly ones further away, and a
	// single one for each of the far past and the far future. widestPeriods is the most partitions that this can add.
	monthlyYearsBack, monthlyYearsAhead, yearlyYears = 10, 1, 30
	widestPeriods                                    = 11*(monthlyYearsBack+1+monthlyYearsAhead) + 2*yearlyYears + 1 + 2

	// Periods this near the present may use the fact's whole budget of partitions. Other periods may use only half.
	recentPast, nearFuture = 7 * 24 * time.Hour, 24 * time.Hour
)

// allTime contains every period in every time zone. It leaves out the empty first partition of a table in Db2.
var allTime = interval{
	time.Date(1, time.January, 2, 0, 0, 0, 0, time.UTC),
	time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC),
}

// calendar divides time into periods in a time zone, relative to now.
type calendar struct {
	zone *time.Location
	now  time.Time
}

func (c calendar) period(p schema.Period, at time.Time) interval {
	start, end := p.Bounds(at, c.zone)
	return interval{start, end}
}

func (c calendar) yearStart(year int) time.Time {
	return c.period(schema.Month, time.Date(year, time.January, 15, 0, 0, 0, 0, c.zone)).start
}

func (c calendar) year(at time.Time) interval {
	year := at.In(c.zone).Year()
	return interval{c.yearStart(year), c.yearStart(year + 1)}
}

// widest returns the widest bounds that a physical partition around an instant may have.
func (c calendar) widest(at time.Time) interval {
	this := c.now.In(c.zone).Year()
	switch ahead := at.In(c.zone).Year() - this; {
	case ahead < -yearlyYears:
		return interval{allTime.start, c.yearStart(this - yearlyYears)}
	case ahead > yearlyYears:
		return interval{c.yearStart(this + yearlyYears + 1), allTime.end}
	case ahead < -monthlyYearsBack || ahead > monthlyYearsAhead:
		return c.year(at)
	default:
		return c.period(schema.Month, at)
	}
}

// partitionPlan decides which partitions to create. "Room" is the number of physical partitions that a fact may have.
// Rows never move between physical partitions, so the plan makes new ones wider as the room runs out.
type partitionPlan struct {
	calendar
	table *Table
	known []Partition // the partitions around the wanted intervals, in order
	// physical lists all partitions that are not dropped, in order.
	physical []physicalPartition
	// ranges counts physical partitions and the gaps between them, since each gap may need one more.
	ranges int
	// room is the limit on ranges when adding a recent period, and otherRoom for any other period.
	room, otherRoom int
	crowded         bool // a period that is not recent found no room
}

// planPartitions returns the partitions that the wanted intervals need and that are not present, each with its physical
// partition. One that never existed has an empty status. wanted must be in order, and known must list all partitions
// around it.
func (t *Table) planPartitions(c calendar, known []Partition, physical []physicalPartition, wanted []interval) []Partition {
	plan := partitionPlan{calendar: c, table: t, known: known, physical: physical, ranges: 1}
	end := allTime.start
	for _, p := range physical {
		plan.ranges += interval{end, allTime.end}.piecesWithout(p.interval)
		end = p.end
	}
	// A shared partition has one more index than the fact.
	plan.room = maxFactLocks/(2+len(t.spec.Indexes)) - widestPeriods
	plan.otherRoom = plan.room / 2
	absent, crowded := plan.run(wanted)
	if crowded { // plan again with wide partitions, so that stray dates do not use up the room
		plan.otherRoom = 0
		absent, _ = plan.run(wanted)
	}
	return absent
}

// run returns the partitions to create. The receiver is a value, so the plan can be run again.
func (plan partitionPlan) run(wanted []interval) (absent []Partition, crowded bool) {
	plan.physical = slices.Clone(plan.physical)
	ahead, done := plan.known, allTime.start // done is the end of the last partition handled
	for _, want := range wanted {
		for at := sqldb.Later(want.start, done); at.Before(want.end); at = done {
			for len(ahead) > 0 && !ahead[0].End.After(at) {
				done, ahead = sqldb.Later(done, ahead[0].End), ahead[1:]
			}
			var p Partition
			switch {
			case len(ahead) == 0:
				p = plan.newPartition(at, interval{done, allTime.end})
			case ahead[0].Start.After(at):
				p = plan.newPartition(at, interval{done, ahead[0].Start})
			case ahead[0].Status == Present:
				p = ahead[0]
			default:
				p = plan.recreate(ahead[0])
			}
			done = p.End
			if p.Status != Present {
				absent = append(absent, p)
			}
		}
	}
	return absent, plan.crowded
}

// newPartition plans a new partition that contains at, within the interval free, which no known partition covers.
func (plan *partitionPlan) newPartition(at time.Time, free interval) Partition {
	i, found, space := plan.find(at)
	period := plan.period(plan.table.spec.Partition, at).intersect(free).intersect(space)
	if !found {
		space = plan.choose(period, space)
	}
	if wide := plan.widest(at).intersect(space); plan.isSettled(wide) {
		period = wide.intersect(free)
	}
	p := Partition{Fact: plan.table.Name(), Name: plan.name(period), Start: period.start, End: period.end}
	if !found {
		plan.insert(i, p, space)
	}
	p.physical = plan.physical[i]
	return p
}

// recreate finds a physical partition for a partition that is dropped or missing.
func (plan *partitionPlan) recreate(p Partition) Partition {
	i, found, space := plan.find(p.Start)
	if !found {
		plan.insert(i, p, plan.choose(p.bounds(), space))
	}
	p.physical = plan.physical[i]
	return p
}

// isSettled reports whether an interval can be a single partition without delaying a backup or a drop.
// That is so if it has already expired, or lies too far ahead for either.
func (plan *partitionPlan) isSettled(i interval) bool {
	expired := !i.end.After(plan.now.Add(-plan.table.spec.Keep))
	return expired || i.start.In(plan.zone).Year() > plan.now.In(plan.zone).Year()+yearlyYears
}

// find returns the index and bounds of the physical partition that contains an instant. If there is none, it returns
// the index at which to insert one, and the bounds of the gap.
func (plan *partitionPlan) find(at time.Time) (i int, found bool, space interval) {
	all := plan.physical
	i = sort.Search(len(all), func(i int) bool { return all[i].end.After(at) })
	if i < len(all) && !all[i].start.After(at) {
		return i, true, all[i].interval
	}
	space = allTime
	if i > 0 {
		space.start = all[i-1].end
	}
	if i < len(all) {
		space.end = all[i].start
	}
	return i, false, space
}

// choose returns the narrowest bounds of a new physical partition that there is room for, and takes that room.
func (plan *partitionPlan) choose(period, gap interval) interval {
	recent := period.end.After(plan.now.Add(-recentPast)) && period.start.Before(plan.now.Add(nearFuture))
	room := plan.otherRoom
	if recent {
		room = plan.room
	}
	chosen := period
	if plan.ranges+gap.piecesWithout(chosen) > room*3/4 {
		chosen = plan.widen(period, plan.period(schema.Day, period.start).intersect(gap))
	}
	if plan.ranges+gap.piecesWithout(chosen) > room {
		chosen = plan.widen(period, plan.widest(period.start).intersect(gap))
		plan.crowded = plan.crowded || !recent
	}
	plan.ranges += gap.piecesWithout(chosen)
	return chosen
}

// widen extends a period towards wider bounds. It never cuts through a dropped partition, since a late row may bring
// that back.
func (plan *partitionPlan) widen(period, to interval) interval {
	for _, p := range plan.known {
		if p.Start.Before(to.start) && p.End.After(to.start) {
			to.start = p.End
		}
		if p.Start.Before(to.end) && p.End.After(to.end) {
			to.end = p.Start
		}
	}
	return interval{earlier(period.start, to.start), sqldb.Later(period.end, to.end)}
}

func (plan *partitionPlan) insert(i int, first Partition, bounds interval) {
	physical := physicalPartition{name: first.Name, interval: bounds}
	if !first.bounds().equal(bounds) {
		physical.name, physical.shared = plan.name(bounds), true
	}
	plan.physical = slices.Insert(plan.physical, i, physical)
}

// name names a whole day, month or year by its local date. Anything else is named by its start in UTC, since local
// hours can repeat.
func (plan *partitionPlan) name(i interval) string {
	fact, local := plan.table.Name(), i.start.In(plan.zone)
	switch {
	case i.equal(plan.period(schema.Day, i.start)):
		return fact + local.Format(dialect.DaySuffix)
	case i.equal(plan.period(schema.Month, i.start)):
		return fact + local.Format(dialect.MonthSuffix)
	case i.equal(plan.year(i.start)):
		return fact + local.Format(dialect.YearSuffix)
	default:
		return fact + i.start.UTC().Format(dialect.InstantSuffix)
	}
}
