package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

func TestEachBadMessageIsOneReject(t *testing.T) {
	const start = `{"ts":"2026-03-01T12:00:00Z",`
	bad := map[string][]string{ // a message, and what its reason must name
		start + `"txn_id":`:                                    {"broken JSON"},
		start + `"txn_id":901,"qty":"many"}`:                   {"qty", "many"},
		start + `"qty":1}`:                                     {"txn_id", "required"},
		start + `"txn_id":902,"terminal":"seventeen letters"}`: {"terminal", "seventeen letters"},
		start + `"txn_id":903,"qty":2147483648}`:               {"qty", "2147483648"},
		start + `"txn_id":904,"price":1.005}`:                  {"price", "1.005"},
		start + `"txn_id":905,"terminal":"A\u0000B"}`:          {"terminal", "NUL"},
		start + "\"txn_id\":906,\"terminal\":\"M\xfcll\"}":     {"terminal", "UTF-8"},
	}
	onEachDatabase(t, func(s *site) {
		good, messages := sales(len(bad)), []string{}
		for message := range bad {
			messages, good = append(messages, message, good[0]), good[1:]
		}
		s.publish("sales", messages...)
		s.run("run", "--drain")
		s.expectSalesOnce(len(bad))
		s.expect("SELECT COUNT(*), SUM(reject_count) FROM ctrl_bucket", fmt.Sprint(1, len(bad)))

		var rejects []struct {
			Reason, Payload string
			Bytes           []byte `json:"payload_base64"`
		}
		s.report(&rejects, "rejects", "list", "sales")
		reasons := map[string]string{}
		for _, r := range rejects {
			reasons[r.Payload+string(r.Bytes)] = r.Reason
		}
		for message, words := range bad {
			for _, word := range words {
				if !strings.Contains(reasons[message], word) {
					s.t.Errorf("the reason for %q is %q, which does not name %q", message, reasons[message], word)
				}
			}
		}
	})
}

func TestInputBeyondALimitIsOneReject(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.useNATS(&server.Options{MaxPayload: 20 << 20})
	feed := func(columns int) (yaml string) {
		for i := range columns - 1 {
			yaml += fmt.Sprintf("  c%d: int\n", i)
		}
		return "name: wide\nsource: {nats: {stream: WIDE, subject: wide}}\nformat: json\nrows: l\ncolumns:\n  note: text(2000000)\n" + yaml
	}
	s.useFeed(feed(1001))
	s.start("check").wait(2).expectOutput("1000")

	s.useFeed(feed(2))
	message := func(noteBytes, lines int) string {
		return `{"note":"` + strings.Repeat("x", noteBytes) + `","l":[{}` + strings.Repeat(",{}", lines-1) + "]}"
	}
	nested := `{"x":` + strings.Repeat("[", 500_000)
	s.publish("wide", message(1, 1), message(16<<20, 1), nested, message(1, 100_001), message(1<<20, 65), message(1, 2))
	s.run("run", "--drain")
	s.expect("SELECT loaded_count, row_count, reject_count FROM ctrl_feed", "2 3 4")
	for _, limit := range []string{"16MiB", "100 levels", "100000 lines", "64MiB"} {
		s.expect("SELECT COUNT(*) FROM ctrl_reject WHERE reason LIKE '%limit of "+limit+"%'", "1")
	}
	s.run("verify")
}

func TestWhatPostgreSQLCouldNotStoreIsARejectAndHoldsNothingUp(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	var columns, full strings.Builder
	for i := range 400 {
		fmt.Fprintf(&columns, "  t%d: text(20)\n", i)
		fmt.Fprintf(&full, `,"t%d":"%020d"`, i, i)
	}
	s.useFeed("name: wide\nsource: {nats: {stream: WIDE, subject: wide}}\ncolumns:\n  path: text(2000)\n  x: float\n" + columns.String() + `
deliver:
  fact_wide: {kind: fact, dimensions: {dim_path: {key: [path]}}}
  sums: {kind: aggregate, every: day, measures: {total: sum(x), mean: avg(x)}}`)
	var varied strings.Builder // so that it does not compress
	for i := range 1500 {
		varied.WriteRune(rune(0x4e00 + i*7919%20000))
	}
	s.publish("wide", `{"path":"/"`+full.String()+`}`, `{"path":"`+varied.String()+`"}`, `{"x":1.7e308}`,
		`{"path":"`+varied.String()[:2670]+`","x":1e280}`, `{"path":"/","x":1e280,"t0":"a"}`)
	s.run("run", "--drain")
	s.expect("SELECT count(*) FROM fact_wide", "2")
	for _, reason := range []string{"a row of stage_wide takes", "the key of dim_path", "out of range for float"} {
		s.expect("SELECT count(*) FROM ctrl_reject WHERE reason LIKE '%"+reason+"%'", "1")
	}
}

func TestRejectsAreMendedByAReplay(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.useFeed(fmt.Sprintf(takingsFeed, "{path: '*.csv'}", "int"))
		s.load("takings", s.write("a.csv", "amount;till\n5;T0\n9007199254740993;T1\n9223372036854775807;T2\n9223372036854775808;T3\n1;\x1b[2J long name\n"))
		list := s.start("rejects", "list", "takings").wait(0)
		list.expectOutput(`3 rejects: column "amount"`, `1 reject: column "till"`, "a.csv:5", `1;\u001b[2J`)

		s.useFeed(fmt.Sprintf(takingsFeed, "{path: '*.csv'}", "bigint"))
		s.start("rejects", "replay", "takings").wait(0).expectOutput("4 messages = 2 loaded + 2 rejected")
		s.start("rejects", "replay", "takings").wait(0).expectOutput("2 messages = 0 loaded + 2 rejected")
		s.expect("SELECT till, amount FROM fact_taking ORDER BY till", "T0 5, T1 9007199254740993, T2 9223372036854775807")
		s.expect("SELECT COUNT(*) FROM ctrl_reject WHERE origin LIKE '%a.csv:5' AND reason LIKE '%bigint%'", "1")
		s.start("verify").wait(0).expectOutput("5 messages = 3 loaded + 2 rejected")
	})
}

func TestKilledAndRivalReplaysLoadEachRejectOnce(t *testing.T) {
	const rejects = 6000
	onEachDatabase(t, func(s *site) {
		var rows strings.Builder
		for i := range rejects {
			fmt.Fprintf(&rows, "T1,%d\n", 1<<40+i)
		}
		s.useFeed(fmt.Sprintf(takingsFeed, "{path: '*.csv'}", "int"))
		s.load("takings", s.write("a.csv", "till,amount\n"+rows.String()))

		s.useFeed(fmt.Sprintf(takingsFeed, "{path: '*.csv'}", "bigint"))
		s.set("BUCKET_SIZE=5")
		s.killMidway(3, "rejects", "replay", "takings")
		s.expect("SELECT message_count FROM ctrl_feed WHERE loaded_count > 0 AND reject_count > 0", fmt.Sprint(rejects))
		s.set("BUCKET_SIZE=500")
		first, second := s.start("rejects", "replay", "takings"), s.start("rejects", "replay", "takings")
		first.wait(0)
		second.wait(0)
		s.expect("SELECT COUNT(*), COUNT(DISTINCT amount) FROM fact_taking", fmt.Sprint(rejects, rejects))
		s.start("verify").wait(0).expectOutput("6,000 messages = 6,000 loaded + 0 rejected")
	})
}
