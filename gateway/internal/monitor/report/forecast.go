package report

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/base/display"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/status/usage"
)

const (
	// ForecastWindow is the default period of the bucket log on which a forecast is based.
	ForecastWindow = day
	day            = 24 * time.Hour
	// fullSample is the shortest time span over which an alert measures a rate. A shorter log counts as this long, so
	// that a new feed's first backlog is not mistaken for its steady rate.
	fullSample  = time.Hour
	minHeadroom = 0.5
)

// Forecast projects a database's growth and spare capacity from its bucket log. A nil pointer means unknown.
type Forecast struct {
	Feeds []FeedForecast `json:"feeds"`
	// UsedBytes is the size of the whole database. If that cannot be measured, it is an estimate of staging and the
	// facts.
	UsedBytes     int64    `json:"used_bytes"`
	UsedEstimated bool     `json:"used_estimated"`
	GrowthPerDay  int64    `json:"growth_bytes_per_day"` // summed over all feeds in the database
	Provisional   bool     `json:"provisional"`          // true if the growth of any feed is based on less than an hour
	CapacityBytes *int64   `json:"capacity_bytes"`
	FreeBytes     *int64   `json:"free_bytes"`
	DaysUntilFull *float64 `json:"days_until_full"`
	// Tablespaces are measured on Db2. The first one to fill up limits CapacityBytes.
	Tablespaces []usage.Tablespace `json:"tablespaces,omitempty"`
	// LowSpace is set if the free space is less than one day's growth.
	LowSpace *Finding `json:"low_space,omitempty"`
}

// FeedForecast is one feed's part of a forecast.
type FeedForecast struct {
	Name string `json:"feed"`
	// Sample is how many seconds of the bucket log the values are based on. They are Provisional if that is under an
	// hour.
	Sample      float64 `json:"sample_seconds"`
	Provisional bool    `json:"provisional"`

	MessagesPerDay int64 `json:"messages_per_day"`
	RowsPerDay     int64 `json:"rows_per_day"`
	BytesPerDay    int64 `json:"bytes_per_day"`
	// StagingPerDay is the bytes that pass through staging each day, and would pile up if delivery stopped.
	// StagingGrowth is the part that stays there.
	StagingPerDay   int64 `json:"staging_bytes_per_day"`
	StagingGrowth   int64 `json:"staging_growth_bytes_per_day"`
	WarehouseGrowth int64 `json:"warehouse_growth_bytes_per_day"`

	// Arriving and CanTake are in messages per second. Headroom is the unused fraction of CanTake.
	Arriving   float64  `json:"arriving_per_sec"`
	CanTake    *float64 `json:"can_take_per_sec"`
	Headroom   *float64 `json:"headroom"`
	Bottleneck string   `json:"bottleneck,omitempty"`
	// Backlog counts the messages in the queue and in undelivered buckets. CatchUp is the seconds needed to clear it,
	// or nil if it keeps growing.
	Backlog      int64    `json:"backlog"`
	QueueCounted bool     `json:"queue_counted"`
	CatchUp      *float64 `json:"catch_up_seconds"`
	LowHeadroom  *Finding `json:"low_headroom,omitempty"`
}

// Forecast makes a forecast for the given feeds. Disk space and shared limits take all feeds in the database into
// account.
func (r Reader) Forecast(ctx context.Context, subjects []Subject, window time.Duration) (*Forecast, error) {
	if err := r.reach(ctx); err != nil {
		return nil, err
	}
	in := evidence{
		now: r.Store.Now(), slots: r.Settings.Deliverers, capacity: int64(r.Settings.DatabaseCapacity),
		usage: map[string]usage.Usage{},
	}
	names, err := control.FeedNames(ctx, r.Store)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		in.usage[name], err = usage.Read(ctx, r.Store, name, in.now.Add(-window))
		if err != nil {
			return nil, err
		}
	}
	in.space, err = usage.Measure(ctx, r.Store, in.usage)
	if err != nil {
		return nil, err
	}
	forecast := in.forecastSpace()
	for _, s := range subjects {
		var f Feed
		_ = r.askQueue(ctx, s, &f) // on error, QueueCounted is false in the forecast
		forecast.Feeds = append(forecast.Feeds, in.forecastFeed(s.Feed.Name, f.Queue))
	}
	return forecast, nil
}

// Alerts lists the alerts that the forecast raises.
func (f *Forecast) Alerts() (alerts []Finding) {
	if f.LowSpace != nil {
		alerts = append(alerts, *f.LowSpace)
	}
	for _, feed := range f.Feeds {
		if feed.LowHeadroom != nil {
			alerts = append(alerts, *feed.LowHeadroom)
		}
	}
	return alerts
}

// evidence is the input from which a forecast is computed.
type evidence struct {
	now      time.Time
	usage    map[string]usage.Usage
	space    usage.Space
	slots    int
	capacity int64
}

// sample returns the seconds that u covers, but no less than atLeast.
func (e evidence) sample(u usage.Usage, atLeast time.Duration) float64 {
	if u.From.IsZero() {
		return atLeast.Seconds()
	}
	return max(e.now.Sub(u.From), atLeast).Seconds()
}

func perDay(n int64, seconds float64) int64 {
	return int64(math.Round(float64(n) * day.Seconds() / seconds))
}

func (e evidence) need(atLeast time.Duration) (bytesPerDay int64) {
	for _, u := range e.usage {
		bytesPerDay += perDay(u.KeptBytes+u.WarehouseBytes, e.sample(u, atLeast))
	}
	return bytesPerDay
}

func (e evidence) growthByTable() map[string]int64 {
	bytesPerDay := map[string]int64{}
	for _, u := range e.usage {
		for table, bytes := range u.Growth {
			bytesPerDay[table] += perDay(bytes, e.sample(u, time.Second))
		}
	}
	return bytesPerDay
}

func (e evidence) forecastSpace() *Forecast {
	f := &Forecast{
		Feeds: []FeedForecast{}, UsedBytes: e.space.UsedBytes, UsedEstimated: !e.space.Measured,
		GrowthPerDay: e.need(time.Second),
	}
	f.Provisional = f.GrowthPerDay != e.need(fullSample)
	if f.UsedEstimated {
		for _, u := range e.usage {
			f.UsedBytes += u.StoredBytes
		}
	}
	f.Tablespaces = e.space.Tablespaces(e.growthByTable())
	limit := ""
	room, first := usage.Room(f.Tablespaces, f.GrowthPerDay)
	if len(f.Tablespaces) > 0 && (e.capacity == 0 || f.UsedBytes+room < e.capacity) {
		e.capacity = f.UsedBytes + room
		if first != "" {
			limit = "; the tablespace " + first + " fills up first"
		}
	}
	if e.capacity == 0 {
		return f
	}
	free := max(e.capacity-f.UsedBytes, 0)
	f.CapacityBytes, f.FreeBytes = &e.capacity, &free
	if f.GrowthPerDay > 0 {
		f.DaysUntilFull = new(float64(free) / float64(f.GrowthPerDay))
	}
	if free == 0 || free < e.need(fullSample) {
		f.LowSpace = new(lowSpace.found("the database has %s free of %s, and one day needs %s%s",
			display.Bytes(free), display.Bytes(e.capacity), display.Bytes(f.GrowthPerDay), limit))
	}
	return f
}

func (e evidence) forecastFeed(name string, q *Queue) FeedForecast {
	u := e.usage[name]
	sample := e.sample(u, time.Second)
	f := FeedForecast{
		Name: name, Sample: e.sample(u, 0), Provisional: sample < fullSample.Seconds(),
		MessagesPerDay: perDay(u.Messages, sample), RowsPerDay: perDay(u.Rows, sample),
		BytesPerDay:   perDay(u.Bytes, sample),
		StagingPerDay: perDay(u.StagingBytes, sample), StagingGrowth: perDay(u.KeptBytes, sample),
		WarehouseGrowth: perDay(u.WarehouseBytes, sample),
		Arriving:        float64(u.Messages) / sample, Backlog: q.lag() + u.Undelivered, QueueCounted: q != nil && q.Counted,
	}
	if f.Backlog == 0 {
		f.CatchUp = new(0.0)
	}
	tightest := e.tightest(name, time.Second)
	if u.Messages == 0 || tightest.busy == 0 {
		return f
	}
	f.CanTake, f.Headroom, f.Bottleneck = new(f.Arriving/tightest.busy), new(1-tightest.busy), tightest.name
	if spare := *f.CanTake - f.Arriving; spare > 0 {
		f.CatchUp = new(float64(f.Backlog) / spare)
	}
	if 1-e.tightest(name, fullSample).busy < minHeadroom {
		f.LowHeadroom = new(lowHeadroom.found("feed %s has %.0f%% headroom: %s messages a second arrive, "+
			"and %s can take %s",
			name, 100**f.Headroom, display.Approximate(f.Arriving), f.Bottleneck, display.Approximate(*f.CanTake)))
	}
	return f
}

// step is a serial stage that a feed's buckets pass through, such as loading. busy is the fraction of time that it is
// in use.
type step struct {
	name string
	busy float64
}

// tightest returns a feed's bottleneck: its busiest step. A step that feeds share includes the work of all of them.
func (e evidence) tightest(feed string, atLeast time.Duration) step {
	steps := []step{{}}
	var allLoads, allDeliveries float64
	for name, u := range e.usage {
		sample := e.sample(u, atLeast)
		own := []step{{"loading", u.Loading.Seconds() / sample}}
		allLoads += own[0].busy
		for _, d := range u.Deliveries {
			own = append(own, step{"deliverer " + d.Deliverer, d.Time.Seconds() / sample})
			allDeliveries += d.Time.Seconds() / sample
		}
		if name == feed {
			steps = own
		}
	}
	steps = append(steps, step{"BUCKETGATE_DELIVERERS", allDeliveries / float64(e.slots)})
	if e.space.SingleWriter {
		steps = append(steps, step{"the database's one writer", allLoads + allDeliveries})
	}
	return slices.MaxFunc(steps, func(a, b step) int { return cmp.Compare(a.busy, b.busy) })
}
