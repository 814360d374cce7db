package service

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/loop"
	"github.com/bucketgate/bucketgate/gateway/internal/report"
	"github.com/bucketgate/bucketgate/sink"
)

// Problems says why the gateway is not ready. It waits for nothing.
func (s *Service) Problems() []string {
	if !s.started.Load() {
		return []string{cmp.Or(s.setup.Problem(), "starting")}
	}
	var problems []string
	for _, f := range s.runners() {
		for _, problem := range f.health.all() {
			problems = append(problems, "feed "+f.file.Name+": "+problem)
		}
	}
	return problems
}

// Subjects returns the feeds as of the latest reload, each with this gateway's own word on it.
func (s *Service) Subjects() []report.Subject {
	var subjects []report.Subject
	for _, f := range s.runners() {
		self := sink.Gateway{Name: s.name, Roles: s.Settings.Roles.String(), SeenAt: s.Store.Now()}
		self.Problem, self.Party = f.health.account()
		if !s.started.Load() {
			self.Problem, self.Party = s.setup.Problem(), string(report.Blame(s.setup.Err()))
		}
		subjects = append(subjects, report.Subject{Feed: f.file, Source: f.source, Self: self})
	}
	return subjects
}

// health gathers what is wrong with one feed.
type health struct {
	log *zap.Logger
	// forgiving retries even settings that have never worked, so that a reloaded feed cannot end the others.
	forgiving bool

	mu       sync.Mutex
	retriers map[string]*loop.Retrier
	stall    string           // what this gateway sees of the queue
	shared   []report.Finding // what the control tables show to everybody
}

// retrier returns a loop's retrier, the same one each time.
func (h *health) retrier(name string) *loop.Retrier {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.retriers == nil {
		h.retriers = map[string]*loop.Retrier{}
	}
	if h.retriers[name] == nil {
		h.retriers[name] = loop.NewRetrier(name, h.log)
		if h.forgiving {
			h.retriers[name].Working()
		}
	}
	return h.retriers[name]
}

// forgetProblems is for a new version of the feed, which may not have the same loops.
func (h *health) forgetProblems() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.retriers {
		r.Working()
	}
}

func (h *health) observe(stall string, shared []report.Finding) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stall, h.shared = stall, shared
}

// own lists the problems that only this gateway knows of.
func (h *health) own() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var problems []string
	for _, name := range slices.Sorted(maps.Keys(h.retriers)) {
		problems = append(problems, h.retriers[name].Problem())
	}
	return slices.DeleteFunc(append(problems, h.stall), func(problem string) bool { return problem == "" })
}

func (h *health) all() []string {
	problems := h.own()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, problem := range h.shared {
		problems = append(problems, problem.String())
	}
	return problems
}

// account gives the gateway's own problems as one text, and the party at fault if any of them shows it.
func (h *health) account() (problem, party string) {
	problem = strings.Join(h.own(), "; ")
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.retriers {
		party = cmp.Or(party, string(report.Blame(r.Err())))
	}
	return problem, party
}
