package service

import (
	"cmp"
	"strings"

	"github.com/bucketgate/bucketgate/gateway/internal/report"
	"github.com/bucketgate/bucketgate/sink"
)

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
