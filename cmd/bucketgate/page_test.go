package main

import (
	"strings"
	"testing"
)

// markup would be an element, and set the title, if the page ever took a message for HTML.
const markup = `<img id=injected src=x onerror=document.title='owned'></pre><script>document.title='owned'</script>`

const watchedSales = `
jobs:
  tidy: {every: 1h, sql: delete from fact_sales where qty < 0}
metrics:
  sales_by_terminal:
    after: fact_sales
    sql: select terminal, count(*) from fact_sales f join dim_terminal d on d.terminal_key = f.terminal_key group by terminal
    alerts: {busy_terminal: value > 3}
deliver:`

// One browser follows a gateway through a night, since starting one is dear.
func TestThePageTellsAnOperatorWhatIsGoingOn(t *testing.T) {
	t.Parallel()
	findChromium(t)
	s := postgresSite(t)
	database := s.relayDatabase()
	s.useEditedSales("\ndeliver:", watchedSales)
	s.set("BUCKET_SIZE=10", "HTTP_TOKEN=sesame")
	gateway := s.gateway()
	address := "http://operator:sesame@" + gateway.httpAddr() + "/"
	b := s.browse(address)
	b.awaitText("#summary", "All is well", "Idle")

	t.Log("it updates itself, and keeps what a message holds as text")
	messages := sales(60)
	s.publish("sales", append([]string{`{"txn_id":"` + markup + `"}`, "\xff\x00binary", "right\u202eleft"}, messages[:20]...)...)
	b.awaitText("#lost", "No", "23 messages, with 3 rejects kept")
	b.awaitText("#moving", "Yes")
	b.awaitText(".rejects", markup, `column "txn_id"`, "ff 00 62 69", `right\u202eleft`)
	b.awaitText(".ledger", "balances", "20 loaded", "3 rejected")
	b.awaitText(".pipeline .chip.deleted", "1", "2")
	b.awaitText(".measures", "sales_by_terminal", "T7")
	b.awaitText("#summary", "1 warning", "The producer", "They are kept")
	b.awaitText(".jobs", "tidy")
	b.expectValue("document.querySelectorAll('#injected, main script, main img').length", "0")
	b.expectValue("document.querySelectorAll('.chart rect').length", "2")
	b.expectValue("performance.getEntriesByType('resource').every(r => new URL(r.name).origin === location.origin)", "true")
	if log := b.console.String(); log != "" {
		t.Errorf("the browser's console has:\n%s", log)
	}
	b.photograph("desktop")

	t.Log("it says who has paused the feed")
	s.run("pause", "sales", "terminal_hours", "--reason", "release 4")
	b.awaitText("#summary", "Paused", "The operator", "release 4", "bucketgate resume sales terminal_hours")
	s.run("resume", "sales", "terminal_hours")

	t.Log("it names a failing deliverer, and fits a phone in the dark")
	s.exec("ALTER TABLE fact_sales ADD CONSTRAINT unlucky CHECK (txn_id <> 23)")
	s.publish("sales", messages[20:]...)
	b.awaitText("#summary", "Feed sales needs attention", "The database", "fact_sales fails on bucket 3", "safe in staging")
	b.awaitText(".deliverers", "1 failing", "unlucky")
	b.awaitText(".pipeline .loaded .chips", "3")
	b.awaitText(".alerts", "busy_terminal")
	b.photograph("unhealthy")
	const background = "getComputedStyle(document.body).backgroundColor"
	light := b.ask(background)
	b.look(phone, "dark")
	b.expectValue("document.documentElement.scrollWidth <= innerWidth", "true")
	if b.ask(background) == light {
		t.Errorf("the page is %s in the dark too", light)
	}
	b.photograph("phone")

	t.Log("it says what is wrong while the database is down, and when the gateway is gone")
	b.look(desktop, "dark")
	database.cut()
	b.awaitText("#summary", "The database cannot be reached", "BUCKETGATE_DATABASE_URL", "restart nothing")
	b.awaitText(".figures", "waiting")
	b.photograph("database-down")
	gateway.kill()
	b.awaitText("#offline", "The gateway does not answer")
	if title := b.ask("document.title"); !strings.Contains(title, "No answer") {
		t.Errorf("the title is %q", title)
	}
}

func TestTheDemoLinksToItsPage(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	demo := s.start("demo", "--watch")
	var address string
	s.eventually("the demo prints a link", func() bool {
		_, address, _ = strings.Cut(demo.stdout.String(), "Status page: http://")
		address, _, _ = strings.Cut(address, "/")
		return address != ""
	})
	s.eventually("its payments are moving", func() bool {
		_, _, body := s.fetch(address, "/api/status")
		return strings.Contains(body, `"last_delivery_at"`)
	})
	demo.stop()
}
