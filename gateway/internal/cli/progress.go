package cli

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/bucketgate/bucketgate/gateway/internal/display"
)

const (
	barWidth    = 30
	barInterval = 100 * time.Millisecond
	clearLine   = "\x1b[K"
)

func (a *app) onTerminal() bool {
	file, ok := a.Stderr.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// showProgress draws a bar on a terminal until stop is called. The cursor waits at the start of the line,
// so that the log writes over it.
func (a *app) showProgress(bytes func() (done, total int64)) (stop func()) {
	if !a.onTerminal() {
		return func() {}
	}
	stopped := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for ticks := time.Tick(barInterval); ; {
			fmt.Fprint(a.Stderr, bar(bytes()), clearLine, "\r")
			select {
			case <-ticks:
			case <-stopped:
				fmt.Fprint(a.Stderr, clearLine)
				return
			}
		}
	})
	return func() {
		close(stopped)
		drawing.Wait()
	}
}

func bar(done, total int64) string {
	percent := min(100*done/max(total, 1), 100)
	filled := int(percent) * barWidth / 100
	text := fmt.Sprintf("[%-*s] %3d%% of %s", barWidth, strings.Repeat("=", filled), percent, display.Bytes(total))
	if done >= total {
		text += ", delivering"
	}
	return text
}
