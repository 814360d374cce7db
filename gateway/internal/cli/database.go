package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/bucketgate/bucketgate/gateway/internal/queues"
	"github.com/bucketgate/bucketgate/sink"
)

// openStore connects to nothing yet.
func (a *app) openStore(access sink.Access) (*sink.Store, error) {
	store, err := sink.Open(a.Databases, a.settings.DatabaseURL.Reveal(), access)
	return store, a.databaseError(err)
}

// openQueues connects to nothing yet.
func (a *app) openQueues(purpose queues.Purpose) *queues.Queues {
	return queues.New(a.settings, a.Databases, a.MQ, purpose, a.log)
}

// openWarehouse opens a database that a gateway has run on. It looks before it asks to write, since that
// would create a SQLite file.
func (a *app) openWarehouse(ctx context.Context, access sink.Access) (*sink.Store, error) {
	store, err := a.openStore(sink.ReadOnly)
	if err != nil {
		return nil, err
	}
	if err := a.checkTables(ctx, store); err != nil {
		return nil, errors.Join(a.databaseError(err), store.Close())
	}
	if access == sink.ReadOnly {
		return store, nil
	}
	if err := store.Close(); err != nil {
		return nil, err
	}
	if store, err = a.openStore(access); err != nil {
		return nil, err
	}
	if err := store.Ping(ctx); err != nil { // sets its clock
		return nil, errors.Join(a.databaseError(err), store.Close())
	}
	return store, nil
}

// checkTables is Store.Check, except that it upgrades the tables of an earlier release.
func (a *app) checkTables(ctx context.Context, store *sink.Store) error {
	if err := store.Check(ctx); !errors.Is(err, sink.ErrOldFormat) {
		return err
	}
	writable, err := a.openStore(sink.ReadWrite)
	if err != nil {
		return err
	}
	return errors.Join(writable.UpgradeIfIdle(ctx), writable.Close())
}

// openFeeds opens the warehouse, and finds the feeds that args name as feedNames does.
func (a *app) openFeeds(ctx context.Context, access sink.Access, args []string) (*sink.Store, []string, error) {
	store, err := a.openWarehouse(ctx, access)
	if err != nil {
		return nil, nil, err
	}
	names, err := a.feedNames(ctx, store, args)
	if err != nil {
		return nil, nil, errors.Join(err, store.Close())
	}
	return store, names, nil
}

// openFeed is openFeeds for a command that takes one feed.
func (a *app) openFeed(ctx context.Context, access sink.Access, arg string) (*sink.Store, string, error) {
	store, names, err := a.openFeeds(ctx, access, []string{arg})
	if err != nil {
		return nil, "", err
	}
	name, err := onlyFeed(arg, names)
	if err != nil {
		return nil, "", errors.Join(err, store.Close())
	}
	return store, name, nil
}

// databaseError names the setting that an error of the connection leads back to.
func (a *app) databaseError(err error) error {
	if err == nil || is[*sink.RefusalError](err) {
		return err
	}
	return fmt.Errorf("BUCKETGATE_DATABASE_URL (%s): %w", a.settings.DatabaseURL, err)
}
