package sinktest

import (
	"fmt"

	"github.com/bucketgate/bucketgate/schema/feedfile/feedtest"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/capture"
)

// captureMirror is a feed on the table stock whose dimension has a key, and which has more keys of its own.
func (s *site) captureMirror(key, more string) captured {
	s.Helper()
	feed, err := feedtest.Parser.Parse("feed.yaml", fmt.Appendf(nil, `{name: stock, source: {table: {url: %q, name: stock}}, %s
		columns: {id: bigint, qty: int, twice: {type: int, expr: qty * 2}, change: {type: text(6), from: $operation}},
		deliver: {dim_stock: {kind: dimension, key: [%s]}}}`, s.url, more, key))
	s.must(err)
	capture, err := capture.Open([]sink.Database{s.harness.Database}, feed)
	s.must(err)
	s.Cleanup(func() { _ = capture.Close() })
	// The feed without a mirror spells the changes.
	return captured{s, capture, s.capture("name: stock", stockColumns).feed}
}

func capturesWhatMovesAMember(s *site) {
	s.createStock()
	s.exec("INSERT INTO {stock} (id, qty) VALUES (1, 1)")
	s.captureStock(stockColumns)
	_, err := s.captureMirror("id", "").Check(s.ctx)
	s.must(err)
	_, err = s.captureMirror("qty", "").Check(s.ctx)
	s.isSetupError(err, "a change of qty", "capture install stock")

	c := s.captureMirror("id", "filter: twice > 2,")
	_, err = c.Check(s.ctx)
	s.isSetupError(err, "a change of qty", "capture install stock")
	_, err = c.Install(s.ctx, false)
	s.must(err)
	s.exec("UPDATE {stock} SET qty = 2")
	s.exec("UPDATE {stock} SET weight = 1")
	s.equal("changes", c.read(c.reader()), []string{"delete 1|1", "insert 1|2", "update 1|2"})
}
