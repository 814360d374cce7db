package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// screenshotsVariable names a folder in which the browser's tests leave pictures of the page.
const screenshotsVariable = "BUCKETGATE_TEST_SCREENSHOTS"

// browser is a tab of a headless Chromium.
type browser struct {
	*site
	ctx     context.Context
	seen    string // the page's text when it was last read
	console output // a refusal by the page's security policy shows here too
}

func findChromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatal("CI needs chromium on PATH")
	}
	t.Skip("chromium is not on PATH")
	return ""
}

// browse opens an address in a browser with an empty profile, which asks nothing of the network by itself.
func (s *site) browse(address string) *browser {
	s.t.Helper()
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(findChromium(s.t)), chromedp.WSURLReadTimeout(deadline), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	})
	for _, flag := range []string{"disable-gpu", "disable-quic", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, stop := chromedp.NewExecAllocator(s.t.Context(), options...)
	s.t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	s.t.Cleanup(closeTab)

	b := &browser{site: s, ctx: ctx}
	s.t.Cleanup(func() {
		if s.t.Failed() {
			s.t.Logf("the page showed:\n%s\nand its console:\n%s", b.seen, &b.console)
		}
	})
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			fmt.Fprintln(&b.console, message.Text)
		}
	}()
	b.emulate(desktop, "light")
	s.must(chromedp.Do(ctx, chromedp.Navigate(address)))
	return b
}

// Widths of the window.
const (
	desktop = 1200
	phone   = 375
)

func (b *browser) emulate(width int64, scheme string) {
	b.t.Helper()
	b.must(chromedp.Do(b.ctx, chromedp.EmulateViewport(width, 800)))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	b.must(err)
}

// ask evaluates a JavaScript expression in the page, and returns its value as text.
func (b *browser) ask(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	b.must(err)
	return value
}

func (b *browser) expectValue(expression, want string) {
	b.t.Helper()
	if got := b.ask(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

// text returns the visible text of the elements that match the selector.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return b.ask(fmt.Sprintf("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join('\\n')", selector))
}

// awaitText waits until the elements that match show each text.
func (b *browser) awaitText(selector string, texts ...string) {
	b.t.Helper()
	for _, want := range texts {
		b.eventually(selector+" shows "+want, func() bool {
			b.seen = b.text("body")
			return strings.Contains(b.text(selector), want)
		})
	}
}

func (b *browser) photograph(name string) {
	b.t.Helper()
	if dir := os.Getenv(screenshotsVariable); dir != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		b.must(err)
		b.must(os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o600))
	}
}
