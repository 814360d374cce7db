package dimensions

import (
	"strings"

	"github.com/bucketgate/bucketgate/schema/secret"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/action"
	"github.com/bucketgate/bucketgate/sink/control/keyring"
	"github.com/bucketgate/bucketgate/sink/load"
	"github.com/bucketgate/bucketgate/sink/load/reject"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/target/dimension"
	"github.com/bucketgate/bucketgate/sink/target/kinds"
)

// SecretTests are the cases for forgetting, discarding and encrypting.
var SecretTests = rig.Tests{
	"a member with history stays forgotten": func(s *rig.Site) { forgetting(s, rig.ArticlesFeed) },
	"a member without history stays forgotten": func(s *rig.Site) {
		forgetting(s, strings.Replace(rig.ArticlesFeed, ", history: true", "", 1))
	},
	"rejects are encrypted and discarded": encryptedRejects,
}

func forgetting(s *rig.Site, file string) {
	g := s.Start(file)
	first := g.Send(rig.Priced("A", 2, "5"), rig.Priced("B", 2, "7"), rig.Sold("A", 3, 1), rig.Sold("B", 3, 2))
	g.Deliver()
	forget := func(sku string) error {
		f := dimension.Forgetting{Dimension: "dim_article", Key: map[string]string{"sku": sku}, Attributes: []string{"price"}}
		_, err := dimension.Repeat(s.Ctx, g.Feed, f, action.Author{}, kinds.Bind)
		return err
	}
	s.Must(forget("C")) // there is no such member
	s.Must(forget("A"))
	s.Must(forget("A")) // the repetition is not recorded
	s.Expect("SELECT qty FROM {fact_sold} WHERE price IS NOT NULL", "2")

	g.Retract(first.ID)
	rig.DeliverRows(g, rig.Priced("A", 1, "4"), rig.Priced("A", 4, "6"), rig.Priced("B", 4, "8"),
		rig.Sold("A", 5, 3), rig.Sold("B", 5, 4))
	s.Expect("SELECT qty FROM {fact_sold} WHERE price IS NOT NULL", "4")
	s.Expect("SELECT sku FROM {dim_article} WHERE price IS NOT NULL", "B")
	s.Expect("SELECT sku FROM {bg_log_dim_article} WHERE price IS NOT NULL", "B")
	s.Expect("SELECT verb FROM ctrl_action", "forget")
	g.Verify()
}

func encryptedRejects(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	g.Load(rig.RefusedMessage(1), rig.RefusedMessage(2), rig.RefusedMessage(3))
	keys, err := secret.ParseKeys(strings.Repeat("01", 32))
	s.Must(err)
	g.Store.Parser = g.Store.Parser.WithKeys(keys)
	feed, err := control.OpenFeed(s.Ctx, g.Store, g.Feed.Name)
	s.Must(err)
	s.Must(keyring.Retire(s.Ctx, g.Store, func() error {
		_, err := reject.Encrypt(s.Ctx, feed)
		return err
	}))
	g.Feed = feed
	g.Ledger, err = load.OpenLedger(s.Ctx, feed)
	s.Must(err)
	g.Load(rig.RefusedMessage(4))
	s.Equal("the new reject", string(rig.StoredRejects(g)[3].Payload), "payload 4")
	s.Refused(keyring.Check(s.Ctx, s.Open(), feed.Feed), "lacks the key")

	chosen := func(r reject.Reject) bool { return r.Message != 2 }
	_, err = reject.Discard(s.Ctx, g.Store, feed.Name, action.Author{}, chosen, nil)
	s.Must(err)
	s.Expect("SELECT message_no, key_id FROM ctrl_reject", "2|"+keys.ID())
	left := rig.StoredRejects(g)[0]
	s.Equal("the reject", string(left.Payload)+", "+string(left.Envelope), "payload 2, envelope 2")
	g.Deliver()
	g.Verify()
}
