package main

import (
	"context"
	"database/sql"
	_ "embed"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/scripts/internal/pos"
)

//go:embed captured.yaml
var capturedFile string

const warehouseURL = "${BUCKETGATE_DATABASE_URL}"

const applicationTables = `CREATE TABLE last_sales (terminal text PRIMARY KEY, txn_id bigint, store int, ts timestamptz, product text, qty int,
	price decimal(12,2), customer text); CREATE TABLE commits (first_message bigint PRIMARY KEY)`

func capturedPlaces() []place {
	return []place{rowsOf("dim_last_sale", "SELECT terminal || ' ' || txn_id || CASE WHEN deleted_at IS NULL THEN '' ELSE ' deleted' END"+
		" FROM dim_last_sale WHERE last_sale_key <> 0", lastSales)}
}

// lastSales returns the expected rows of the application's table, including those that the application has deleted.
func lastSales(sales iter.Seq[pos.Sale]) (rows []string) {
	last := map[string]string{}
	for sale := range sales {
		row := fmt.Sprintf("%s %d", sale.Terminal, sale.ID)
		if last[sale.Terminal] == row {
			row += " deleted"
		}
		last[sale.Terminal] = row
	}
	for _, row := range last {
		rows = append(rows, row)
	}
	return rows
}

// openApplication puts the captured table in the warehouse's PostgreSQL, so that the same faults hit it. The embedded
// setup uses a separate SQLite file.
func (s *site) openApplication(context.Context) error {
	s.application = &application{db: s.db, url: warehouseURL}
	if s.setup != embedded {
		return nil
	}
	path := s.path("application.db")
	db, err := sql.Open("sqlite", "file:"+path+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)")
	if err == nil {
		s.application = &application{db: db, url: "sqlite:" + path, oneWriter: true}
		s.onClose(func() { _ = db.Close() })
	}
	return err
}

// installCapture makes the application's tables, and puts the triggers on the first.
func (s *site) installCapture(ctx context.Context) error {
	statements := applicationTables
	if s.setup != embedded {
		statements += "; ALTER TABLE last_sales OWNER TO " + databaseUser
	}
	if _, err := s.application.db.ExecContext(ctx, statements); err != nil {
		return fmt.Errorf("make the application's tables: %w", err)
	}
	_, err := s.operator.Output(ctx, "capture", "install", captured)
	return err
}

// An application publishes by writing to a captured table. Each message is one change: a sale replaces its terminal's
// row, and a twin deletes that row. The captured delete has the same sale's values.
type application struct {
	db        *sql.DB
	url       string // as the feed file gives it
	oneWriter bool
	batches   int
}

// send writes the even sales and then the odd ones, which share no terminal. Where the database allows it, it commits
// them in the opposite order. In between it writes the odd ones once more and rolls that back.
func (a *application) send(ctx context.Context, messages []int) (unconfirmed []int, err error) {
	var halves [2][]int
	for _, message := range messages {
		half := saleOf(message) % 2
		halves[half] = append(halves[half], message)
	}
	even, odd := halves[0], halves[1]
	commit := (*sql.Tx).Commit
	commitOdd := func() error {
		if err := a.transact(ctx, odd, (*sql.Tx).Rollback); err != nil {
			return err
		}
		return a.transact(ctx, odd, commit)
	}
	if !a.oneWriter {
		err = a.transact(ctx, even, func(tx *sql.Tx) error {
			if err := commitOdd(); err != nil {
				return err
			}
			if a.batches++; a.batches%10 == 0 { // long enough for a gateway to read past the open transaction
				sleep(ctx, 500*time.Millisecond)
			}
			return tx.Commit()
		})
	} else if err = a.transact(ctx, even, commit); err == nil {
		err = commitOdd()
	}
	if err != nil {
		return messages, err
	}
	return nil, nil
}

// transact makes the changes for some messages, and hands the transaction to end.
func (a *application) transact(ctx context.Context, messages []int, end func(*sql.Tx) error) error {
	tx, err := a.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // for when end is not reached
	if len(messages) > 0 {
		if err := a.write(ctx, tx, messages); err != nil {
			return err
		}
	}
	return end(tx)
}

// write records each batch in the table commits, so that a retry after a lost answer changes nothing.
func (a *application) write(ctx context.Context, tx *sql.Tx, messages []int) error {
	result, err := tx.ExecContext(ctx, "INSERT INTO commits VALUES ($1) ON CONFLICT DO NOTHING", messages[0])
	if err != nil {
		return err
	}
	if added, err := result.RowsAffected(); err != nil || added == 0 {
		return err
	}
	var statements strings.Builder
	for _, message := range messages {
		s := pos.SaleAt(saleOf(message))
		if message != saleOf(message) {
			fmt.Fprintf(&statements, "DELETE FROM last_sales WHERE terminal = '%s';", s.Terminal)
			continue
		}
		fmt.Fprintf(&statements, `INSERT INTO last_sales VALUES ('%s', %d, %d, '%s', '%s', %d, %d.%02d, '%s') ON CONFLICT (terminal) DO UPDATE SET
			(txn_id, store, ts, product, qty, price, customer) =
			(excluded.txn_id, excluded.store, excluded.ts, excluded.product, excluded.qty, excluded.price, excluded.customer);`,
			s.Terminal, s.ID, s.Store, s.At.Format(time.RFC3339), s.Product, s.Quantity, s.Cents/100, s.Cents%100, s.Customer)
	}
	_, err = tx.ExecContext(ctx, statements.String())
	return err
}
