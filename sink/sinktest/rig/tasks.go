package rig

import (
	"time"

	"github.com/bucketgate/bucketgate/sink/task"
)

// TallyJob counts its own runs.
const TallyJob = `
jobs:
  tally:
    setup: [create table tally (n bigint), insert into tally values (0)]
    sql: update tally set n = n + 1
`

// FindTask returns the feed's job or metric of that name.
func FindTask(g *Gateway, name string) *task.Task {
	g.Helper()
	for _, t := range task.All(g.Feed) {
		if t.Name == name {
			return t
		}
	}
	g.Fatalf("no task is named %s", name)
	return nil
}

// RunIfDue runs a task if it is due now.
func RunIfDue(g *Gateway, name string) task.Run {
	g.Helper()
	run, err := FindTask(g, name).RunIfDue(g.Ctx, task.Timers{DueBy: g.Store.Now().Add(time.Second)})
	g.Must(err)
	return run
}

// RunTasks runs every task that is due, and returns their names. A failed run fails the test.
func RunTasks(g *Gateway) (ran []string) {
	g.Helper()
	for _, t := range task.All(g.Feed) {
		run := RunIfDue(g, t.Name)
		if g.Must(run.Failure); run.Ran {
			ran = append(ran, t.Name)
		}
	}
	return ran
}
