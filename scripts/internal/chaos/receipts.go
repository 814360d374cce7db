package main

import (
	"context"
	_ "embed"
	"fmt"
	"iter"
	"strings"

	"github.com/bucketgate/bucketgate/scripts/internal/pos"
)

//go:embed receipts.yaml
var receiptsFile string

// ownTables stand for a warehouse that was there before the gateway. The tenders have no key, so that a duplicate
// reaches the audit.
const ownTables = `CREATE TABLE own_methods (method_id integer PRIMARY KEY, method text UNIQUE);
	INSERT INTO own_methods VALUES (1, 'card'), (2, 'cash');
	CREATE TABLE own_tenders (txn_id bigint, method_id integer NOT NULL, cents integer, load_id bigint);
	CREATE TABLE own_tills (terminal text PRIMARY KEY, txn_id bigint NOT NULL, coupon bigint)`

func (s *site) makeOwnTables(ctx context.Context) error {
	statements := ownTables
	if s.setup != embedded {
		statements += "; GRANT SELECT, INSERT, UPDATE, DELETE ON own_methods, own_tenders, own_tills TO " + databaseUser
	}
	_, err := s.db.ExecContext(ctx, statements)
	return err
}

type tender struct {
	method string
	cents  int
}

// tendersOf splits every other sale between card and cash.
func tendersOf(sale pos.Sale) []tender {
	if sale.ID%2 == 0 {
		return []tender{{"card", sale.Cents - 50}, {"cash", 50}}
	}
	return []tender{{"card", sale.Cents}}
}

func hasCoupon(sale pos.Sale) bool { return sale.ID%3 == 0 }

// receiptJSON returns a sale's message with its tenders, a line for each unit, and perhaps a coupon.
func receiptJSON(sale pos.Sale) []byte {
	var lines, tenders []string
	for line := range sale.Quantity {
		lines = append(lines, fmt.Sprintf(`{"no":%d}`, line))
	}
	for _, t := range tendersOf(sale) {
		tenders = append(tenders, fmt.Sprintf(`{"method":%q,"cents":%d}`, t.method, t.cents))
	}
	text := fmt.Appendf(nil, `{"lines":[%s],"tenders":[%s],`, strings.Join(lines, ","), strings.Join(tenders, ","))
	if hasCoupon(sale) {
		text = fmt.Appendf(text, `"coupon":%d,`, sale.ID)
	}
	return append(text, sale.JSON()[1:]...)
}

func receiptPlaces() []place {
	return []place{
		rowsOf("fact_lines", "SELECT txn_id || ' ' || line_no FROM fact_lines", receiptLines),
		rowsOf("tenders", "SELECT txn_id || ' ' || method || ' ' || cents FROM own_tenders JOIN own_methods USING (method_id)",
			receiptTenders),
		rowsOf("tills", "SELECT terminal || ' ' || txn_id || ' ' || coalesce(coupon, 0) FROM own_tills", tillStates),
	}
}

func receiptLines(sales iter.Seq[pos.Sale]) (rows []string) {
	for sale := range sales {
		for line := range sale.Quantity {
			rows = append(rows, fmt.Sprint(sale.ID, " ", line))
		}
	}
	return rows
}

func receiptTenders(sales iter.Seq[pos.Sale]) (rows []string) {
	for sale := range sales {
		for _, t := range tendersOf(sale) {
			rows = append(rows, fmt.Sprintf("%d %s %d", sale.ID, t.method, t.cents))
		}
	}
	return rows
}

// tillStates returns each terminal's last sale and its last coupon. Every eleventh sale deletes its terminal's row.
func tillStates(sales iter.Seq[pos.Sale]) (rows []string) {
	last, coupons := map[string]int64{}, map[string]int64{}
	for sale := range sales {
		last[sale.Terminal] = sale.ID
		if hasCoupon(sale) {
			coupons[sale.Terminal] = sale.ID
		}
		if sale.ID%11 == 0 {
			delete(last, sale.Terminal)
			delete(coupons, sale.Terminal)
		}
	}
	for terminal, id := range last {
		rows = append(rows, fmt.Sprintf("%s %d %d", terminal, id, coupons[terminal]))
	}
	return rows
}
