package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/gateway/internal/display"
	"github.com/bucketgate/bucketgate/gateway/internal/sizing"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

func (a *app) schemaCommand() *cobra.Command {
	var dialect, grantee string
	plan := a.withJSON(&cobra.Command{
		Use:   "plan [FEED...]",
		Short: "Print the DDL that the feeds need",
		Long: `Print the statements that the configured database still needs, and change nothing. If it cannot be
reached, print those for an empty one. With --dialect, print those for an empty database of that
kind, without connecting. Comments at the top say how best to store each feed. With --grant-to, end
with the statements that let that user run a gateway on tables that somebody else has made.`,
		Example: `  bucketgate schema plan
  bucketgate schema plan --dialect db2 --grant-to gateway feeds/terminals.yaml > terminals.sql`,
		RunE: a.configured(func(ctx context.Context, args []string) error { return a.plan(ctx, args, dialect, grantee) }),
	})
	plan.Flags().StringVar(&dialect, "dialect", "", "plan for an empty database of this `KIND`: "+a.dialectNames())
	plan.Flags().StringVar(&grantee, "grant-to", "", "also print the grants that this `USER` needs to run a gateway")
	apply := &cobra.Command{
		Use:   "apply [FEED...]",
		Short: "Run the DDL that the feeds need",
		Long: `Create or extend the tables, and make each feed file its feed's current version. A gateway does the same
when it starts; use this to do it ahead, under a login with more rights, or to go back to an earlier
feed file. A change that would lose data is refused.`,
		Example: `  BUCKETGATE_DATABASE_URL=postgres://owner@db/dw bucketgate schema apply`,
		RunE:    a.configured(a.apply),
	}
	return group("schema", "Print or run the DDL that the feeds need", plan, apply)
}

func (a *app) dialectNames() string {
	var names []string
	for _, database := range a.Databases {
		names = append(names, database.Name)
	}
	return strings.Join(names, ", ")
}

// planReport is a script for a database's administrator.
type planReport struct {
	Notes      []string `json:"notes,omitempty"`
	Statements []string `json:"statements"`
}

func (a *app) plan(ctx context.Context, args []string, dialect, grantee string) error {
	feeds, err := a.feeds(args)
	if err != nil {
		return err
	}
	database, url, err := a.databaseKind(dialect)
	if err != nil {
		return err
	}
	var script planReport
	if dialect == "" {
		script.Statements, err = a.planConfigured(ctx, database, feeds)
	} else {
		script.Statements, err = sink.PlanEmpty(ctx, database, url, feeds)
	}
	if is[*sink.SetupError](err) {
		return a.databaseError(err)
	} else if err != nil {
		return err
	}
	if len(script.Statements) == 0 {
		script.Statements = []string{}
		a.notef("The database has every table and column that the feeds need.")
	} else if script.Notes, err = a.storageNotes(database, url, feeds); err != nil {
		return err
	}
	if grantee != "" {
		grants, err := sink.Grants(database, url, grantee, feeds)
		if err != nil {
			return mistakef("--grant-to: %v", err)
		}
		script.Statements = append(script.Statements, grants...)
	}
	return a.printPlan(script)
}

func (a *app) printPlan(script planReport) error {
	if a.json {
		return a.report(script, nil)
	}
	var text strings.Builder
	for _, note := range script.Notes {
		fmt.Fprintf(&text, "-- %s\n", display.OneLine(note))
	}
	for _, statement := range script.Statements {
		fmt.Fprintf(&text, "%s;\n", statement)
	}
	_, err := fmt.Fprint(a.Stdout, &text)
	return err
}

func (a *app) storageNotes(database sink.Database, url string, feeds []*schema.Feed) (all []string, err error) {
	for _, feed := range feeds {
		notes, _, err := sink.Advice(database, url, feed, sizing.Limits(a.settings, feed, 0).Limits, time.Duration(a.settings.Retain))
		if err != nil {
			return nil, a.databaseError(err)
		}
		all = append(all, notes...)
	}
	return all, nil
}

func (a *app) planConfigured(ctx context.Context, database sink.Database, feeds []*schema.Feed) ([]string, error) {
	store, err := a.openStore(sink.ReadOnly)
	if err == nil {
		defer store.Close()
		if err = a.databaseError(store.Ping(ctx)); err == nil {
			return store.Plan(ctx, feeds)
		}
	}
	statements, planErr := sink.PlanEmpty(ctx, database, a.settings.DatabaseURL.Reveal(), feeds)
	if planErr == nil {
		a.notef("This is the plan for an empty database, as yours cannot be reached: %s", display.OneLine(err.Error()))
	}
	return statements, planErr
}

// databaseKind finds a kind of database by name, or without one the configured kind.
// For the configured kind it returns the URL too, whose options count: the schema, say.
func (a *app) databaseKind(name string) (database sink.Database, url string, err error) {
	url = a.settings.DatabaseURL.Reveal()
	scheme, _, _ := strings.Cut(strings.ToLower(url), ":")
	for _, database := range a.Databases {
		if slices.Contains(database.Schemes, scheme) && (name == "" || name == database.Name) {
			return database, url, nil
		}
		if name == database.Name {
			return database, "", nil
		}
	}
	if name == "" {
		return database, "", mistakef("BUCKETGATE_DATABASE_URL (%s): it must name one of %s", a.settings.DatabaseURL, a.dialectNames())
	}
	return database, "", mistakef("--dialect %q: write one of %s", name, a.dialectNames())
}

func (a *app) apply(ctx context.Context, args []string) error {
	feeds, err := a.feeds(args)
	if err != nil {
		return err
	}
	store, err := a.openStore(sink.ReadWrite)
	if err != nil {
		return err
	}
	defer store.Close()
	// Planning first finds every refusal before anything is changed.
	if _, err := store.Plan(ctx, feeds); err != nil {
		return a.databaseError(err)
	}
	if err := store.Prepare(ctx); err != nil {
		return a.databaseError(err)
	}
	for _, file := range feeds {
		feed, err := store.Apply(ctx, file)
		if err != nil {
			return err
		}
		if err := feed.RetireRemoved(ctx); err != nil {
			return err
		}
		if failures, err := feed.SetUp(ctx); err != nil || len(failures) > 0 {
			return errors.Join(append(failures, err)...)
		}
		fmt.Fprintf(a.Stdout, "%s: version %d has its tables\n", feed.Name, feed.Version)
	}
	return nil
}
