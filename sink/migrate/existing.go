package migrate

import (
	"context"
	"errors"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
	"github.com/bucketgate/bucketgate/sink/target/kinds"
)

// CheckExisting fails with a *RefusalError if feeds do not fit the existing tables that they use, or if the user lacks
// a right on those.
func CheckExisting(ctx context.Context, s *sqldb.Store, feeds ...*schema.Feed) error {
	m := newMigration(s.Dialect, &s.Read, s.Parser)
	for _, feed := range feeds {
		if err := errors.Join(m.checkExistingColumns(ctx, feed), m.checkExistingRights(ctx, feed)); err != nil {
			return err
		}
	}
	_, err := m.result()
	return err
}

func (m *migration) checkExistingColumns(ctx context.Context, file *schema.Feed) error {
	for _, guest := range kinds.With[target.Guest](m.dialect, file) {
		mismatches, err := guest.Mismatches(ctx, *m.catalog)
		if err != nil {
			return err
		}
		for _, mismatch := range mismatches {
			m.refuse(file, "%s", mismatch)
		}
	}
	return nil
}

// checkExistingRights checks the user's rights on existing tables. Planning skips it, since an operator needs the plan
// to obtain those rights.
func (m *migration) checkExistingRights(ctx context.Context, file *schema.Feed) error {
	var reported []string
	for _, guest := range kinds.With[target.Guest](m.dialect, file) {
		for _, access := range guest.Access() {
			grants, err := sqldb.Ask(ctx, *m.catalog, m.dialect.Existing.MissingGrants, access)
			if err != nil {
				return err
			}
			for _, grant := range grants {
				if !slices.Contains(reported, grant) {
					m.refuse(file, "the gateway lacks a right on %s; have an administrator run `%s`", access.Table, grant)
					reported = append(reported, grant)
				}
			}
		}
	}
	return nil
}
