package monitoring

import (
	"github.com/bucketgate/bucketgate/sink/alert"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/status/alerting"
)

func renamedField(s *rig.Site) {
	const feed = "name: sales\nevent_time: ts\ncolumns: {ts: timestamp, note: text(4), price: int, qty: int"
	g := s.Start(feed + "}")
	seq := 0
	send := func(unread map[string]int64, rows ...string) {
		load := g.Reserve(rig.Numbered(seq+1, rows...)...)
		load.Unread, seq = unread, seq+len(rows)
		g.Commit(load)
		_, err := alerting.Update(s.Ctx, g.Feed, 0)
		s.Must(err)
	}
	const at = "2026-03-01 10:00:00|"
	send(map[string]int64{"lane": 1}, at+"NULL|1|1")
	send(map[string]int64{"tip": 1}, at+"NULL|1|1")
	send(map[string]int64{"tip": 2, "rare": 1}, at+"a|1|NULL", at+"a|1|NULL")
	expectAlerts(g)

	send(map[string]int64{"tip": 2, "cost": 1}, at+"a|1|1", at+"a|NULL|1")
	expectAlerts(g, "firing field_renamed ")
	alerts, err := alert.Open(s.Ctx, g.Store, "sales")
	s.Must(err)
	s.Mentions(alerts[0].Message, `column "price" was always filled until bucket 4, which brought the unread field "cost";`)

	g = s.Start(feed + ", tip: int}")
	send(nil, at+"a|1|1|1")
	expectAlerts(g)
}
