package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/scripts/internal/pos"
)

// An account holds what a feed's tables have against what was published. It trusts no count of the gateway's.
type account struct {
	messages, bad int
	owed          []int32 // for each sale, the copies published less those found
	hours         map[hour]takings
	badSales      map[string]int // by payload
	strangers     int            // facts and rejects that match no message
}

type hour struct {
	start    int64
	terminal string
}

type takings struct{ sales, units, cents int }

func newAccount(messages int) *account {
	a := &account{messages: messages, owed: make([]int32, messages), hours: map[hour]takings{}, badSales: map[string]int{}}
	for message := range messages {
		i := saleOf(message)
		a.owed[i]++
		if isBad(i) {
			a.bad++
			a.badSales[string(payload(i))] = i
			continue
		}
		sale := pos.SaleAt(i)
		key := hour{sale.At.Truncate(time.Hour).Unix(), sale.Terminal}
		sum := a.hours[key]
		a.hours[key] = takings{sum.sales + 1, sum.units + sale.Quantity, sum.cents + sale.Cents}
	}
	return a
}

func (a *account) addFact(found pos.Sale) {
	if i := int(found.ID) - 1; i >= 0 && i < a.messages && !isBad(i) && found == pos.SaleAt(i) {
		a.owed[i]--
	} else {
		a.strangers++
	}
}

func (a *account) addReject(payload []byte) {
	if i, ok := a.badSales[string(payload)]; ok {
		a.owed[i]--
	} else {
		a.strangers++
	}
}

func (a *account) addHour(key hour, found takings) {
	want := a.hours[key]
	a.hours[key] = takings{want.sales - found.sales, want.units - found.units, want.cents - found.cents}
}

// balance returns the messages lost and duplicated, and all that is wrong.
func (a *account) balance() (lost, duplicated int, err error) {
	var errs []error
	for i, owed := range a.owed {
		if owed > 0 && lost == 0 || owed < 0 && duplicated == 0 {
			errs = append(errs, fmt.Errorf("txn_id %d is the first with %+d copies", i+1, -owed))
		}
		lost, duplicated = lost+max(int(owed), 0), duplicated+max(-int(owed), 0)
	}
	if a.strangers > 0 {
		errs = append(errs, fmt.Errorf("%d facts or rejects match no message", a.strangers))
	}
	var wrong int
	for _, rest := range a.hours {
		if rest != (takings{}) {
			wrong++
		}
	}
	if wrong > 0 {
		errs = append(errs, fmt.Errorf("%d of %d groups of the aggregate are wrong", wrong, len(a.hours)))
	}
	return lost, duplicated, errors.Join(errs...)
}

// audit holds every published message against facts, aggregates, rejects and the ledger, and runs verify.
func (s *site) audit(ctx context.Context) error {
	var lost, duplicated int
	var errs []error
	fmt.Printf("\n%-12s%12s%10s%10s%14s%8s%12s\n", "feed", "published", "bad", "resent", "redelivered", "lost", "duplicated")
	for _, f := range s.feeds {
		a := newAccount(int(f.published.Load()))
		if err := s.readTables(ctx, f, a); err != nil {
			return fmt.Errorf("read the tables of feed %s: %w", f.name, err)
		}
		feedLost, feedDuplicated, err := a.balance()
		redelivered, ledgerErr := s.checkLedger(ctx, f, a)
		if err := errors.Join(err, ledgerErr); err != nil {
			errs = append(errs, fmt.Errorf("feed %s: %w", f.name, err))
		}
		fmt.Printf("%-12s%12d%10d%10d%14d%8d%12d\n", f.name, a.messages, a.bad, f.resent.Load(), redelivered, feedLost, feedDuplicated)
		lost, duplicated = lost+feedLost, duplicated+feedDuplicated
	}
	_, err := s.members[0].Output(ctx, "verify")
	if err != nil {
		err = fmt.Errorf("%.1000w", err) // it may list thousands of gaps
	}
	fmt.Printf("\nmessages: %d\nlost: %d\nduplicated: %d\n", s.published(), lost, duplicated)
	if err = errors.Join(append(errs, err)...); err == nil {
		fmt.Println("facts, aggregates, rejects, the ledger and verify all agree")
	}
	return err
}

func (s *site) readTables(ctx context.Context, f *feed, a *account) error {
	seconds := "CAST(extract(epoch FROM %s) AS bigint)"
	if s.setup == embedded {
		seconds = "unixepoch(%s)"
	}
	const cents = "CAST(round(%s * 100) AS bigint)"
	var (
		sale   pos.Sale
		at     int64
		key    hour
		sum    takings
		reject []byte
	)
	return errors.Join(
		s.each(ctx, fmt.Sprintf("SELECT txn_id, terminal, product, customer, store, qty, "+cents+", "+seconds+
			" FROM %s JOIN dim_terminal USING (terminal_key) JOIN dim_item USING (item_key)", "price", "ts", f.fact()),
			[]any{&sale.ID, &sale.Terminal, &sale.Product, &sale.Customer, &sale.Store, &sale.Quantity, &sale.Cents, &at},
			func() {
				sale.At = time.Unix(at, 0).UTC()
				a.addFact(sale)
			}),
		s.each(ctx, fmt.Sprintf("SELECT "+seconds+", terminal, sales, CAST(units AS bigint), "+cents+" FROM %s", "period_start", "takings", f.aggregate()),
			[]any{&key.start, &key.terminal, &sum.sales, &sum.units, &sum.cents}, func() { a.addHour(key, sum) }),
		s.each(ctx, "SELECT payload FROM ctrl_reject WHERE feed = '"+f.name+"'", []any{&reject}, func() { a.addReject(reject) }),
	)
}

func (s *site) each(ctx context.Context, query string, fields []any, use func()) error {
	rows, err := s.db.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		use()
	}
	return rows.Err()
}

func (s *site) checkLedger(ctx context.Context, f *feed, a *account) (redelivered int, err error) {
	var messages, loaded, rejected int
	err = s.db.QueryRowContext(ctx, "SELECT message_count, loaded_count, reject_count, redelivered_count FROM ctrl_feed WHERE feed = $1", f.name).
		Scan(&messages, &loaded, &rejected, &redelivered)
	if err == nil && (messages != a.messages || loaded != a.messages-a.bad || rejected != a.bad) {
		err = fmt.Errorf("the ledger has %d messages, %d loaded and %d rejected", messages, loaded, rejected)
	}
	return redelivered, err
}
