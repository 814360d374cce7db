package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A stored definition is wrapped in the format that wrote it. A gateway of an earlier format cannot read the wrapper,
// so it stops at its next commit or delivery instead of working by rules that no longer hold.
var definitionPrefix = fmt.Sprintf(`{"format_version": %d, "feed": `, FormatVersion)

func wrapDefinition(definition string) string { return definitionPrefix + definition + "}" }

// unwrapDefinition also takes a definition of format 1, which has no wrapper.
func unwrapDefinition(stored string) string {
	if wrapped, ok := strings.CutPrefix(stored, definitionPrefix); ok {
		return strings.TrimSuffix(wrapped, "}")
	}
	return stored
}

// upgrade brings tables of an earlier format to ours, in one transaction. It makes only what is missing, so an
// administrator may have run the plan's DDL beforehand.
func (s *Store) upgrade(ctx context.Context) error {
	if err := s.addIdentities(ctx); err != nil {
		return fmt.Errorf("give the tables replica identities: %w", err)
	}
	err := s.transact(ctx, dogged, func(tx *transaction) error {
		if err := tx.lock(ctx, ddlLock); err != nil {
			return err
		}
		if err := checkFormat(ctx, tx.sqlRunner); !errors.Is(err, ErrOldFormat) { // nil if another gateway was first
			return err
		}
		// The ledgers come before any DDL, in the order that a load takes its locks.
		if err := tx.exec(ctx, "UPDATE ctrl_feed SET commit_no = commit_no"); err != nil {
			return err
		}
		m := newMigration(s.dialect, &tx.sqlRunner)
		if err := m.upgradeTables(ctx); err != nil {
			return err
		}
		if err := tx.bulk().execAll(ctx, m.statements); err != nil {
			return err
		}
		if err := s.upgradeFeeds(ctx, tx); err != nil {
			return err
		}
		return tx.exec(ctx, "UPDATE ctrl_format SET format_version = ?", FormatVersion)
	})
	if err != nil {
		return fmt.Errorf("upgrade the tables to format %d: %w", FormatVersion, err)
	}
	return nil
}

// upgradeTables adds the control tables, and their columns, that the database lacks. A new column must allow NULL.
func (m *migration) upgradeTables(ctx context.Context) error {
	identities, err := missingIdentities(ctx, *m.catalog)
	if err != nil {
		return err
	}
	m.statements = append(m.statements, identities...)
	for _, table := range controlTables {
		existing, err := columnNames(ctx, *m.catalog, table.Name)
		if err != nil {
			return err
		}
		if len(existing) == 0 {
			create, err := m.dialect.CreateTable(table)
			if err != nil {
				return err
			}
			m.statements = append(m.statements, create...)
			continue
		}
		for _, c := range table.Columns {
			if slices.ContainsFunc(existing, func(name string) bool { return strings.EqualFold(name, c.Name) }) {
				continue
			}
			add, err := m.dialect.AddColumn(table.Name, c)
			if err != nil {
				return err
			}
			m.statements = append(m.statements, add...)
		}
	}
	return nil
}

// upgradeFeeds stores each feed again as its next version, which gives its tables the columns that are new.
func (s *Store) upgradeFeeds(ctx context.Context, tx *transaction) error {
	names, err := column[string](ctx, tx.sqlRunner, "SELECT feed FROM ctrl_feed ORDER BY feed")
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := tx.upgradeReceipts(ctx, name); err != nil {
			return err
		}
		current, err := s.readFeed(ctx, tx.sqlRunner, name)
		if err != nil {
			return err
		}
		statements, err := s.planFeed(ctx, tx.sqlRunner, current, current.Feed)
		if err != nil {
			return err
		}
		if err := s.storeVersion(ctx, tx, current, current.Feed, statements); err != nil {
			return err
		}
	}
	return nil
}

// UpgradeIfIdle brings tables of an earlier format to ours, unless that would stop a gateway that still runs on them.
func (s *Store) UpgradeIfIdle(ctx context.Context) error {
	if err := s.Check(ctx); !errors.Is(err, ErrOldFormat) {
		return err
	}
	running, err := column[string](ctx, s.read, "SELECT gateway FROM ctrl_gateway WHERE seen_at > ? ORDER BY gateway", s.Now().Add(-gatewayTimeout))
	if err != nil {
		return err
	}
	if len(running) > 0 {
		return refusal(fmt.Sprintf("gateway %s still runs an earlier release on this database; use that release's program, "+
			"or upgrade the tables with `bucketgate schema apply`, which stops the gateways of that release", running[0]))
	}
	return s.upgrade(ctx)
}
