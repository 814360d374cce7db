package gateway

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestReceiptsFromThreeZonesAddUp(t *testing.T) { runReceipts(t, "testdata/receipts.yaml") }

func TestReceiptsAddUpOnTheSampleFeed(t *testing.T) {
	runReceipts(t, sampleFeed(t, "receipts.yaml"))
}

func runReceipts(t *testing.T, feedFile string) {
	t.Helper()
	onEachDatabase(t, func(s *site, database string) {
		s.set("FEEDS="+feedFile, "LOG_LEVEL=info")
		chain := newChain(s)
		for n := range 10_000 {
			chain.sell(n)
		}
		file := chain.file.String() +
			`{"txn_id":"short","store":"HEL","at":"2026-03-02 12:00","total":5,"lines":[{"net":5}],"payment":{"tenders":[{"amount":4}]}}
{"txn_id":"lost","store":"HEL","at":"2026-03-02 12:00","total":0,"zone":"Europe/Atlantis"}`
		s.start("load", "receipts", s.file("receipts.jsonl", file)).wait(0)

		off := `"off"` // a reserved word
		if database == "db2" {
			off = strings.ToUpper(off)
		}
		const cents = "CAST(ROUND(%s * 100) AS BIGINT)"
		total := func(column string) string { return "SUM(" + fmt.Sprintf(cents, column) + ")" }
		s.expect("SELECT store, CAST(business_day AS VARCHAR(10)), method, "+fmt.Sprintf(cents, "takings")+" FROM store_days",
			totalRows(chain.days, 3)...)
		s.expect("SELECT store, "+fmt.Sprintf(cents, "takings")+" FROM store_weeks", totalRows(chain.weeks, 1)...)
		s.expect("SELECT COUNT(*), COUNT(extra), MAX(CAST(extra AS VARCHAR(20))) FROM fact_receipt", `10000 10000 {"lane":3}`)
		s.expect("SELECT SUM(line_no), "+total("net")+" FROM fact_receipt_line", fmt.Sprint(chain.lineNumbers, chain.net))
		s.expect("SELECT SUM(line_no), "+total(off)+" FROM fact_discount", fmt.Sprint(chain.discountedLines, chain.off))
		s.expect("SELECT "+total("paid")+" FROM fact_card_tender", fmt.Sprint(chain.byCard))
		s.start("rejects", "list", "receipts").wait(0, "check tenders_pay_the_total", "not a known time zone")
		s.start("verify").wait(0, "receipts: ok")
	})
}

// chain makes up the receipts of three stores, and keeps its own totals in cents.
type chain struct {
	random *rand.Rand
	zones  []*time.Location
	file   strings.Builder

	days, weeks                                    map[string]int
	net, off, byCard, lineNumbers, discountedLines int
}

func newChain(s *site) *chain {
	c := &chain{random: rand.New(rand.NewPCG(17, 0)), days: map[string]int{}, weeks: map[string]int{}} //nolint:gosec // made-up sales
	for _, name := range []string{"Europe/Helsinki", "America/Havana", "Asia/Kathmandu"} {
		zone, err := time.LoadLocation(name)
		s.must(err)
		c.zones = append(c.zones, zone)
	}
	return c
}

func (c *chain) sell(n int) {
	// Havana's clocks go forward on 8 March, and Helsinki's on 29 March, at the very start of its trading day.
	start := time.Date(2026, time.March, []int{7, 28}[n%2], 12, 0, 0, 0, time.UTC)
	place := c.random.IntN(len(c.zones))
	store, zone := []string{"HEL", "HAV", "KTM"}[place], c.zones[place]
	at := start.Add(time.Duration(c.random.IntN(60*60)) * time.Minute).In(zone)
	day := time.Date(at.Year(), at.Month(), at.Day(), 0, 0, 0, 0, time.UTC)
	if at.Hour() < 4 {
		day = day.AddDate(0, 0, -1)
	}
	_, week := day.ISOWeek()

	var lines, tenders []string
	total := 0
	for i := range 1 + c.random.IntN(3) {
		net := 100 + c.random.IntN(5000)
		var discounts []string
		for range c.random.IntN(5) / 2 {
			off := 1 + c.random.IntN(50)
			discounts = append(discounts, fmt.Sprintf(`{"code":"C","off":%s}`, inEuros(off)))
			c.off, c.discountedLines = c.off+off, c.discountedLines+i+1
		}
		lines = append(lines, fmt.Sprintf(`{"discounts":[%s],"sku":"S","qty":1,"net":%s}`, strings.Join(discounts, ","), inEuros(net)))
		total, c.net, c.lineNumbers = total+net, c.net+net, c.lineNumbers+i+1
	}
	for due := total; due > 0; {
		method, paid := []string{"card", "cash", "voucher"}[c.random.IntN(3)], min(due, 1+c.random.IntN(2*total))
		tenders = append(tenders, fmt.Sprintf(`{"type":%q,"amount":%s}`, method, inEuros(paid)))
		c.days[fmt.Sprint(store, " ", day.Format(time.DateOnly), " ", method)] += paid
		if method == "card" {
			c.byCard += paid
		}
		due -= paid
	}
	c.weeks[fmt.Sprint(store, " ", week)] += total

	written := []string{at.Format(time.DateTime), at.Format(time.RFC3339), at.UTC().Format(time.RFC3339)}[n%3]
	zoneName := fmt.Sprintf("%q", zone)
	if store == "HEL" && n%5 == 0 {
		zoneName = "null"
	}
	fmt.Fprintf(&c.file, `{"txn_id":"T%d","at":%q,"lines":[%s],"payment":{"tenders":[%s]},"store":%q,"zone":%s,"total":%s,"extra":{"lane": 3}}`+"\n",
		n, written, strings.Join(lines, ","), strings.Join(tenders, ","), store, zoneName, inEuros(total))
}

func inEuros(cents int) string { return fmt.Sprintf("%d.%02d", cents/100, cents%100) }

// totalRows returns a row for each total, with the first words of its key.
func totalRows(totals map[string]int, words int) (rows []string) {
	for key, cents := range totals {
		rows = append(rows, fmt.Sprint(strings.Join(strings.Fields(key)[:words], " "), " ", cents))
	}
	return rows
}
