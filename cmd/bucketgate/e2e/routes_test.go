package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheCommandsAndTheRoutesAgree(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("BUCKET_SIZE=5")
	s.publish("sales", append([]string{"{"}, sales(10)...)...)
	s.run("run", "--drain")
	gateway := s.gateway()
	route := func(into any, path string) {
		t.Helper()
		s.must(json.Unmarshal([]byte(gateway.awaitPage(path, http.StatusOK, "sales")), into))
	}
	var printed, served struct{ Feeds []map[string]any }
	s.report(&printed, "status")
	route(&served, "/api/status?feed=sales")
	for _, key := range []string{"healthy", "problems", "queue", "ledger", "deliverers", "newest_buckets", "newest_rejects"} {
		if diff := cmp.Diff(printed.Feeds[0][key], served.Feeds[0][key]); diff != "" || served.Feeds[0][key] == nil {
			t.Errorf("%s is missing, or differs (-printed +served):\n%s", key, diff)
		}
	}
	var found, fetched []any
	s.report(&found, "buckets", "sales", "--message", "7", "--status", "deleted", "--since", "1h")
	route(&fetched, "/api/buckets?feed=sales&message=7&status=deleted&since=1h")
	if diff := cmp.Diff(found, fetched); diff != "" || len(found) != 1 {
		t.Errorf("found %d buckets (-printed +served):\n%s", len(found), diff)
	}
	gateway.awaitPage("/api/buckets?since=yesterday", http.StatusBadRequest, "is no time")
	gateway.awaitPage("/api/buckets?limit=0", http.StatusBadRequest, "limit")
	gateway.awaitPage("/api/status?feed=sale", http.StatusNotFound, "no feed named")
}

func TestBucketsAreFilteredAndFound(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("BUCKET_SIZE=5")
		s.publish("sales", sales(10)...)
		s.run("run", "--drain")
		s.set("ROLES=loader")
		s.publish("sales", sales(12)[10:]...)
		s.run("run", "--drain")
		s.write("day.jsonl", strings.Join(sales(19)[12:], "\n"))
		expect := func(want string, args ...string) {
			s.t.Helper()
			var buckets []struct {
				ID int `json:"bucket_id"`
			}
			s.report(&buckets, append([]string{"buckets", "sales"}, args...)...)
			if got := fmt.Sprint(buckets); got != want {
				s.t.Errorf("%v gives %s, want %s", args, got, want)
			}
		}
		expect("[{3}]", "--status", "loaded,delivering")
		expect("[]", "--until", "1h")
		expect("[{1} {2} {3}]", "--since", "2020-01-01")
		expect("[{2}]", "--message", "6")
		s.set("ROLES=")
		s.run("load", "sales", "day.jsonl")
		expect("[{2}]", "--message", "SALES#6")
		expect("[{5}]", "--message", "day.jsonl#6")
		s.start("buckets", "sales", "--message", "13").wait(1).expectOutput("may still be queued")
		s.start("buckets", "--message", "1").wait(2).expectOutput("name the feed")
		s.start("buckets", "--status", "done").wait(2).expectOutput("delivered")
	})
}
