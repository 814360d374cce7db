package schema

// KindSQL is the deliverer that runs the user's own statements.
const KindSQL DelivererKind = "sql"

// Script is the user's own SQL, of a deliverer, a job or a metric.
type Script struct {
	Setup []Statement // each runs once in a database, before the others
	SQL   []Statement
	Undo  []Statement // takes a bucket back out; only a deliverer has it
}

func (p *parser) sqlDeliverer(n *node, d *Deliverer) {
	d.Script = &Script{
		Setup: p.statements(n.get("setup")),
		SQL:   p.statements(p.need(n, "sql", "insert into totals select sum(amount) from {{bucket}}"), bucketPlaceholder, bucketIDPlaceholder),
		// A bucket's rows are long gone from staging by the time that it is retracted.
		Undo: p.statements(n.get("undo"), bucketIDPlaceholder),
	}
}
