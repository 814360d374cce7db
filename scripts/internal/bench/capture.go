package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bucketgate/bucketgate/scripts/internal/pos"
)

const (
	applicationClients = 4
	bulkRows           = 1000 // rows in one INSERT
)

func captureCases(n int) []benchCase {
	empty := scene{workload: sales}
	return []benchCase{
		{"captured-backlog", "A table's changes: load, deliver, clean", empty, captured(n, false), false, ""},
		{"captured-pinned", "The same, while an old snapshot keeps vacuum from the queue", empty, captured(n, true), true, ""},
		{"inserts-plain", "An application's one-row transactions, a twentieth of the messages", empty, inserts(n/20, 1, false), false, ""},
		{"inserts-captured", "The same with the trigger", empty, inserts(n/20, 1, true), false, ""},
		{"bulk-plain", fmt.Sprintf("An application's inserts of %d rows", bulkRows), empty, inserts(n, bulkRows, false), false, ""},
		{"bulk-captured", "The same with the trigger", empty, inserts(n, bulkRows, true), false, ""},
	}
}

// openApplication creates a separate database with a table of sales, and makes that table the source of the rig's feed.
func (r *rig) openApplication(ctx context.Context, withTrigger bool) (*sql.DB, error) {
	address, err := url.Parse(r.postgres.URL())
	if err != nil {
		return nil, err
	}
	address.Path = "/application"
	fromTable := *r.workload
	fromTable.feed = strings.Replace(fromTable.feed, "nats: {stream: SALES, subject: sales}", fmt.Sprintf("table: {url: %q, name: sales}", address), 1)
	r.workload = &fromTable
	if _, err := r.db.ExecContext(ctx, "CREATE DATABASE application"); err != nil {
		return nil, err
	}
	app, err := sql.Open("pgx", address.String())
	if err != nil {
		return nil, err
	}
	app.SetMaxIdleConns(applicationClients)
	_, err = app.ExecContext(ctx, `CREATE TABLE sales (txn_id bigint PRIMARY KEY, terminal text, store int, ts timestamptz,
		product text, qty int, price numeric(12,2), customer text)`)
	if err == nil && withTrigger {
		err = r.installTrigger(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, app.Close())
	}
	return app, nil
}

func (r *rig) installTrigger(ctx context.Context) error {
	g, err := r.newGateway(ctx)
	if err == nil {
		_, err = g.Output(ctx, "capture", "install", r.workload.name)
	}
	return err
}

// insertSales inserts sales from several concurrent clients, so that their changes interleave. It returns how long that
// took.
func (r *rig) insertSales(ctx context.Context, app *sql.DB, count, perStatement int) (time.Duration, error) {
	for i := range count {
		_, sum := saleAt(i)
		r.published.add(sum)
	}
	r.queued = count
	start := time.Now()
	clients, ctx := errgroup.WithContext(ctx)
	for client := range applicationClients {
		clients.Go(func() error {
			for first := client * perStatement; first < count; first += applicationClients * perStatement {
				statement, values := insertOf(first, min(first+perStatement, count))
				if _, err := app.ExecContext(ctx, statement, values...); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := clients.Wait()
	return time.Since(start), err
}

func insertOf(first, end int) (statement string, values []any) {
	var rows []string
	for i := first; i < end; i++ {
		s, n := pos.SaleAt(i), len(values)
		values = append(values, s.ID, s.Terminal, s.Store, s.At, s.Product, s.Quantity, s.Cents, s.Customer)
		rows = append(rows, fmt.Sprintf("($%d, $%d, $%d, $%d, $%d, $%d, $%d::int / 100.0, $%d)", n+1, n+2, n+3, n+4, n+5, n+6, n+7, n+8))
	}
	return "INSERT INTO sales VALUES " + strings.Join(rows, ", "), values
}

// inserts returns a trial of the application alone, with no gateway running.
func inserts(count, perStatement int, withTrigger bool) trial {
	return func(ctx context.Context, r *rig) (sample, error) {
		app, err := r.openApplication(ctx, withTrigger)
		if err != nil {
			return sample{}, err
		}
		defer app.Close()
		took, err := r.insertSales(ctx, app, count, perStatement)
		if err == nil && withTrigger {
			err = checkQueued(ctx, app, count)
		}
		return sample{Figures: map[figure]float64{rate: float64(count) / took.Seconds()}}, errors.Join(err, salesIn("sales").check(ctx, app, r.published))
	}
}

// captured returns a trial of all three loops on changes that are queued before the clock starts.
func captured(count int, pinned bool) trial {
	return func(ctx context.Context, r *rig) (sample, error) {
		app, err := r.openApplication(ctx, true)
		if err != nil {
			return sample{}, err
		}
		defer app.Close()
		if _, err := r.insertSales(ctx, app, count, bulkRows); err != nil {
			return sample{}, err
		}
		if pinned {
			report, err := app.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
			if err != nil {
				return sample{}, err
			}
			defer report.Rollback() //nolint:errcheck // it has only read
			if _, err := report.ExecContext(ctx, "SELECT pg_current_xact_id()"); err != nil {
				return sample{}, err
			}
		}
		g, err := r.newGateway(ctx)
		if err != nil {
			return sample{}, err
		}
		s, err := r.measure(ctx, g.Command(ctx, "run", "--drain"), nil)
		if err != nil {
			return s, err
		}
		return s, errors.Join(r.checkDelivered(ctx, r.db), checkCleaned(ctx, r.db), checkQueued(ctx, app, 0))
	}
}

func checkQueued(ctx context.Context, app *sql.DB, want int) error {
	var queued int
	err := app.QueryRowContext(ctx, "SELECT count(*) FROM bg_changes_sales").Scan(&queued)
	if err == nil && queued != want {
		return fmt.Errorf("the application's queue holds %d changes, not %d", queued, want)
	}
	return err
}
