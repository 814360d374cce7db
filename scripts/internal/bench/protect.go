package main

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/bucketgate/bucketgate/scripts/internal/pos"
)

//go:embed feeds/payments.yaml
var paymentsFeed string

// protectedPayments and clearPayments have the same messages and tables, so they differ only by the cost of protection.
var (
	protectedPayments = payments(paymentsFeed)
	clearPayments     = payments(strings.NewReplacer(
		"erase: [card.cvv]", "", ", protect: token", "", ", protect: mask", "").Replace(paymentsFeed))
)

func payments(feed string) *workload {
	return &workload{
		name: "payments", feed: feed, message: paymentAt,
		delivered: []tally{{table: "fact_payment", rows: "count(*)", units: "sum(quantity)", money: "sum(amount)"}},
	}
}

// paymentAt pays for a sale with one of the card networks' published test numbers.
func paymentAt(i int) ([]byte, totals) {
	cards := [...]string{"4111111111111111", "5555555555554444", "378282246310005", "6011111111111117"}
	s := pos.SaleAt(i)
	text := fmt.Appendf(nil, `{"id":%d,"at":"2026-03-01T10:00:00Z","quantity":%d,"amount":%d.%02d,"card":{"pan":%q,"cvv":"%03d"}}`,
		s.ID, s.Quantity, s.Cents/100, s.Cents%100, cards[i%len(cards)], i%1000)
	return text, totals{Rows: 1, Units: int64(s.Quantity), Cents: int64(s.Cents)}
}

func protectionCases(n int) []benchCase {
	inClear, protected := scene{workload: clearPayments, queued: n}, scene{workload: protectedPayments, queued: n}
	key := "SECRET_KEY=" + strings.Repeat("01", 32)
	return []benchCase{
		{"cards-clear", "Card payments in clear: load, archive, deliver, clean", inClear, archiving, true, ""},
		{
			"cards-protected", "The same with a token, a mask, erase and an encrypted archive", protected,
			func(ctx context.Context, r *rig) (sample, error) { return r.archive(ctx, key) }, true, "",
		},
	}
}
