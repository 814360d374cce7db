package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

func (a *app) schemaCommand() *cobra.Command {
	var dialect string
	plan := a.withJSON(&cobra.Command{
		Use:   "plan [FEED...]",
		Short: "Print the DDL that the feeds need",
		Long: `Print the statements that the configured database still needs, and change nothing. If it cannot be
reached, print those for an empty one. With --dialect, print those for an empty database of that
kind, without connecting.`,
		Example: `  bucketgate schema plan
  bucketgate schema plan --dialect db2 feeds/terminals.yaml > terminals.sql`,
		RunE: a.configured(func(ctx context.Context, args []string) error { return a.plan(ctx, args, dialect) }),
	})
	plan.Flags().StringVar(&dialect, "dialect", "", "plan for an empty database of this `kind`: "+a.dialectNames())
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

func (a *app) plan(ctx context.Context, args []string, dialect string) error {
	feeds, err := a.feeds(args)
	if err != nil {
		return err
	}
	var statements []string
	if dialect == "" {
		statements, err = a.planConfigured(ctx, feeds)
	} else {
		statements, err = a.planEmpty(ctx, feeds, dialect)
	}
	if err != nil {
		return err
	}
	if len(statements) == 0 {
		a.notef("The database has every table and column that the feeds need.")
	}
	if a.json {
		return a.report(map[string][]string{"statements": append([]string{}, statements...)}, nil)
	}
	for _, statement := range statements {
		if _, err := fmt.Fprintf(a.Stdout, "%s;\n", statement); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) planConfigured(ctx context.Context, feeds []*schema.Feed) ([]string, error) {
	store, err := a.openStore(sink.ReadOnly)
	if err == nil {
		defer store.Close()
		if err = a.databaseError(store.Ping(ctx)); err == nil {
			return store.Plan(ctx, feeds)
		}
	}
	i := slices.IndexFunc(a.Databases, a.isConfigured)
	if i < 0 {
		return nil, err
	}
	statements, planErr := a.planEmpty(ctx, feeds, a.Databases[i].Name)
	if planErr == nil {
		a.notef("This is the plan for an empty database, as yours cannot be reached: %s", oneLine(err))
	}
	return statements, planErr
}

func (a *app) planEmpty(ctx context.Context, feeds []*schema.Feed, dialect string) ([]string, error) {
	i := slices.IndexFunc(a.Databases, func(d sink.Database) bool { return d.Name == dialect })
	if i < 0 {
		return nil, mistakef("--dialect %q: write one of %s", dialect, a.dialectNames())
	}
	var url string
	if a.isConfigured(a.Databases[i]) {
		url = a.settings.DatabaseURL.Reveal() // for its options, such as the schema
	}
	statements, err := sink.PlanEmpty(ctx, a.Databases[i], url, feeds)
	if url != "" && is[*sink.SetupError](err) {
		err = a.databaseError(err)
	}
	return statements, err
}

func (a *app) isConfigured(database sink.Database) bool {
	scheme, _, _ := strings.Cut(a.settings.DatabaseURL.Reveal(), ":")
	return slices.Contains(database.Schemes, scheme)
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
		fmt.Fprintf(a.Stdout, "%s: version %d has its tables\n", feed.Name, feed.Version)
	}
	return nil
}
