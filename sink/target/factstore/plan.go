package factstore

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

	// Once a fact has no room for days, it is cut into months around the present, years further off,
	// and one stretch at either end of time.
	monthlyYearsBack, monthlyYearsAhead, yearlyYears = 10, 1, 30
	widestPeriods                                    = 11*(monthlyYearsBack+1+monthlyYearsAhead) + 2*yearlyYears + 1 + 2

	// Periods this near the present may take all the room. Others leave half of it for them.
	recentPast, nearFuture = 7 * 24 * time.Hour, 24 * time.Hour
)

// allTime holds every period of every zone, and leaves out the anchor partition of Db2.
var allTime = Interval{time.Date(1, time.January, 2, 0, 0, 0, 0, time.UTC), time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)}

// physicalPartition is a partition of the database's. It holds one Partition, or is shared by several.
type physicalPartition struct {
	name string
	Interval
	shared bool
	status PartitionStatus // present if any of its Partitions is
}

// calendar cuts time as a fact's partitions do at one moment.
type calendar struct {
	zone *time.Location
	now  time.Time
}

func (c calendar) period(p schema.Period, at time.Time) Interval {
	start, end := p.Bounds(at, c.zone)
	return Interval{start, end}
}

func (c calendar) yearStart(year int) time.Time {
	return c.period(schema.Month, time.Date(year, time.January, 15, 0, 0, 0, 0, c.zone)).start
}

func (c calendar) year(at time.Time) Interval {
	year := at.In(c.zone).Year()
	return Interval{c.yearStart(year), c.yearStart(year + 1)}
}

// widest returns the most that one physical partition may hold around an instant.
func (c calendar) widest(at time.Time) Interval {
	this := c.now.In(c.zone).Year()
	switch ahead := at.In(c.zone).Year() - this; {
	case ahead < -yearlyYears:
		return Interval{allTime.start, c.yearStart(this - yearlyYears)}
	case ahead > yearlyYears:
		return Interval{c.yearStart(this + yearlyYears + 1), allTime.end}
	case ahead < -monthlyYearsBack || ahead > monthlyYearsAhead:
		return c.year(at)
	default:
		return c.period(schema.Month, at)
	}
}

// partitionPlan decides which partitions to make. Rows never move between physical partitions, so it bounds their
// number by making new ones wider as the room runs out.
type partitionPlan struct {
	calendar
	storage *Storage
	known   []Partition // those around the wanted intervals, in order
	// physical are all that are not dropped, in order.
	physical []physicalPartition
	// stretches counts physical partitions and the gaps between them, since each gap may need one more.
	stretches int
	// room is how many stretches recent periods may bring the fact to, and otherRoom the same for the rest.
	room, otherRoom int
	crowded         bool // a period that is not recent found no room
}

// planPartitions returns the partitions that ordered intervals need and that are not present, each with its physical
// partition. One that never was has no status. The intervals lie within what known was read for.
func (s *Storage) planPartitions(c calendar, known []Partition, physical []physicalPartition, wanted []Interval) []Partition {
	plan := partitionPlan{calendar: c, storage: s, known: known, physical: physical, stretches: 1}
	end := allTime.start
	for _, p := range physical {
		plan.stretches += Interval{end, allTime.end}.cutsBy(p.Interval)
		end = p.end
	}
	// A shared partition has one more index than the fact.
	plan.room = maxFactLocks/(2+len(s.Indexes)) - widestPeriods
	plan.otherRoom = plan.room / 2
	absent, crowded := plan.run(wanted)
	if crowded { // a flood of periods leaves the room to others
		plan.otherRoom = 0
		absent, _ = plan.run(wanted)
	}
	return absent
}

// run works on a copy of the plan.
func (plan partitionPlan) run(wanted []Interval) (absent []Partition, crowded bool) {
	plan.physical = slices.Clone(plan.physical)
	ahead, covered := plan.known, allTime.start // covered is the end of the last partition passed
	for _, want := range wanted {
		for at := sqldb.Later(want.start, covered); at.Before(want.end); at = covered {
			for len(ahead) > 0 && !ahead[0].End.After(at) {
				covered, ahead = sqldb.Later(covered, ahead[0].End), ahead[1:]
			}
			var p Partition
			switch {
			case len(ahead) == 0:
				p = plan.newPartition(at, Interval{covered, allTime.end})
			case ahead[0].Start.After(at):
				p = plan.newPartition(at, Interval{covered, ahead[0].Start})
			case ahead[0].Status == PartitionPresent:
				p = ahead[0]
			default:
				p = plan.again(ahead[0])
			}
			if covered = p.End; p.Status != PartitionPresent {
				absent = append(absent, p)
			}
		}
	}
	return absent, plan.crowded
}

// newPartition makes the partition around an instant, within the free time between the known ones.
func (plan *partitionPlan) newPartition(at time.Time, free Interval) Partition {
	i, found, space := plan.find(at)
	period := plan.period(plan.storage.Partition, at).within(free).within(space)
	if !found {
		space = plan.choose(period, space)
	}
	if wide := plan.widest(at).within(space); plan.isSettled(wide) {
		period = wide.within(free)
	}
	p := Partition{Fact: plan.storage.Table.Name, Name: plan.name(period), Start: period.start, End: period.end}
	if !found {
		plan.insert(i, p, space)
	}
	p.physical = plan.physical[i]
	return p
}

// again finds a place for a partition that is dropped or missing.
func (plan *partitionPlan) again(p Partition) Partition {
	i, found, space := plan.find(p.Start)
	if !found {
		plan.insert(i, p, plan.choose(p.Interval(), space))
	}
	p.physical = plan.physical[i]
	return p
}

// isSettled reports whether a stretch can be one partition without putting off a backup or a drop:
// it is over and past the fact's keep, or too far ahead for either.
func (plan *partitionPlan) isSettled(i Interval) bool {
	return !i.end.After(plan.now.Add(-plan.storage.Keep)) || i.start.In(plan.zone).Year() > plan.now.In(plan.zone).Year()+yearlyYears
}

// find returns the physical partition that holds an instant, or else the gap, and where a new one belongs.
func (plan *partitionPlan) find(at time.Time) (i int, found bool, space Interval) {
	all := plan.physical
	i = sort.Search(len(all), func(i int) bool { return all[i].end.After(at) })
	if i < len(all) && !all[i].start.After(at) {
		return i, true, all[i].Interval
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
func (plan *partitionPlan) choose(period, gap Interval) Interval {
	recent := period.end.After(plan.now.Add(-recentPast)) && period.start.Before(plan.now.Add(nearFuture))
	room := plan.otherRoom
	if recent {
		room = plan.room
	}
	chosen := period
	if plan.stretches+gap.cutsBy(chosen) > room*3/4 {
		chosen = plan.widen(period, plan.period(schema.Day, period.start).within(gap))
	}
	if plan.stretches+gap.cutsBy(chosen) > room {
		chosen = plan.widen(period, plan.widest(period.start).within(gap))
		plan.crowded = plan.crowded || !recent
	}
	plan.stretches += gap.cutsBy(chosen)
	return chosen
}

// widen extends a period towards wider bounds. It cuts through no dropped partition, which a late row may bring back.
func (plan *partitionPlan) widen(period, to Interval) Interval {
	for _, p := range plan.known {
		if p.Start.Before(to.start) && p.End.After(to.start) {
			to.start = p.End
		}
		if p.Start.Before(to.end) && p.End.After(to.end) {
			to.end = p.Start
		}
	}
	return Interval{earliestTime(period.start, to.start), sqldb.Later(period.end, to.end)}
}

func (plan *partitionPlan) insert(i int, first Partition, bounds Interval) {
	physical := physicalPartition{name: first.Name, Interval: bounds}
	if !first.Interval().equal(bounds) {
		physical.name, physical.shared = plan.name(bounds), true
	}
	plan.physical = slices.Insert(plan.physical, i, physical)
}

// name calls a whole day, month or year by its local date, and anything else by its start in UTC, since local hours repeat.
func (plan *partitionPlan) name(i Interval) string {
	fact, local := plan.storage.Table.Name, i.start.In(plan.zone)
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
