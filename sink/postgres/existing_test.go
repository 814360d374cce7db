package postgres_test

import (
	"regexp"
	"testing"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/migrate/preflight"
	"github.com/bucketgate/bucketgate/sink/postgres"
	"github.com/bucketgate/bucketgate/sink/sinktest"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// The gateway has a schema of its own, and on the existing tables only the rights that its refusal asks for.
func TestExistingTablesWithTheLeastRightsAndPostgresTypes(t *testing.T) {
	const file = `
name: cards
event_time: seen
columns: {card: text(40), state: text(8), fee: "decimal(8,3)", seen: timestamp}
deliver:
  cards:
    kind: table
    table: dw.card
    columns: [card, state, fee, seen]
    lookups: {owner_id: {table: dw.owner, where: [card], take: owner_id}}
    key: [card]`
	const card = "3f2504e0-4f89-11d3-9a0c-0305e82c3301"
	s := rig.NewSite(t, rig.Harness{Database: postgres.Database, URL: sinktest.PostgresURL})
	user, userURL := sinktest.PostgresUser(t, s.URL)
	s.Exec(`CREATE SCHEMA gateway AUTHORIZATION ` + user + `; ALTER ROLE ` + user + ` SET search_path = gateway;
		ALTER ROLE ` + user + ` SET TimeZone = 'Asia/Tokyo';
		CREATE SCHEMA dw; CREATE TYPE dw.state AS ENUM ('open', 'shut'); CREATE DOMAIN dw.money AS numeric(6,2);
		CREATE TABLE dw.owner AS SELECT 7 AS owner_id, '` + card + `'::uuid AS card;
		CREATE TABLE dw.card (id serial, card uuid UNIQUE, state dw.state, fee dw.money, seen timestamp, owner_id int)`)
	s.URL = userURL
	store := s.Open()
	s.Must(migrate.Prepare(s.Ctx, store))
	_, err := migrate.Register(s.Ctx, store, s.Parse(file))
	s.Refused(err, "GRANT USAGE ON SCHEMA dw", "GRANT SELECT, INSERT, UPDATE ON dw.card", "SEQUENCE dw.card_id_seq")
	feeds := []*schema.Feed{s.Parse(file)}
	_, inspected := preflight.Inspect(s.Ctx, store, feeds)
	s.Refused(inspected, err.Error())
	rig.PlanFor(s, store, file) // the plan that comes with the grants must not need them
	grants, grantErr := preflight.Grants(postgres.Database, s.URL, "u", feeds)
	s.Must(grantErr)
	s.Equal("grants", grants[len(grants)-3:], []string{
		`GRANT USAGE ON SCHEMA "dw" TO "u"`, `GRANT SELECT, INSERT, UPDATE ON "dw"."card" TO "u"`,
		`GRANT SELECT ON "dw"."owner" TO "u"`,
	})
	for _, grant := range regexp.MustCompile("GRANT [^`]+").FindAllString(err.Error(), -1) {
		s.Exec(grant)
	}

	g := s.Start(file)
	rig.DeliverRows(g, card+"|open|1.50|2026-03-01T10:00:00Z", "no uuid|open|1|2026-03-01T10:00:00Z")
	rig.DeliverRows(g, card+"|shut|2.50|2026-03-01T11:00:00Z", card+"|shut|2.505|2026-03-01T12:00:00Z")
	rig.DeliverRows(g, card+"|open|3.50|2026-03-01T10:30:00Z", card+"|ajar|1|2026-03-01T13:00:00Z")
	s.Expect("SELECT id, state::text, fee, seen, owner_id FROM dw.card", "1|shut|2.5|2026-03-01 11:00:00|7")
	aside := g.SetAside()
	s.Equal("messages set aside", len(aside), 3)
	for i, reason := range []string{"ajar", "would be rounded", `no row with card "no uuid"`} {
		s.Mentions(aside[i], reason)
	}
	g.Verify()
}

func TestLatestStateTakesEverySpellingOfAUUIDAsOneKey(t *testing.T) {
	s := rig.NewSite(t, rig.Harness{Database: postgres.Database, URL: sinktest.PostgresURL})
	s.Exec("CREATE TABLE card (card uuid PRIMARY KEY, fee int)")
	g := s.Start(`
name: cards
event_time: seen
columns: {card: text(40), fee: int, seen: timestamp}
deliver:
  cards: {kind: table, table: card, columns: [card, fee], key: [card]}`)
	rig.DeliverRows(g, "3f2504e0-4f89-11d3-9a0c-0305e82c3301|2|2026-03-01T10:00:00Z")
	rig.DeliverRows(g, "3F2504E04F8911D39A0C0305E82C3301|1|2026-03-01T09:00:00Z", "no uuid|3|2026-03-01T09:00:00Z")
	s.Expect("SELECT fee FROM card", "2")
	s.Equal("messages set aside", len(g.SetAside()), 1)
	g.Verify()
}
