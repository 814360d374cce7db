package console

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/bucketgate/bucketgate/gateway/internal/base/display"
)

const (
	barWidth    = 30
	barInterval = 100 * time.Millisecond
	ClearLine   = "\x1b[K"
)

// OnTerminal reports whether standard error can show a progress bar.
func (c *Console) OnTerminal() bool {
	file, ok := c.Stderr.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// ShowProgress draws a bar on a terminal until stop is called. The cursor waits at the start of the line,
// so that the log writes over it.
func (c *Console) ShowProgress(bytes func() (done, total int64)) (stop func()) {
	if !c.OnTerminal() {
		return func() {}
	}
	stopped := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for ticks := time.Tick(barInterval); ; {
			fmt.Fprint(c.Stderr, bar(bytes()), ClearLine, "\r")
			select {
			case <-ticks:
			case <-stopped:
				fmt.Fprint(c.Stderr, ClearLine)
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
