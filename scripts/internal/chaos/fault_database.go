package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

func (f *fault) killPostgres(ctx context.Context) error {
	err := until(ctx, patience, func() error {
		return f.checkActivity(ctx, "no gateway is writing", "usename = $1 AND backend_xid IS NOT NULL", databaseUser)
	})
	if err != nil {
		return missed(err)
	}
	log := tailOf(f.postgres.LogPath())
	if err := f.postgres.Kill(ctx); err != nil {
		return err
	}
	f.last(ctx, 0, 2*time.Second)
	// PostgreSQL refuses to start until all the killed processes are gone.
	if err := until(ctx, recoveryTime, func() error { return f.postgres.Restart(ctx) }); err != nil {
		return err
	}
	return missed(log.await(ctx, patience, "automatic recovery in progress"))
}

// checkActivity fails with a complaint unless some connection meets a condition.
func (s *site) checkActivity(ctx context.Context, complaint, condition string, values ...any) error {
	n, err := s.number(ctx, "SELECT count(*) FROM pg_stat_activity WHERE "+condition, values...)
	if err == nil && n == 0 {
		return errors.New(complaint)
	}
	return err
}

// refuse runs begin, which makes the database refuse writes, and later end, which undoes that. The text logged must
// appear in the database's log, or on SQLite in the gateway's.
func (f *fault) refuse(ctx context.Context, begin, end, logged string) error {
	execute := func(statement string) error {
		return until(ctx, recoveryTime, func() error {
			_, err := f.db.ExecContext(ctx, statement)
			return err
		})
	}
	log := f.databaseLog()
	if err := execute(begin); err != nil {
		return fmt.Errorf("%s: %w", begin, err)
	}
	struck := missed(log.await(ctx, patience, logged))
	f.last(ctx, 0, 2*time.Second)
	if err := execute(end); err != nil {
		return fmt.Errorf("%s: %w", end, err)
	}
	return struck
}

func (f *fault) databaseLog() tail {
	if f.setup == embedded {
		return tailOf(f.gateway.logPath)
	}
	return tailOf(f.postgres.LogPath())
}

func (f *fault) revoke(ctx context.Context) error {
	table := pick(f.random, "ctrl_bucket", "ctrl_bucket_deliverer", f.feed.fact(), f.feed.aggregate())
	return f.refuse(ctx, "REVOKE INSERT ON "+table+" FROM "+databaseUser, "GRANT INSERT ON "+table+" TO "+databaseUser,
		"permission denied for table "+table)
}

func (f *fault) fillDisk(ctx context.Context) error {
	complaint := "No space left on device"
	begin, end := `CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$;
		CREATE TRIGGER no_space BEFORE UPDATE ON ctrl_receipt EXECUTE FUNCTION no_space()`, "DROP FUNCTION no_space CASCADE"
	if f.setup == embedded {
		complaint = "disk is full"
		begin, end = "CREATE TRIGGER no_space BEFORE UPDATE ON ctrl_receipt BEGIN SELECT RAISE(ABORT, 'disk is full'); END", "DROP TRIGGER no_space"
	}
	if f.disk == nil {
		return f.refuse(ctx, begin, end, complaint)
	}
	log := f.databaseLog()
	struck := until(ctx, patience, func() error {
		_ = f.disk.shrink(ctx) // repeated, since deleted files free some space
		return log.await(ctx, 4*pollInterval, complaint)
	})
	f.last(ctx, 0, 2*time.Second)
	if err := f.disk.resize(ctx, roomy); err != nil {
		return err
	}
	return missed(struck)
}

func (f *fault) readLong(ctx context.Context) error {
	return f.obstruct(ctx, "SELECT count(*) FROM stage_"+f.feed.name)
}

func (f *fault) lockLong(ctx context.Context) error {
	return f.obstruct(ctx, "LOCK TABLE "+pick(f.random, "ctrl_feed", "ctrl_bucket", "stage_"+f.feed.name, f.feed.fact(), f.feed.aggregate(), "dim_item"))
}

// obstruct runs a statement and keeps its transaction open, until some time after a gateway has begun to wait for it.
func (f *fault) obstruct(ctx context.Context, statement string) error {
	tx, err := f.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	if err != nil {
		return missed(err)
	}
	defer tx.Rollback() //nolint:errcheck // it has written nothing
	var pid int
	if err := tx.QueryRowContext(ctx, "SELECT pg_backend_pid()").Scan(&pid); err != nil {
		return missed(err)
	}
	if _, err := tx.ExecContext(ctx, fmt.Sprintf("SET LOCAL lock_timeout = %d; %s", patience.Milliseconds(), statement)); err != nil {
		return missed(err)
	}
	err = until(ctx, patience, func() error {
		return f.checkActivity(ctx, "no gateway waited", "usename = $1 AND $2::int = ANY (pg_blocking_pids(pid))", databaseUser, pid)
	})
	if err == nil {
		f.last(ctx, time.Second, 6*time.Second)
	}
	return missed(err)
}
