package replaying

import (
	"fmt"

	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/replay"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// PreviewTests are the cases of a replay's dry run.
var PreviewTests = rig.Tests{"it shows the rows and sums before and after": previewedSums}

func previewedSums(s *rig.Site) {
	const feed = rig.SalesFeed + `
  live: {kind: realtime, columns: [price], stages: {now: 1s, rest: 1h}}
  books: {kind: sql, setup: create table books (txn bigint), sql: "insert into books select txn from {{bucket}}"}
`
	g, shelf := s.Start(feed), &rig.Shelf{}
	id := shelf.Load(g, rig.Sales(1, 3)...)
	shelf.Load(g, rig.Sales(4, 9)...)
	g.Finish()
	was, err := bucketlog.Get(s.Ctx, g.Store.Read, id)
	s.Must(err)

	shelf.Reread("|2|1.25", "|2|0.10")
	archived := shelf.Buckets[id]
	contents := g.Fill(archived.Messages[0], archived.Messages[1], rig.RefusedMessage(3)).Bucket
	preview := replay.NewPreview(g.Feed, s.Parse(feed+"  fact_new: {kind: fact, columns: [qty]}"), "")
	_, err = preview.Add(s.Ctx, replay.Request{Original: archived.Original, Contents: contents}, was)
	s.Must(err)
	tables, err := preview.Tables(s.Ctx)
	s.Must(err)
	var got []string
	for _, t := range tables {
		got = append(got, fmt.Sprint(t.Deliverer, " ", t.RowsBefore, t.RowsAfter, t.Sums, t.Kept))
	}
	s.Equal("changes", got, []string{
		"fact_sales 3 2 [{txn 6 3} {qty 6 4} {price 3.75 0.2}] 0",
		"till_hours 3 2 [{units 6 4} {takings 3.75 0.2}] 0",
		"live 3 2 [{price 3.75 0.2}] 0",
		"books 0 0 [] 1",
		"fact_new 0 2 [{qty 0 4}] 0",
	})
}
