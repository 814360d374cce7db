package schema

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"
)

// defaultShedAbove is the share of its capacity from which a backlog is shed.
const defaultShedAbove = 0.8

var (
	rateSyntax    = regexp.MustCompile(`^([1-9]\d{0,8}) ?/ ?(s|min|h)$`)
	rateUnits     = map[string]time.Duration{"s": time.Second, "min": time.Minute, "h": time.Hour}
	percentSyntax = regexp.MustCompile(`^(\d{1,2}(?:\.\d{1,4})?) ?%$`)
)

func (p *parser) filter(n *node) *Expr {
	text, ok := p.text(n)
	if !ok {
		return nil
	}
	expr, mistakes := compileExpr(text, p.feed.Columns, Type{Kind: Bool})
	for _, m := range mistakes {
		p.report(n.line, "filter: "+m.Text, m.Remedy)
	}
	return expr
}

func (p *parser) rate(n *node) (r Rate) {
	if n != nil && n.shape == shapeMapping {
		p.mapping(n, "limit", "burst")
		r.Burst = p.number(n.get("burst"), 1, math.MaxInt32)
		n = p.need(n, "limit", "3000/s")
	}
	text, ok := p.text(n)
	if !ok {
		return Rate{}
	}
	parts := rateSyntax.FindStringSubmatch(text)
	if parts == nil {
		p.report(n.line, fmt.Sprintf("%s cannot be %q", n.key, text), "write a number of messages above zero and a unit, such as 3000/s, 500/min or 100/h")
		return Rate{}
	}
	messages, _ := strconv.ParseFloat(parts[1], 64) // the syntax allows only a number
	r.PerSecond = messages / rateUnits[parts[2]].Seconds()
	if r.Burst == 0 {
		r.Burst = int(math.Ceil(r.PerSecond))
	}
	return r
}

func (p *parser) shed(n *node) Shed {
	if !p.mapping(n, "capacity", "above", "keep") {
		return Shed{}
	}
	if p.feed.Source.Files != nil {
		p.report(n.line, "files have no backlog that could be counted, so nothing would be shed", "remove shed")
	}
	capacity, above := p.number(p.need(n, "capacity", "50000"), 1, math.MaxInt32), defaultShedAbove
	if given := n.get("above"); given != nil {
		above = p.share(given)
	}
	return Shed{Capacity: capacity, Threshold: int(math.Round(float64(capacity) * above)), Keep: p.share(p.need(n, "keep", "25%"))}
}

// share reads a percentage between none and all.
func (p *parser) share(n *node) float64 {
	text, ok := p.text(n)
	var share float64
	if parts := percentSyntax.FindStringSubmatch(text); parts != nil {
		share, _ = strconv.ParseFloat(parts[1]+"e-2", 64) // the syntax allows only a number
	}
	if ok && share == 0 {
		p.report(n.line, fmt.Sprintf("%s cannot be %q", n.key, text), "write a percentage above 0% and below 100%, such as 25%")
	}
	return share
}
