package gateway

import (
	"context"
	"database/sql/driver"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
	"github.com/bucketgate/bucketgate/gateway/mq"
	"github.com/bucketgate/bucketgate/sink/db2/db2test"
)

func TestMQToDb2WithCrashes(t *testing.T) {
	runMQToDb2(t, "testdata/kiosks.yaml", strings.NewReplacer())
}

func TestMQToDb2WithCrashesOnTheSampleFeed(t *testing.T) {
	runMQToDb2(t, sampleFeed(t, "terminals.yaml"), strings.NewReplacer(
		kioskQueue, "DEV.QUEUE.1", "America/Halifax", "Europe/Helsinki",
		"fact_ticket", "fact_payment", "fact_item", "fact_payment_line", "kiosk_hours", "rush_hours", "article_days", "product_days",
		"dim_kiosk", "dim_till", "kiosk_key", "till_key", "dim_article", "dim_goods", "article_key", "goods_key",
		"kiosk", "terminal", "ticket_no", "receipt_no", "sold_at", "paid_at", "price", "total", "items", "lines",
		"article", "product", "pieces", "units", "cost", "amount", "tickets", "payments", "revenue", "takings"))
}

// runMQToDb2 crashes a gateway at each step. names turns the names of kiosks.yaml into those of the feed file.
func runMQToDb2(t *testing.T, feedFile string, names *strings.Replacer) {
	t.Helper()
	queue := names.Replace(kioskQueue)
	s := newSite(t, mqsim.Config{Queues: []string{queue}, MaxUncommitted: 4, MaxDepth: 10_000})
	server := s.useDb2()
	s.set("FEEDS="+feedFile, "BUCKET_SIZE=20", "MQ_CONNECTIONS=3")
	zone, err := time.LoadLocation(names.Replace("America/Halifax"))
	s.must(err)
	day := &trading{zone: zone, hours: map[string]takings{}, days: map[string]int{}}
	feed := names.Replace("kiosks")

	s.start("check").wait(0, "MQ queue "+queue, "will be created")
	for _, at := range crashes {
		s.start("publish", feed, s.file("sales.jsonl", names.Replace(day.sell(20)))).wait(0)
		s.drainUntil(server, at)
	}
	s.start("run", "--drain").wait(0)

	for query, want := range day.warehouse() {
		s.expect(names.Replace(query), want...)
	}
	s.expect("SELECT COUNT(*) FROM ctrl_feed WHERE redelivered_count > 0", "1")
	s.expect("SELECT DISTINCT status FROM ctrl_bucket WHERE message_count > 0", "deleted")
	s.expect("SELECT COUNT(*) FROM stage_"+feed, "0")
	s.start("verify").wait(0, feed+": ok")
	s.start("status").wait(0, "0 waiting")
	s.start("check").wait(0)
	if stats := s.manager.Stats(); stats.Removed != day.messages || stats.Connected > 0 {
		t.Errorf("of %d messages, the queue manager has seen %+v", day.messages, stats)
	}
}

func TestARefusedDb2PasswordIsNamedAndHidden(t *testing.T) {
	s := newSite(t, mqsim.Config{})
	address, err := url.Parse(s.useDb2().URL)
	s.must(err)
	address.User = url.UserPassword(address.User.Username(), "swordfish")
	s.set("DATABASE_URL=" + address.String())
	s.secrets = append(s.secrets, "swordfish")
	for _, command := range []string{"check", "run", "status", "verify"} {
		s.start(command).wait(2, "BUCKETGATE_DATABASE_URL", "SQL30082N")
	}
}

func TestAGatewayTakesNoMessageThroughAClientThatAltersValues(t *testing.T) {
	s := newSite(t, mqsim.Config{Queues: []string{kioskQueue}, MaxUncommitted: 100, MaxDepth: 100})
	server := s.useDb2()
	s.set("FEEDS=testdata/kiosks.yaml")
	day := &trading{zone: time.UTC, hours: map[string]takings{}, days: map[string]int{}}
	s.start("publish", "kiosks", s.file("sales.jsonl", day.sell(20))).wait(0)
	server.SetClient(db2test.Client{Send: func(v driver.Value) driver.Value {
		if text, ok := v.(string); ok {
			return strings.ReplaceAll(text, "ä", "?")
		}
		return v
	}})
	s.start("run", "--drain").wait(2, "cannot store non-ASCII text")
	if stats := s.manager.Stats(); stats.Removed > 0 {
		t.Errorf("the queue manager has seen %+v", stats)
	}

	server.SetClient(db2test.Client{})
	s.start("run", "--drain").wait(0)
	s.start("forecast").wait(0, "USERSPACE1", "24 MiB used")
	_, err := s.db.ExecContext(t.Context(), "UPDATE standin.mon_get_tablespace SET tbsp_free_pages = 1, tbsp_auto_resize_enabled = 0")
	s.must(err)
	s.start("forecast").wait(1, "the tablespace USERSPACE1 fills up first")
}

func (s *site) useDb2() *db2test.Server {
	server := db2test.New(s.t)
	s.set("DATABASE_URL=" + server.URL + "?schema=shop")
	s.schema = "shop."
	s.connect(db2test.Connect(server.URL))
	address, err := url.Parse(server.URL)
	s.must(err)
	// A password equal to the user name is no secret.
	if password, _ := address.User.Password(); password != address.User.Username() {
		s.secrets = append(s.secrets, password)
	}
	return server
}

// crash is a place to crash at: a statement, the commit of its transaction, or a step of MQ.
type crash struct {
	statement       string
	commit, applied bool
	step            mqsim.Step
}

const writesRows = `INSERT INTO \S*STAGE_`

var crashes = []crash{
	{statement: "ADD PARTITION", applied: true},
	{statement: writesRows, applied: true},
	{statement: writesRows, commit: true},
	{statement: writesRows, commit: true, applied: true},
	{step: mqsim.Commit},
	{step: mqsim.Committed},
	{statement: `INSERT INTO \S*FACT_`, commit: true, applied: true},
	{statement: `MERGE INTO \S*_HOURS`, applied: true},
	{statement: `MERGE INTO \S*_DAYS`, commit: true, applied: true},
	{statement: "DETACH PARTITION", commit: true, applied: true},
	{statement: "DROP TABLE", applied: true},
}

// drainUntil runs a gateway that dies at a place: from then on, nothing that it sends reaches either server.
func (s *site) drainUntil(server *db2test.Server, at crash) {
	s.t.Helper()
	ctx, stop := context.WithCancel(s.t.Context())
	var dead atomic.Bool
	die := sync.OnceFunc(func() {
		dead.Store(true)
		s.manager.DropConnections()()
		stop()
	})
	matches := regexp.MustCompile("(?i)" + at.statement).MatchString
	server.Intercept(func(step db2test.Step) db2test.Fault {
		reached := matches(step.Statement)
		if at.commit {
			reached = step.Statement == "COMMIT" && slices.ContainsFunc(step.Earlier, matches)
		}
		switch {
		case dead.Load():
			return db2test.Fault{Message: db2test.ConnectionLost}
		case at.statement != "" && reached:
			die()
			return db2test.Fault{Message: db2test.ConnectionLost, Applied: at.applied}
		}
		return db2test.Fault{}
	})
	s.manager.Inject(func(step mqsim.Step) mq.Reason {
		if at.statement == "" && step == at.step {
			die()
		}
		if dead.Load() {
			return mqi.ConnectionBroken
		}
		return 0
	})
	s.startUnder(ctx, stop, "run", "--drain").wait(0)
	if !dead.Load() {
		s.t.Fatalf("the gateway never reached %+v", at)
	}
	server.Intercept(nil)
	s.manager.Inject(nil)
}

// trading generates messages, and computes what the warehouse must contain.
type trading struct {
	zone                     *time.Location
	messages, repeats, wrong int
	sent                     []string
	tickets, items           []string
	hours                    map[string]takings
	days                     map[string]int
}

type takings struct{ tickets, cents int }

func money(cents int) string { return fmt.Sprintf("%d.%02d", cents/100, cents%100) }

func instant(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// sell returns lines of new tickets with up to three items, of two resends, and of one ticket with a bad item.
func (d *trading) sell(tickets int) string {
	from := len(d.sent)
	for range tickets {
		d.sent = append(d.sent, d.ticket(len(d.sent)))
	}
	bad := `{"kiosk":"K0","ticket_no":-1,"sold_at":"2026-02-01 12:00:00","items":[{"pieces":1},{"pieces":"two"}]}`
	d.messages, d.repeats, d.wrong = d.messages+tickets+3, d.repeats+2, d.wrong+1
	return strings.Join(slices.Concat(d.sent[from:], []string{d.sent[from/2], d.sent[len(d.sent)-1], bad}), "\n")
}

// ticket numbers repeat from kiosk to kiosk, so that only the whole key tells a resend.
func (d *trading) ticket(n int) string {
	kiosk, number := fmt.Sprint("K", n%3), n/3
	at := time.Date(2026, time.February, 1, 20, 11*n, 0, 0, d.zone)
	midnight := time.Date(at.Year(), at.Month(), at.Day(), 0, 0, 0, 0, d.zone)
	var items []string
	var price int
	for i := range n % 4 {
		article, pieces, cost := fmt.Sprint("A", (n+i)%5), 1+i, 95+7*n+i
		items, price = append(items, fmt.Sprintf(`{"article":%q,"pieces":%d,"cost":%s}`, article, pieces, money(cost))), price+cost
		d.items = append(d.items, fmt.Sprintf("%s %d %s %d %s", kiosk, number, article, pieces, money(cost)))
		d.days[instant(midnight)+" "+article] += pieces
	}
	d.tickets = append(d.tickets, fmt.Sprintf("%s %d %s %s", kiosk, number, instant(at), money(price)))
	hour := instant(at.Truncate(time.Hour)) + " " + kiosk
	d.hours[hour] = takings{d.hours[hour].tickets + 1, d.hours[hour].cents + price}
	return fmt.Sprintf(`{"kiosk":%q,"ticket_no":%d,"sold_at":%q,"price":%s,"items":[%s]}`,
		kiosk, number, at.Format(time.DateTime), money(price), strings.Join(items, ","))
}

// warehouse gives the rows that each query must return.
func (d *trading) warehouse() map[string][]string {
	var hours, days []string
	for group, sum := range d.hours {
		hours = append(hours, fmt.Sprintf("%s %d %s", group, sum.tickets, money(sum.cents)))
	}
	for group, pieces := range d.days {
		days = append(days, fmt.Sprintf("%s %d", group, pieces))
	}
	const byKiosk, byArticle = " JOIN dim_kiosk k ON k.kiosk_key = f.kiosk_key", " JOIN dim_article a ON a.article_key = f.article_key"
	return map[string][]string{
		"SELECT k.kiosk, f.ticket_no, f.sold_at, f.price FROM fact_ticket f" + byKiosk:                    d.tickets,
		"SELECT k.kiosk, f.ticket_no, a.article, f.pieces, f.cost FROM fact_item f" + byKiosk + byArticle: d.items,
		"SELECT period_start, kiosk, tickets, revenue FROM kiosk_hours":                                   hours,
		"SELECT period_start, article, pieces FROM article_days":                                          days,
		"SELECT kiosk FROM dim_kiosk WHERE kiosk_key <> 0":                                                {"K0", "K1", "K2"},
		"SELECT message_count, loaded_count, repeated_count, reject_count FROM ctrl_feed":                 {fmt.Sprint(d.messages, len(d.tickets), d.repeats, d.wrong)},
		"SELECT COUNT(*) FROM ctrl_reject":                                                                {fmt.Sprint(d.wrong)},
	}
}
