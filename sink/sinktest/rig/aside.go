package rig

import (
	"fmt"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control/aside"
	"github.com/bucketgate/bucketgate/sink/deliver"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/usersql"
)

// SetAside lists the set-aside messages, newest first, each as "deliverer bucket/message: reason".
func (g *Gateway) SetAside() (listed []string) {
	g.Helper()
	g.Must(aside.Each(g.Ctx, g.Store, g.Feed.Name, 0, func(m aside.Message) error {
		listed = append(listed, fmt.Sprintf("%s %d/%d: %s", m.Deliverer, m.Bucket, m.Number, m.Reason))
		return nil
	}))
	return listed
}

// ReplaySetAside offers the deliverers their set-aside messages, and counts what becomes of them.
func (g *Gateway) ReplaySetAside() (delivered, left int) {
	g.Helper()
	results, err := deliver.Redeliver(g.Ctx, g.Feed)
	g.Must(err)
	for _, r := range results {
		delivered, left = delivered+r.Delivered, left+r.Left
	}
	return delivered, left
}

// Obstruct gives a table the unique index "obstacle", so that a bucket of three rows with one value fails to deliver.
func (g *Gateway) Obstruct(table, column string) {
	g.Helper()
	g.Exec(fmt.Sprintf("CREATE UNIQUE INDEX obstacle ON {%s} (%s)", table, column))
}

// Administer runs a statement as an administrator would write it, in any form that the database takes.
func (g *Gateway) Administer(statement string) {
	g.Helper()
	g.Must(g.Store.Transact(g.Ctx, sqldb.ForSchemaChange, func(tx *sqldb.Tx) error {
		return usersql.Run(g.Ctx, tx.Runner, Deadline, schema.Statement{Text: statement})
	}))
}
