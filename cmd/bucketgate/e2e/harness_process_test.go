package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
)

// process is a run of the binary.
type process struct {
	site           *site
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// output can be read while a process writes to it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// start starts a command, which is killed when the test ends.
func (s *site) start(args ...string) *process {
	s.t.Helper()
	p := &process{site: s, cmd: exec.CommandContext(s.t.Context(), binary, args...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = s.dir, &p.stdout, &p.stderr
	p.cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "BUCKETGATE_") })
	for _, setting := range s.settings {
		p.cmd.Env = append(p.cmd.Env, "BUCKETGATE_"+setting)
	}
	p.cmd.Env = append(p.cmd.Env, s.variables...)
	s.must(p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // process.wait reads the exit status
	}()
	s.t.Cleanup(func() {
		<-p.exited
		if s.t.Failed() {
			s.t.Logf("bucketgate %s: %s\n%.3000s%.3000s", strings.Join(args, " "), p.cmd.ProcessState, &p.stdout, &p.stderr)
		}
	})
	return p
}

// run runs a command that must succeed, and returns its standard output.
func (s *site) run(args ...string) string {
	s.t.Helper()
	return s.start(args...).wait(0).stdout.String()
}

// report runs a command with --json.
func (s *site) report(into any, args ...string) {
	s.t.Helper()
	s.must(json.Unmarshal([]byte(s.run(append(args, "--json")...)), into))
}

// gateway starts `run`, and waits until it is ready.
func (s *site) gateway() *process {
	s.t.Helper()
	p := s.start("run")
	p.awaitPage("/readyz", http.StatusOK, "ready")
	return p
}

// awaitStatus waits until `status` exits as wanted, and prints each text.
func (s *site) awaitStatus(exit int, texts ...string) {
	s.t.Helper()
	s.eventually(fmt.Sprintf("status exits %d with %q", exit, texts), func() bool {
		p := s.start("status")
		s.eventually("status exits", p.hasExited)
		if p.cmd.ProcessState.ExitCode() == exit && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(p.output(), text) }) {
			return true
		}
		time.Sleep(250 * time.Millisecond) // each poll starts a process, which is slow
		return false
	})
}

// awaitUnhealthy waits until both /readyz and `status` name a cause.
func (p *process) awaitUnhealthy(cause string) {
	p.site.t.Helper()
	p.awaitPage("/readyz", http.StatusServiceUnavailable, cause)
	p.site.awaitStatus(1, "UNHEALTHY", cause)
}

func (p *process) awaitHealthy() {
	p.site.t.Helper()
	p.awaitPage("/readyz", http.StatusOK, "ready")
	p.site.awaitStatus(0, ": healthy")
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// wait waits for the process to exit with a status.
func (p *process) wait(status int) *process {
	p.site.t.Helper()
	p.site.eventually(p.cmd.String()+" exits", p.hasExited)
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		p.site.t.Fatalf("%s: exit status %d, want %d", p.cmd, got, status)
	}
	return p
}

func (p *process) signal(signal syscall.Signal) {
	p.site.t.Helper()
	p.site.must(p.cmd.Process.Signal(signal))
}

// stop asks for the graceful stop, which must succeed.
func (p *process) stop() {
	p.site.t.Helper()
	p.signal(syscall.SIGTERM)
	p.wait(0)
}

func (p *process) kill() {
	p.site.t.Helper()
	p.site.must(p.cmd.Process.Kill())
	p.wait(-1)
}

func (p *process) output() string { return p.stdout.String() + p.stderr.String() }

func (p *process) expectOutput(texts ...string) {
	p.site.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.output(), text) {
			p.site.t.Errorf("%s did not print %q", p.cmd, text)
		}
	}
}

// awaitLog waits for a pattern on standard error, and returns the match and its groups.
func (p *process) awaitLog(pattern string) (match []string) {
	p.site.t.Helper()
	expression := regexp.MustCompile(pattern)
	p.site.eventually("the log has "+pattern, func() bool {
		exited := p.hasExited()
		if match = expression.FindStringSubmatch(p.stderr.String()); match == nil && exited {
			p.site.t.Fatalf("%s exited without logging %s", p.cmd, pattern)
		}
		return match != nil
	})
	return match
}

func (p *process) httpAddr() string {
	p.site.t.Helper()
	return p.awaitLog(`serving /healthz.*"addr":"([^"]+)"`)[1]
}

func (p *process) get(path string) (status int, body string) {
	p.site.t.Helper()
	status, _, body = p.site.fetch(p.httpAddr(), path)
	return status, body
}

// awaitPage waits until a page has the given status and contains text, and returns its body.
func (p *process) awaitPage(path string, status int, text string) (body string) {
	p.site.t.Helper()
	p.site.eventually(path+" holds "+text, func() bool {
		var got int
		got, body = p.get(path)
		return got == status && strings.Contains(body, text)
	})
	return body
}

// fetch sends a GET to a gateway that the test has started. headers are pairs of name and value.
func (s *site) fetch(addr, path string, headers ...string) (status int, header http.Header, body string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, "http://"+addr+path, nil)
	s.must(err)
	for i := 1; i < len(headers); i += 2 {
		request.Header.Set(headers[i-1], headers[i])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	s.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	s.must(err)
	return response.StatusCode, response.Header, string(text)
}

type loadReport struct {
	bucketer.Tally
	Files []struct {
		Records int64
		Before  int64 `json:"records_before"`
	}
}

func (s *site) load(feed string, args ...string) (report loadReport) {
	s.t.Helper()
	s.report(&report, append([]string{"load", feed}, args...)...)
	return report
}

// killMidway starts a command several times, and kills it each time after it has committed a bucket.
func (s *site) killMidway(times int, args ...string) {
	s.t.Helper()
	for range times {
		p := s.start(args...)
		p.awaitLog("bucket loaded")
		p.kill()
	}
}
