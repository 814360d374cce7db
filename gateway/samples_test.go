package gateway

import (
	"strings"
	"testing"
)

func TestTheSampleTillsCloseTheirDay(t *testing.T) {
	feed := sampleFeed(t, "tills.yaml")
	onEachDatabase(t, func(s *site, _ string) {
		s.set("FEEDS=" + feed)
		s.start("load", "tills", s.file("day.jsonl", `{"kind":"sale","till":"A","at":"2026-04-02T09:00:00Z","seq":7,"total":2.50}
{"kind":"sale","till":"A","at":"2026-04-02T11:00:00Z","seq":9,"total":4.00}
{"kind":"z","till":"A","at":"2026-04-02T21:00:00Z","z_count":3,"z_total":7.75}`)).wait(0)
		s.start("reconcile", "tills").wait(1, "seq 8 is missing", "1.25 short")

		const late = `{"kind":"sale","till":"A","at":"2026-04-02T10:00:00Z","seq":8,"total":1.25}`
		s.start("load", "tills", s.file("late.jsonl", late)).wait(0)
		s.start("reconcile", "tills").wait(0, "2026-04-02: complete")
		s.start("verify").wait(0, "tills: ok")
	})
}

func TestTheSampleCardsAreProtected(t *testing.T) {
	feed := sampleFeed(t, "cards.yaml")
	onEachDatabase(t, func(s *site, _ string) {
		s.set("FEEDS="+feed, "SECRET_KEY="+strings.Repeat("5a", 32))
		s.start("load", "cards", s.file("cards.jsonl", `{"txn_id":1,"at":"2026-04-02T09:00:00Z","card":{"pan":"5555555555554444"}}
{"txn_id":2,"at":"2026-04-02T09:01:00Z","card":{"pan":"5555 5555 5555 4444","cvv":"737"}}`)).wait(0)
		s.expect("SELECT COUNT(*), COUNT(DISTINCT card_token) FROM fact_card_payment", "2 1")
		s.expect("SELECT card_shown FROM fact_card_payment WHERE txn_id = 1", "************4444")
		s.start("verify").wait(0, "cards: ok")
	})
}
