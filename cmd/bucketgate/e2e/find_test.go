package e2e

import (
	"fmt"
	"strings"
	"testing"
)

const foundFeed = `
name: pay
source: {nats: {stream: PAY, subject: pay}}
event_time: at
dedupe: {key: [id], within: 1h}
filter: amount != 0
columns:
  id: bigint
  at: timestamp
  till: text(8)
  amount: decimal(8,2)
  card: {type: text(64), protect: token}
deliver:
  fact_pay: {kind: fact, columns: [id, amount, card], dimensions: {dim_till: {key: [till]}}}
  pay_days: {kind: aggregate, every: day, measures: {takings: sum(amount)}}
`

func TestFindSaysWhatBecameOfATransaction(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		const card = "4111 1111 1111 1111"
		pay := func(id int, amount string) string {
			return fmt.Sprintf(`{"id":%d,"at":"2026-03-01T10:00:00Z","till":"T'%[1]d","amount":%s,"card":%q}`, id, amount, card)
		}
		expect := func(want string, terms ...string) {
			s.t.Helper()
			var result struct {
				Found []struct{ State, Deliverer string }
			}
			s.report(&result, append([]string{"find", "pay"}, terms...)...)
			if got := fmt.Sprint(result.Found); got != want {
				s.t.Errorf("%s is %s, want %s", terms, got, want)
			}
		}
		s.useFeed(foundFeed)
		s.archived()
		s.set("SECRET_KEY=" + firstKey)
		s.publish("pay", pay(1, "2.50"), pay(1, "2.50"), pay(2, "0"), pay(3, `"much"`), `{"id"? 777}`)
		s.run("run", "--drain")
		expect("[{delivered fact_pay} {archived } {repeated }]", "till=T'1", "amount=2.5", "at=2026-03-01T12:00:00+02:00")
		expect("[{filtered }]", "id=2")
		expect("[{perhaps rejected }]", "id=777")
		s.start("find", "pay", "id=3").wait(0).expectOutput("rejected", `column "amount"`, "not searched: pay_days")
		s.start("find", "pay", "id=4").wait(1).expectOutput("1 reject in which these columns cannot be read")

		s.set("ROLES=loader")
		s.publish("pay", pay(4, "1"))
		s.run("run", "--drain")
		p := s.start("find", "pay", "card=4111-1111-1111-1111").wait(0)
		p.expectOutput("not yet delivered to fact_pay, pay_days", "delivered", "rejected", "filtered")
		if strings.Contains(p.output(), "1111") {
			s.t.Errorf("the card number was printed:\n%s", p.output())
		}
	})
}
