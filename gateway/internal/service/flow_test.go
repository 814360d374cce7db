package service_test

import (
	"database/sql"
	"fmt"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/builtin"
	"github.com/bucketgate/bucketgate/gateway/internal/base/config"
	"github.com/bucketgate/bucketgate/gateway/internal/service"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control/action"
	"github.com/bucketgate/bucketgate/sink/sqlite"
)

// flowing is a running gateway on a fake clock, which advances only while everything waits.
type flowing struct {
	*world
	manager *mqsim.Manager
	source  source.Source
	store   *sink.Store
	gateway *service.Service

	mu      sync.Mutex
	commits []commit
}

type commit struct {
	bucketer.Tally
	at time.Time
}

// whileFlowing runs a test beside a gateway whose feed has some more keys.
func whileFlowing(t *testing.T, keys string, test func(*flowing)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &flowing{world: newWorld(t, queue{})}
		var err error
		f.feed, err = builtin.Parser.Parse("pay.yaml", []byte(feedFile+keys))
		must(t, err)
		f.manager, f.source = mqSource(t)
		f.store = f.open(sqlite.Database)
		settings := settings()
		settings.BucketSize, settings.BucketMaxAge = 20_000, config.Duration(5*time.Second)
		f.gateway = f.run(service.Config{
			Settings: settings, Store: f.store,
			Committed: func(tally bucketer.Tally) {
				f.mu.Lock()
				defer f.mu.Unlock()
				f.commits = append(f.commits, commit{tally, time.Now()})
			},
		}, f.source)
		time.Sleep(time.Second)
		test(f)
	})
}

func (f *flowing) put(count int) {
	for range count {
		f.sent++
		f.manager.Put("PAY", f.manager.Text(fmt.Sprintf(`{"id":%d,"till":%d,"at":"2026-03-01T12:00:00Z"}`, f.sent, f.sent%3)))
	}
}

// after waits, and returns the ledger's totals and the most that any one bucket has loaded.
func (f *flowing) after(d time.Duration) (total bucketer.Tally, largest int64) {
	time.Sleep(d)
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.commits {
		total.Add(c.Tally)
		largest = max(largest, c.Loaded)
	}
	return total, largest
}

func TestARateAllowsABurstAndThenPacesEvenly(t *testing.T) {
	for keys, burst := range map[string]int64{
		"rate: 20/s":                     20,
		"rate: {limit: 20/s, burst: 60}": 60,
		"rate: 20/s\nfilter: till == 0":  20, // filtered messages do not count towards the rate
	} {
		whileFlowing(t, keys, func(f *flowing) {
			f.put(900)
			time.Sleep(250 * time.Millisecond)
			for second := int64(0); second <= 9; second++ {
				total, largest := f.after(0)
				if want := burst + 20*second/burst*burst; total.Loaded != want || largest != burst {
					f.t.Fatalf("%s: after %d s, %d are loaded in buckets of up to %d; want %d and %d", keys, second, total.Loaded, largest, want, burst)
				}
				time.Sleep(time.Second)
			}
		})
	}
}

func TestSheddingKeepsTheBacklogUnderItsCapacity(t *testing.T) {
	const capacity = 500
	whileFlowing(t, fmt.Sprintf("rate: 30/s\nshed: {capacity: %d, keep: 25%%}", capacity), func(f *flowing) {
		var peak int64
		for tick := range 400 {
			f.put(5)
			backlog, err := f.source.Backlog(f.t.Context())
			must(f.t, err)
			peak = max(peak, backlog.Waiting+backlog.Unacknowledged)
			if total, _ := f.after(100 * time.Millisecond); peak <= capacity*0.8 && total.Shed > 0 {
				f.t.Fatalf("%d are shed at tick %d, though the backlog has been %d at most", total.Shed, tick, peak)
			}
		}
		total, _ := f.after(25 * time.Second)
		if peak >= capacity || total.Shed == 0 || total.Messages != int64(f.sent) || !total.Balances() {
			f.t.Errorf("the backlog's peak was %d, and of %d messages the ledger has %+v", peak, f.sent, total)
		}

		db, err := sql.Open("sqlite", f.path)
		must(f.t, err)
		defer db.Close()
		var estimate float64
		must(f.t, db.QueryRowContext(f.t.Context(), "SELECT SUM(1 / sample_rate) FROM fact_pay JOIN ctrl_bucket USING (bucket_id)").Scan(&estimate))
		// The messages shed are three in four of those sampled, and each of those adds 3 to the variance.
		if deviation := math.Sqrt(4 * float64(total.Shed)); math.Abs(estimate-float64(f.sent)) > 6*deviation {
			f.t.Errorf("%d messages are estimated as %v", f.sent, estimate)
		}
	})
}

func TestNeitherASlowRateNorAPauseIsAStall(t *testing.T) {
	whileFlowing(t, "rate: 1/min", func(f *flowing) {
		expect := func(seconds int, loaded int64) {
			for range seconds {
				time.Sleep(time.Second)
				if len(f.gateway.Problems()) > 0 {
					f.t.Fatal(f.gateway.Problems())
				}
			}
			if total, _ := f.after(0); total.Loaded != loaded {
				f.t.Fatalf("%d messages are loaded, want %d", total.Loaded, loaded)
			}
		}
		f.put(5)
		expect(65, 2)
		_, err := action.Pause(f.t.Context(), f.store, "pay", "", action.Author{})
		must(f.t, err)
		expect(120, 2)
		_, err = action.Resume(f.t.Context(), f.store, "pay", "", action.Author{})
		must(f.t, err)
		expect(5, 3)
	})
}
