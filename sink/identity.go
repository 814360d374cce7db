package sink

import (
	"context"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// missingIdentities returns the statements that give the tables of format 1 their replica identities.
func missingIdentities(ctx context.Context, r sqlRunner) ([]string, error) {
	publisher, ok := r.dialect.(dialect.Publisher)
	if !ok {
		return nil, nil
	}
	names := make([]string, len(controlTables))
	for i, table := range controlTables {
		names[i] = table.Name
	}
	return ask(ctx, r, publisher.MissingIdentities, names)
}

// addIdentities takes one table at a time. A single transaction would keep queries out of them all, and could need
// more locks than the server has.
func (s *Store) addIdentities(ctx context.Context) error {
	statements, err := missingIdentities(ctx, s.read)
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if err := s.transact(ctx, dogged, func(tx *transaction) error { return tx.exec(ctx, statement) }); err != nil {
			return err
		}
	}
	return nil
}
