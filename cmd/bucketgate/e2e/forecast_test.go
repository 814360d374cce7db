package e2e

import (
	"math"
	"net/http"
	"testing"
	"time"
)

type forecast struct {
	UsedBytes float64 `json:"used_bytes"`
	Feeds     []struct {
		Rows      float64 `json:"rows_per_day"`
		Bytes     float64 `json:"bytes_per_day"`
		Warehouse float64 `json:"warehouse_growth_bytes_per_day"`
		Backlog   int
		CatchUp   float64 `json:"catch_up_seconds"`
	}
}

// ageLog makes the bucket log half a day long.
func (s *site) ageLog() {
	s.t.Helper()
	s.exec("UPDATE ctrl_bucket SET opened_at = '" + time.Now().UTC().Add(-12*time.Hour).Format(time.DateTime) + map[bool]string{true: "Z"}[s.isPostgres()] + "'")
}

func TestTheForecastMatchesWhatTheDatabaseTakes(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		const count = 20_000
		var empty, f forecast
		s.run("run", "--drain")
		s.report(&empty, "forecast")
		messages, bytes := sales(count), 0
		for _, message := range messages {
			bytes += len(message)
		}
		s.publish("sales", messages...)
		s.run("run", "--drain")
		s.publish("sales", messages[:7]...)
		s.ageLog()
		s.report(&f, "forecast")

		taken := f.UsedBytes - empty.UsedBytes
		feed := f.Feeds[0]
		for what, c := range map[string]struct{ got, want, factor float64 }{
			"rows": {feed.Rows, 2 * count, 1.01}, "bytes": {feed.Bytes, 2 * float64(bytes), 1.01}, "growth": {feed.Warehouse, 2 * taken, 1.5},
		} {
			s.t.Logf("%s a day: %.0f, and really %.0f", what, c.got, c.want)
			if !(math.Abs(math.Log(c.got/c.want)) <= math.Log(c.factor)) {
				s.t.Errorf("%s a day is off by more than a factor of %g", what, c.factor)
			}
		}
		if feed.Backlog != 7 || feed.CatchUp <= 0 {
			s.t.Errorf("with 7 messages queued: %+v", feed)
		}
	})
}

func TestTheForecastAlertsFromTheCommandAndFromAGateway(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.publish("sales", sales(100)...)
	s.run("run", "--drain")
	s.ageLog()
	s.start("forecast", "--capacity", "1GB").wait(0).expectOutput("from the last 12h", " rows, ", "headroom", " days: ")
	s.start("forecast", "--capacity", "lots").wait(2).expectOutput("--capacity")

	s.exec("UPDATE ctrl_bucket SET rows_per_sec = 100.0 / (9 * 3600)") // the load took nine of the twelve hours
	s.set("DATABASE_CAPACITY=10kB")
	s.start("forecast").wait(1).expectOutput("25% headroom", "0 B free")
	gateway := s.gateway()
	gateway.awaitLog("low_headroom")
	gateway.awaitLog("low_space")
	gateway.awaitPage("/metrics", http.StatusOK, `bucketgate_headroom_ratio{feed="sales"} 0.2`)
	s.awaitStatus(0, "WARNING", "25% headroom", "runbook: low-space")
}
