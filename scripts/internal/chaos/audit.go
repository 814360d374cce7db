package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/bucketgate/bucketgate/scripts/internal/servers"
)

// audit looks for every published message in the warehouse, and then in a second warehouse that is rebuilt from the
// archive.
func (s *site) audit(ctx context.Context) error {
	fmt.Printf("\n%-20s%12s%10s%10s%10s%14s%8s%12s\n", "feed", "published", "bad", "filtered", "resent", "redelivered", "lost", "duplicated")
	lost, duplicated, err := s.auditWarehouse(ctx, s.members[0].Gateway, "")
	if s.hasSideFeeds {
		l, d, rebuildErr := s.auditRebuild(ctx)
		lost, duplicated, err = lost+l, duplicated+d, errors.Join(err, rebuildErr, s.printFanout(ctx))
	}
	fmt.Printf("\nmessages: %d\nlost: %d\nduplicated: %d\n", s.published(), lost, duplicated)
	if err == nil {
		fmt.Println("every deliverer, the rejects, the ledger and verify all agree")
	}
	return err
}

// auditWarehouse reads each feed's places, rejects and ledger, and runs verify.
func (s *site) auditWarehouse(ctx context.Context, g servers.Gateway, label string) (lost, duplicated int, err error) {
	var errs []error
	for _, f := range s.feeds {
		a := newAccount(f)
		readErr := s.readPlaces(ctx, f, a)
		feedLost, feedDuplicated, err := a.balance()
		redelivered, ledgerErr := s.checkLedger(ctx, f, a)
		if err := errors.Join(readErr, err, ledgerErr); err != nil {
			errs = append(errs, fmt.Errorf("feed %s: %w", f.name+label, err))
		}
		fmt.Printf("%-20s%12d%10d%10d%10d%14d%8d%12d\n", f.name+label, a.messages, a.bad, a.filtered, f.resent.Load(), redelivered, feedLost, feedDuplicated)
		lost, duplicated = lost+feedLost, duplicated+feedDuplicated
	}
	if _, err := g.Output(ctx, "verify"); err != nil {
		errs = append(errs, fmt.Errorf("%.1000w", err)) // it may list thousands of gaps
	}
	return lost, duplicated, errors.Join(errs...)
}

func (s *site) readPlaces(ctx context.Context, f *feed, a *account) error {
	var payload []byte
	errs := []error{s.each(ctx, "SELECT payload FROM ctrl_reject WHERE feed = '"+f.name+"'", []any{&payload}, func() { a.addReject(payload) })}
	for _, p := range f.places {
		if err := p.read(ctx, s, a.books[p.name]); err != nil {
			errs = append(errs, fmt.Errorf("read %s: %w", p.name, err))
		}
	}
	return errors.Join(errs...)
}

func (s *site) checkLedger(ctx context.Context, f *feed, a *account) (redelivered int, err error) {
	var messages, loaded, rejected, filtered int
	err = s.db.QueryRowContext(ctx, "SELECT message_count, loaded_count, reject_count, filtered_count, redelivered_count FROM ctrl_feed WHERE feed = $1", f.name).
		Scan(&messages, &loaded, &rejected, &filtered, &redelivered)
	if err == nil && (messages != a.messages || loaded != a.messages-a.bad-a.filtered || rejected != a.bad || filtered != a.filtered) {
		err = fmt.Errorf("the ledger has %d messages, %d loaded, %d rejected and %d filtered", messages, loaded, rejected, filtered)
	}
	return redelivered, err
}
