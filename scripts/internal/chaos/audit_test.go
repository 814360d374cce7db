package main

import (
	"database/sql"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/scripts/internal/pos"
)

const none = -1

func testFeed(name string, published int64) *feed {
	f := (&site{options: new(options), application: &application{url: "sqlite:application.db"}}).newFeed(name)
	f.published.Store(published)
	return f
}

// filledAccount returns an account in which every place has each message once, except that the named place lacks one.
func filledAccount(f *feed, place string, skipped int) *account {
	a := newAccount(f)
	var loaded []int
	for message := range a.messages {
		switch i := saleOf(message); {
		case f.isFiltered(i) && !f.isRejected(i):
		case !f.isRejected(i):
			loaded = append(loaded, message)
		case message != skipped:
			a.addReject(f.payload(i))
		}
	}
	for _, p := range f.places {
		var sales []pos.Sale
		for _, message := range loaded {
			if p.name != place || message != skipped {
				sales = append(sales, pos.SaleAt(saleOf(message)))
			}
		}
		if p.derive != nil {
			for _, row := range p.derive(slices.Values(sales)) {
				a.books[p.name].addRow(row)
			}
			continue
		}
		for _, sale := range sales {
			a.books[p.name].addSale(sale)
		}
	}
	return a
}

func TestTheAuditFindsEachKindOfDamage(t *testing.T) {
	const fact = "fact_fanout"
	altered := pos.SaleAt(5)
	altered.Cents++
	add := func(sale pos.Sale) func(*account) { return func(a *account) { a.books[fact].addSale(sale) } }
	for name, c := range map[string]struct {
		skipped          int
		damage           func(*account)
		lost, duplicated int
		complaint        string
	}{
		"nothing":                  {skipped: none},
		"a twin taken for a copy":  {skipped: 99, lost: 1, complaint: "txn_id 99 "},
		"a lost reject":            {skipped: 650, lost: 1, complaint: "txn_id 651 "},
		"a loss that a copy hides": {5, add(pos.SaleAt(7)), 1, 1, "txn_id 8 "},
		"a reject twice":           {none, func(a *account) { a.addReject(testFeed(fanout, 0).payload(650)) }, 0, 1, "txn_id 651 "},
		"a wrong copied price":     {5, add(altered), 1, 0, "match no message"},
		"a good message rejected":  {5, func(a *account) { a.addReject(testFeed(fanout, 0).payload(5)) }, 1, 0, "match no message"},
		"a filtered sale loaded":   {none, add(pos.SaleAt(6)), 0, 1, "txn_id 7 "},
		"a job's turn run twice":   {none, func(a *account) { a.books["note_turn"].addRow("runs of a turn: 2") }, 0, 0, "note_turn"},
	} {
		a := filledAccount(testFeed(fanout, 2000), fact, c.skipped)
		if c.damage != nil {
			c.damage(a)
		}
		lost, duplicated, err := a.balance()
		if lost != c.lost || duplicated != c.duplicated || (err == nil) != (c.complaint == "") || err != nil && !strings.Contains(err.Error(), c.complaint) {
			t.Errorf("%s: lost %d, duplicated %d, error %v", name, lost, duplicated, err)
		}
	}
}

func TestEveryPlaceMissesOneSale(t *testing.T) {
	for _, f := range []*feed{testFeed(fanout, 2000), testFeed(captured, 2000), testFeed(receipts, 2000)} {
		for _, p := range f.places {
			if p.name == "note_turn" { // it does not depend on sales
				continue
			}
			if _, _, err := filledAccount(f, p.name, 1991).balance(); err == nil || !strings.HasPrefix(err.Error(), p.name+": ") {
				t.Errorf("%s lacks a sale, and the audit says %v", p.name, err)
			}
		}
	}
}

func TestDimensionsAreDerivedFromSales(t *testing.T) {
	sale := func(id int64, terminal string, cents int) pos.Sale {
		return pos.Sale{ID: id, Terminal: terminal, Cents: cents, At: time.Unix(id, 0)}
	}
	sales := slices.Values([]pos.Sale{sale(1, "A", 5), sale(2, "A", 5), sale(3, "B", 9), sale(3, "B", 9), sale(4, "A", 7), sale(5, "A", 5)})
	for want, derive := range map[string]func(iter.Seq[pos.Sale]) []string{
		"A 5 1 4, A 5 5 0, A 7 4 5, B 9 3 0": tariffVersions,
		"A 5, B 3 deleted":                   lastSales,
	} {
		if got := strings.Join(slices.Sorted(slices.Values(derive(sales))), ", "); got != want {
			t.Errorf("rows %s, want %s", got, want)
		}
	}
}

func sentJSON(i int) string {
	s := pos.SaleAt(i)
	price := fmt.Sprintf("%d.%02d", s.Cents/100, s.Cents%100)
	return strings.Replace(string(s.JSON()), price, `"`+price+`"`, 1)
}

func TestOnlyARepeatUnderTheSameIDIsForgiven(t *testing.T) {
	first, second := sentRow{"a", sentJSON(0)}, sentRow{"b", sentJSON(1)}
	for name, c := range map[string]struct {
		rows []sentRow
		want string
	}{
		"the same id":       {[]sentRow{first, second, first}, ""},
		"another id":        {[]sentRow{first, second, {"c", first.body}}, "txn_id 1 is the first with +1 copies"},
		"an id used twice":  {[]sentRow{first, second, {"a", second.body}}, "1 rows match no message"},
		"a row that is not": {[]sentRow{first}, "txn_id 2 is the first with -1 copies"},
	} {
		b := &book{sales: []int32{1, 1}}
		must(t, readDownstream(t.Context(), &site{downstream: c.rows}, b))
		if _, _, complaints := b.balance(); strings.Join(complaints, "; ") != c.want {
			t.Errorf("%s: complaints %q, want %q", name, complaints, c.want)
		}
	}
}

func TestATornExportIsFoundAndAHiddenOneIsNot(t *testing.T) {
	s, b := &site{dir: t.TempDir()}, &book{sales: []int32{1, 1}}
	must(t, os.Mkdir(s.path("exports"), 0o700))
	must(t, os.WriteFile(s.path("exports/1.jsonl"), []byte(sentJSON(0)+"\n"+sentJSON(1)[:40]), 0o600))
	must(t, os.WriteFile(s.path("exports/.1.jsonl"), []byte(sentJSON(0)+"\n"), 0o600))
	must(t, readExports(t.Context(), s, b))
	if lost, duplicated, _ := b.balance(); lost != 1 || duplicated != 0 || b.strangers != 1 {
		t.Errorf("lost %d, duplicated %d, strangers %d", lost, duplicated, b.strangers)
	}
}

func TestTheApplicationMakesEachChangeOnce(t *testing.T) {
	ctx := t.Context()
	db, err := sql.Open("sqlite", t.TempDir()+"/application.db")
	must(t, err)
	defer db.Close()
	_, err = db.ExecContext(ctx, applicationTables+"; CREATE TABLE changes (txn_id)")
	must(t, err)
	for event, row := range map[string]string{"INSERT": "new", "UPDATE": "new", "DELETE": "old"} {
		_, err = db.ExecContext(ctx, fmt.Sprintf("CREATE TRIGGER on_%[1]s AFTER %[1]s ON last_sales BEGIN INSERT INTO changes VALUES (%s.txn_id); END", event, row))
		must(t, err)
	}
	a := &application{db: db, oneWriter: true}
	for _, messages := range [][]int{{97, 98, 99}, {97, 98, 99}, {597}} { // the second batch is a retry after a lost answer
		_, err := a.send(ctx, messages)
		must(t, err)
	}
	var changes string
	must(t, db.QueryRowContext(ctx, "SELECT group_concat(txn_id ORDER BY txn_id) FROM changes").Scan(&changes))
	if want := "98,99,99,598"; changes != want {
		t.Errorf("changes of the sales %s, want %s", changes, want)
	}
}
