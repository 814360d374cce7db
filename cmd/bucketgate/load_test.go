package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestBacklogFillsBuckets(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		setting       string
		buckets, size int
		origin        string
	}{{"", 5, 20_000, "the default"}, {"5000", 20, 5000, "BUCKETGATE_BUCKET_SIZE"}} {
		t.Run(fmt.Sprint(c.size), func(t *testing.T) {
			onEachDatabase(t, func(s *site) {
				s.set("LOADERS=1", "BUCKET_SIZE="+c.setting)
				s.publish("sales", sales(100_000)...)
				s.start("run", "--drain").wait(0).expectOutput(fmt.Sprintf(`"bucket_size":"%d","from":%q`, c.size, c.origin))
				s.expect("SELECT COUNT(*), MIN(row_count), MAX(row_count) FROM ctrl_bucket", fmt.Sprint(c.buckets, c.size, c.size))
				s.expect("SELECT DISTINCT status FROM ctrl_bucket", "deleted")
				s.expectSalesOnce(100_000)
			})
		})
	}
}

// The figures are those of the first days of the UCI Online Retail data, which is not in the repository.
func TestRetailInvoices(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("FEEDS=" + s.samples("feeds/invoices.yaml")[0])
		s.run("publish", "invoices", s.samples("data/retail/invoices.jsonl")[0])
		s.run("run", "--drain")
		s.expect("SELECT COUNT(*), SUM(quantity), ROUND(SUM(amount), 3) FROM fact_invoice_line", "14419 127005 185328.791")
		s.expect("SELECT COUNT(*) FROM dim_product WHERE product_key <> 0", "2740")
		s.expect("SELECT COUNT(*), SUM(invoices), ROUND(SUM(revenue), 3) FROM country_hours", "99 539 185328.791")
		s.expect("SELECT COUNT(*) FROM customer_days", "394")
		s.expectStaged("invoices", 0)
		s.run("verify")
	})
}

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

func TestSeveralFeedsInOneProcess(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("FEEDS="+s.testdata("feeds"), "BUCKET_SIZE=40")
		s.publish("sales", sales(100)...)
		s.publish("visits", `{"door":"north"}`, `{"door":"south"}`, `{"door":"north"}`)
		s.start("run", "--drain").wait(0).expectOutput("BUCKETGATE_BUCKET_SIZE=40 has no effect")
		s.expect("SELECT feed, row_count FROM ctrl_bucket ORDER BY feed, bucket_id", "sales 40, sales 40, sales 20, visits 2, visits 1")
		s.expect("SELECT door FROM fact_visit ORDER BY door", "north, north, south")
		s.expectSalesOnce(100)
	})
}

func TestPublishSendsLinesOfAnyLength(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("NATS_URL=")
	messages := sales(2)
	long := strings.Replace(messages[1], "{", `{"note":"`+strings.Repeat("x", 3<<20)+`",`, 1)
	s.publish("sales", messages[0]+"\r", "\r", "", long, "bad\r", "")
	s.run("run", "--drain")
	s.expect("SELECT txn_id FROM fact_sales ORDER BY txn_id", "1, 2")
	s.expect("SELECT CAST(payload AS TEXT) FROM ctrl_reject", "bad")

	file := s.write("huge.jsonl", messages[0]+"\n"+strings.Repeat("x", 9<<20)+"\n"+messages[1])
	s.start("publish", "sales", file).wait(1).expectOutput("published 1 message ", "line 2 of "+file, "max_payload")
}
