package rig

import (
	"context"
	"errors"
	"strings"

	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// Interrupted returns a database that calls alive before each statement and each bulk load. If alive returns false, the
// statement and its transaction fail. So a test can stop a gateway between any two statements.
func Interrupted(database sink.Database, alive func(statement string) bool) sink.Database {
	plain := database.New
	database.New = func(url string) (dialect.Dialect, error) {
		d, err := plain(url)
		d.Core, d.Staging = interruptedCore{d.Core, alive}, interruptedStaging{d.Staging, alive}
		return d, err
	}
	return database
}

type interruptedCore struct {
	dialect.Core
	alive func(statement string) bool
}

func (i interruptedCore) Rewrite(query string) string {
	if !i.alive(query) {
		return "INTERRUPTED"
	}
	return i.Core.Rewrite(query)
}

type interruptedStaging struct {
	dialect.Staging
	alive func(statement string) bool
}

func (i interruptedStaging) Load(ctx context.Context, tx dialect.Tx, l dialect.Load) error {
	if !i.alive("LOAD " + l.Staging.Name) {
		return errors.New("interrupted")
	}
	return i.Staging.Load(ctx, tx, l)
}

// InterruptedSite returns a Site on the same database, whose gateways call alive before each statement.
func InterruptedSite(s *Site, alive func(statement string) bool) *Site {
	other := *s
	other.Harness.Database = Interrupted(s.Harness.Database, alive)
	return &other
}

// StartInterruptedAt returns a gateway that calls step once, just before its first statement that contains text. The
// statement fails if step returns false.
func StartInterruptedAt(s *Site, file, text string, step func() bool) *Gateway {
	s.Helper()
	armed := false
	other := InterruptedSite(s, func(statement string) bool {
		if !armed || !strings.Contains(statement, text) {
			return true
		}
		armed = false
		return step()
	})
	g := other.Start(file)
	armed = true
	return g
}
