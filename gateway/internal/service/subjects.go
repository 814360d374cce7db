package service

import (
	"strings"

	"github.com/bucketgate/bucketgate/gateway/internal/report"
	"github.com/bucketgate/bucketgate/sink"
)

// Subjects returns the feeds as of the latest reload, each with this gateway's own word on it.
func (s *Service) Subjects() []report.Subject {
	var subjects []report.Subject
	for _, f := range s.runners() {
		self := sink.Gateway{Name: s.name, Roles: s.Settings.Roles.String(), SeenAt: s.Store.Now(), Problem: strings.Join(f.health.own(), "; ")}
		if !s.started.Load() {
			self.Problem = s.setup.Problem()
		}
		subjects = append(subjects, report.Subject{Feed: f.file, Source: f.source, Self: self})
	}
	return subjects
}
