package demo

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

const (
	terminals   = 12
	openingHour = 7
	// Every spoiltEvery-th payment is broken, and every resentEvery-th is sent twice.
	spoiltEvery = 3500
	resentEvery = 2300
)

// busyness is how busy each hour is, from openingHour on.
var busyness = []int{5, 11, 8, 5, 10, 16, 11, 6, 7, 12, 9, 4}

type product struct {
	name              string
	cents, popularity int
}

var menu = []product{
	{"Filter coffee", 370, 30},
	{"Cinnamon bun", 420, 21},
	{"Cappuccino", 490, 16},
	{"Karelian pasty", 290, 12},
	{"Salmon soup", 1290, 8},
	{"Rye sandwich", 680, 6},
	{"Tea", 320, 5},
	{"Blueberry pie", 560, 4},
}

// spoilers each break a message in a way that real terminals do.
var spoilers = []func(message string) string{
	func(m string) string { return m[:len(m)/2] },
	func(m string) string { return strings.Replace(m, `"paid":`, `"paid":1`, 1) },
	func(m string) string { return strings.Replace(m, `"units":`, `"units":"two","was":`, 1) },
}

// traffic is one day's messages.
type traffic struct {
	messages []string // the payments in the order of their times, and then the closing reports
	mended   []string // the broken payments, as they should have been
}

// chain has each terminal's last receipt number.
type chain [terminals]int

// trade returns the traffic of the chain's next day, which is the same on every run.
func (c *chain) trade(day time.Time, payments int) (t traffic) {
	random := rand.New(rand.NewPCG(uint64(day.Unix()), 0)) //nolint:gosec // made-up sales
	times := make([]time.Time, payments)
	for i := range times {
		hour := openingHour + pick(random, busyness, func(weight int) int { return weight })
		times[i] = day.Add(time.Duration(hour*3600+random.IntN(3600)) * time.Second)
	}
	slices.SortFunc(times, time.Time.Compare)

	opening := *c
	var takings [terminals]int
	for i, at := range times {
		terminal := random.IntN(terminals)
		c[terminal]++
		fields, total := payment(random, c[terminal])
		takings[terminal] += total
		message := c.message("payment", terminal, at, fields)
		switch n := i + 1; {
		case n%spoiltEvery == 0:
			t.mended = append(t.mended, message)
			message = spoilers[n/spoiltEvery%len(spoilers)](message)
		case n%resentEvery == 0:
			t.messages = append(t.messages, message)
		}
		t.messages = append(t.messages, message)
	}
	closingTime := day.Add(time.Duration(openingHour+len(busyness)) * time.Hour)
	for terminal, cents := range takings {
		fields := fmt.Sprintf(`"day_payments":%d,"day_takings":%s`, c[terminal]-opening[terminal], euros(cents))
		t.messages = append(t.messages, c.message("closing", terminal, closingTime, fields))
	}
	return t
}

func (c *chain) message(kind string, terminal int, at time.Time, fields string) string {
	return fmt.Sprintf(`{"kind":%q,"terminal":"T%02d","receipt_no":%d,"at":%q,%s}`,
		kind, terminal+1, c[terminal], at.Format(time.DateTime), fields)
}

func payment(random *rand.Rand, receipt int) (fields string, total int) {
	lines := make([]string, 1+random.IntN(3))
	for i := range lines {
		p, units := menu[pick(random, menu, func(p product) int { return p.popularity })], 1+random.IntN(4)/3
		lines[i] = fmt.Sprintf(`{"product":%q,"units":%d,"price":%s}`, p.name, units, euros(p.cents))
		total += units * p.cents
	}
	return fmt.Sprintf(`"total":%s,"lines":[%s],"tenders":[%s]`, euros(total), strings.Join(lines, ","), tenders(receipt, total)), total
}

// tenders returns how a receipt was paid: mostly by card, sometimes in cash, and sometimes partly with a voucher.
func tenders(receipt, total int) (list string) {
	const voucher = 200
	if receipt%9 == 0 {
		list, total = fmt.Sprintf(`{"method":"voucher","paid":%s},`, euros(voucher)), total-voucher
	}
	method := "card"
	if receipt%5 == 0 {
		method = "cash"
	}
	return list + fmt.Sprintf(`{"method":%q,"paid":%s}`, method, euros(total))
}

func euros(cents int) string { return fmt.Sprintf("%d.%02d", cents/100, cents%100) }

// pick returns the index of a random choice, with a probability in proportion to its weight.
func pick[T any](random *rand.Rand, choices []T, weight func(T) int) int {
	picked, sum := 0, 0
	for i, choice := range choices {
		sum += weight(choice)
		if random.IntN(sum) < weight(choice) {
			picked = i
		}
	}
	return picked
}
