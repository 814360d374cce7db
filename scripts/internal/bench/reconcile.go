package main

import (
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/scripts/internal/pos"
)

//go:embed feeds/tills.yaml
var tillsFeed string

const (
	tills = 500
	// A till's day is its sales, a minute apart, and then its closing report.
	tillSalesPerDay = 399
)

func reconcileCases(n int) []benchCase {
	fact := tally{table: "fact_till_sale", rows: "count(*)", units: "count(*)", money: "sum(total)"}
	senders := tally{table: "reconcile_tills", rows: "sum(message_count)", units: "sum(z_count_found)", money: "sum(z_total_found)"}
	head, rest, _ := strings.Cut(tillsFeed, "reconcile:")
	_, deliverers, _ := strings.Cut(rest, "deliver:")
	plain := &workload{name: "tills", feed: head + "deliver:" + deliverers, message: tillMessageAt, delivered: []tally{fact}}
	reconciled := &workload{name: "tills", feed: tillsFeed, message: tillMessageAt, delivered: []tally{fact, senders}}
	return []benchCase{
		{"tills-plain", "Sales and closing reports of 500 tills into a fact", scene{workload: plain, queued: n}, deliver(), true, ""},
		{"tills-reconciled", "The same with reconcile", scene{workload: reconciled, queued: n}, deliver(), true, ""},
	}
}

// tillMessageAt gives each till a message in turn.
func tillMessageAt(i int) ([]byte, totals) {
	till, turn := i%tills, i/tills
	day, sale := turn/(tillSalesPerDay+1), turn%(tillSalesPerDay+1)
	at := pos.Opening.Truncate(24*time.Hour).AddDate(0, 0, day).Add(time.Duration(sale) * time.Minute).Format(time.RFC3339)
	cents := 100 + till
	if sale == tillSalesPerDay {
		return fmt.Appendf(nil, `{"kind":"z","till":"T%d","at":"%s","z_count":%d,"z_total":%d.%02d}`,
			till, at, sale, sale*cents/100, sale*cents%100), totals{}
	}
	return fmt.Appendf(nil, `{"kind":"sale","till":"T%d","at":"%s","seq":%d,"total":%d.%02d}`,
		till, at, day*tillSalesPerDay+sale+1, cents/100, cents%100), totals{Rows: 1, Units: 1, Cents: int64(cents)}
}
