package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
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

// One test covers all of the page's states, since starting a browser is slow.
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
	s.publish("sales", append([]string{`{"txn_id":"` + markup + `"}`, "\xff\x00binary", "right\u202eleft\u200b\u00a0\U000e0041"}, messages[:20]...)...)
	b.awaitText("#lost", "No", "23 messages, with 3 rejects kept")
	b.awaitText("#moving", "Yes")
	b.awaitText(".rejects", markup, `column "txn_id"`, "ff 00 62 69", `right\u202eleft\u200b\u00a0\udb40\udc41`)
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
	b.expectLegible()
	b.photograph("desktop")

	t.Log("it says who has paused the feed")
	s.run("pause", "sales", "terminal_hours", "--reason", "release 4")
	b.awaitText("#summary", "Paused", "The operator", "release 4", "bucketgate resume sales terminal_hours")
	s.run("resume", "sales", "terminal_hours", "--reason", "released")
	b.awaitText(".actions", "Resumed deliverer terminal_hours", "released")

	t.Log("it names a failing deliverer, and fits a phone in the dark")
	s.exec("ALTER TABLE fact_sales ADD CONSTRAINT unlucky CHECK (txn_id <> 23 OR current_setting('unlucky') = '')")
	s.publish("sales", messages[20:]...)
	b.awaitText("#summary", "Feed sales needs attention", "The database", "fact_sales fails on bucket 3", "safe in staging")
	b.awaitText(".deliverers", "1 failing", "unlucky")
	b.awaitText(".pipeline .loaded .chips", "3")
	b.awaitText(".alerts", "busy_terminal")
	b.expectLegible()
	b.photograph("unhealthy")
	const background = "getComputedStyle(document.body).backgroundColor"
	light := b.ask(background)
	b.emulate(phone, "dark")
	b.expectValue("document.documentElement.scrollWidth <= innerWidth", "true")
	if b.ask(background) == light {
		t.Errorf("the page is %s in the dark too", light)
	}
	b.photograph("phone")

	t.Log("it says what is wrong while the database is down, and when the gateway is gone")
	b.emulate(desktop, "dark")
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

func TestThePageSaysThatMessagesWereLost(t *testing.T) {
	t.Parallel()
	findChromium(t)
	s := sqliteSite(t)
	s.purgeUnread()
	address := s.gateway().httpAddr()
	b := s.browse("http://" + address + "/")
	b.awaitText("#summary h2", "Messages were lost")
	b.expectValue("document.title", "✖ Messages were lost · Bucketgate")
	b.photograph("lost")
	runbook := b.ask("document.querySelector('.finding a').href")

	s.run("accept-loss", "sales", "--reason", "sent again")
	b.awaitText("#summary", "All is well", "an earlier loss was accepted")
	b.awaitText(".actions", "Accepted a loss", "sent again", "11-15")

	t.Log("a finding links to its entry in the runbook")
	s.must(chromedp.Do(b.ctx, chromedp.Navigate(runbook)))
	b.awaitText("main", "a purge or a deletion", "bucketgate accept-loss sales --reason")
	b.photograph("runbook")
}

func TestThePageKeepsAReadersPlaceAmongManyFeeds(t *testing.T) {
	t.Parallel()
	findChromium(t)
	s := sqliteSite(t)
	s.useFeeds("a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l")
	b := s.browse("http://" + s.gateway().httpAddr() + "/")
	fail := func(feed string) {
		s.exec("CREATE TRIGGER unlucky_" + feed + " BEFORE INSERT ON fact_" + feed + " BEGIN SELECT unlucky(); END")
		s.publish(feed, `{"id":13}`)
	}
	b.awaitText("#summary", "All is well")
	b.ask("(window.reading = document.querySelectorAll('.feed')[5]).querySelector('summary').focus()")
	s.must(chromedp.Do(b.ctx, chromedp.KeyEvent("\r")))
	b.ask("getSelection().selectAllChildren(reading.querySelector('.deliverers .name b'))")
	const place = "[reading.isConnected, reading.open, reading.contains(document.activeElement), getSelection()]"
	b.expectValue(place, "true,true,true,fact_f")

	t.Log("while another feed starts to fail, and then this one")
	fail("k")
	b.awaitText("#summary", "Feed k needs attention")
	b.expectValue(place, "true,true,true,fact_f")
	b.awaitText(".finding", "fact_k fails")
	fail("f")
	b.awaitText("#summary", "2 feeds need attention")
	b.expectValue(place, "true,true,true,fact_f")

	t.Log("on a phone, the first screen links to each")
	b.emulate(phone, "light")
	b.ask("scrollTo(0, 0)")
	const links = "[...document.querySelectorAll('#summary .bad + a')].filter(a => a.getBoundingClientRect().bottom < innerHeight)"
	b.expectValue(links+".map(a => a.innerText)", "f,k")
	b.expectValue("document.documentElement.scrollWidth <= innerWidth", "true")
	b.photograph("many-feeds")
	b.ask("document.querySelector('#feed-k').open = false")
	b.ask(links + "[1].click()")
	b.expectValue("[document.querySelector('#feed-k').open, Math.abs(document.querySelector('#feed-k').getBoundingClientRect().top) < 50]", "true,true")
}

func TestThePageAsksToSignInWhenTheTokenChanges(t *testing.T) {
	t.Parallel()
	findChromium(t)
	s := sqliteSite(t)
	s.set("HTTP_TOKEN=sesame")
	gateway := s.gateway()
	address := gateway.httpAddr()
	b := s.browse("http://operator:sesame@" + address + "/")
	b.awaitText("#summary", "All is well")
	gateway.stop()
	s.set("HTTP_TOKEN=barley", "HTTP_ADDR="+address)
	s.gateway()
	b.awaitText("#offline a", "Sign in again")
	b.expectValue("[document.title, document.querySelector('#offline a').href]", "✖ Sign in again · Bucketgate,http://"+address+"/")
	b.photograph("sign-in")
}

// faintTexts lists the visible texts whose contrast with what is behind them is under WCAG's 4.5.
const faintTexts = `(() => {
	const canvas = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
	const luminance = (colours) => {
		for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
		const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(c => c <= 10 ? c / 3294 : ((c / 255 + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const behind = (e) => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
	const hasText = (e) => e.checkVisibility() && [...e.childNodes].some(n => n.data?.trim());
	return [...document.body.querySelectorAll('*')].filter(hasText).flatMap(e => {
		const ratio = luminance(behind(e)) / luminance([getComputedStyle(e).color]);
		const contrast = Math.max(ratio, 1 / ratio);
		return contrast < 4.5 ? [e.className + ' ' + e.textContent + ': ' + contrast.toFixed(2)] : [];
	});
})()`

func (b *browser) expectLegible() {
	b.t.Helper()
	for _, scheme := range []string{"dark", "light"} {
		b.emulate(desktop, scheme)
		b.expectValue(faintTexts, "")
	}
}
