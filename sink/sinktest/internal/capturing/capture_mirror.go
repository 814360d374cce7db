package capturing

import (
	"fmt"

	"github.com/bucketgate/bucketgate/schema/feedfile/feedtest"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/capture"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// captureMirror is a feed on the table stock whose dimension has a key, and which has more keys of its own.
func captureMirror(s *rig.Site, key, more string) captured {
	s.Helper()
	feed, err := feedtest.Parser.Parse("feed.yaml", fmt.Appendf(nil, `{name: stock, source: {table: {url: %q, name: stock}}, %s
		columns: {id: bigint, qty: int, twice: {type: int, expr: qty * 2}, change: {type: text(6), from: $operation}},
		deliver: {dim_stock: {kind: dimension, key: [%s]}}}`, s.URL, more, key))
	s.Must(err)
	capture, err := capture.Open([]sink.Database{s.Harness.Database}, feed)
	s.Must(err)
	s.Cleanup(func() { _ = capture.Close() })
	// The feed without a mirror is used to format the changes.
	return captured{s, capture, captureTable(s, "name: stock", stockColumns).feed}
}

func capturesWhatMovesAMember(s *rig.Site) {
	createStock(s)
	s.Exec("INSERT INTO {stock} (id, qty) VALUES (1, 1)")
	captureStock(s, stockColumns)
	_, err := captureMirror(s, "id", "").Check(s.Ctx)
	s.Must(err)
	_, err = captureMirror(s, "qty", "").Check(s.Ctx)
	s.IsSetupError(err, "a change of qty", "capture install stock")

	c := captureMirror(s, "id", "filter: twice > 2,")
	_, err = c.Check(s.Ctx)
	s.IsSetupError(err, "a change of qty", "capture install stock")
	_, err = c.Install(s.Ctx, false)
	s.Must(err)
	s.Exec("UPDATE {stock} SET qty = 2")
	s.Exec("UPDATE {stock} SET weight = 1")
	s.Equal("changes", c.read(c.reader()), []string{"delete 1|1", "insert 1|2", "update 1|2"})
}
