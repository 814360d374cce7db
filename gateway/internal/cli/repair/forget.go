package repair

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/gateway/internal/cli/app"
	"github.com/bucketgate/bucketgate/gateway/internal/cli/console"
	"github.com/bucketgate/bucketgate/gateway/internal/cli/usage"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/convert"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/keyring"
	"github.com/bucketgate/bucketgate/sink/target/dimension"
	"github.com/bucketgate/bucketgate/sink/target/kinds"
)

func forgetCommand(a *app.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget DIMENSION COLUMN=VALUE...",
		Short: "Blank a dimension member's attributes for good",
		Long: `Set a member's attributes to NULL in all of its versions and in the facts that have copied them, and keep
later messages and replays from filling them again. Give a value for each column of the dimension's key.
The member, its key and its facts stay. It is recorded in ctrl_action, and cannot be undone.`,
		Example: `  bucketgate forget dim_customer customer_id=1042 --attributes name,email --reason "request 77"`,
		Args:    cobra.MinimumNArgs(2),
	}
	attributes := cmd.Flags().StringSlice("attributes", nil, "blank only these `NAMES`, and not all attributes")
	author := usage.AddReason(cmd)
	cmd.RunE = a.Action(func(ctx context.Context, a *app.App, args []string) error {
		store, err := a.OpenWarehouse(ctx, sink.ReadWrite)
		if err != nil {
			return err
		}
		f := dimension.Forgetting{Attributes: *attributes, Author: author()}
		if f.Feed, f.Dimension, err = findDimension(ctx, store, args[0]); err != nil {
			return err
		}
		return forget(ctx, a, f, args[1:])
	})
	return cmd
}

func forget(ctx context.Context, a *app.App, f dimension.Forgetting, pairs []string) (err error) {
	all := schema.ColumnNames(f.Dimension.Attributes)
	for _, name := range f.Attributes {
		if !slices.Contains(all, name) {
			return usage.Mistakef("%s has no attribute %q; it has %s", f.Dimension.Name, name, strings.Join(all, ", "))
		}
	}
	if len(f.Attributes) == 0 {
		f.Attributes = all
	}
	if err := keyring.Check(ctx, f.Feed.Store, f.Feed.Feed); err != nil {
		return err
	}
	if f.Key, err = readKey(f.Feed.Feed, f.Dimension, pairs); err != nil {
		return usage.Mistake(err)
	}
	if err := dimension.Forget(ctx, f, kinds.Bind); err != nil {
		return err
	}
	return a.Console.Report(nil, func(t *console.Table) {
		t.Linef("%s: forgot the member's %s", f.Dimension.Name, strings.Join(f.Attributes, ", "))
	})
}

// findDimension returns a dimension, and a stored feed that gives it attributes.
func findDimension(ctx context.Context, store *sink.Store, name string) (*control.Feed, schema.Dimension, error) {
	names, err := control.FeedNames(ctx, store)
	if err != nil {
		return nil, schema.Dimension{}, err
	}
	for _, feedName := range names {
		feed, err := control.OpenFeed(ctx, store, feedName)
		if err != nil {
			return nil, schema.Dimension{}, err
		}
		for _, d := range feed.Deliverers {
			for _, dim := range d.Dimensions() {
				if dim.Name == name && len(dim.Attributes) > 0 {
					return feed, dim, nil
				}
			}
		}
	}
	return nil, schema.Dimension{}, usage.Mistakef("no feed in the database gives attributes to a dimension named %q", name)
}

// readKey reads COLUMN=VALUE for each column of a dimension's key. A protected column takes its clear value.
func readKey(feed *schema.Feed, dim schema.Dimension, pairs []string) (key value.Row, err error) {
	for _, c := range dim.Key {
		i := slices.IndexFunc(pairs, func(pair string) bool { return strings.HasPrefix(pair, c.Name+"=") })
		if i < 0 || len(pairs) != len(dim.Key) {
			return nil, fmt.Errorf("give the key of %s as %s=VALUE", dim.Name, strings.Join(schema.ColumnNames(dim.Key), "=VALUE "))
		}
		// The value is written as the table has it, and not in the format of the message.
		layout, column := feed.CloneLayout(), feed.ColumnIndex(c.Name)
		layout.Columns[column].Format = ""
		converter := convert.New(layout, column)
		v, err := converter.Convert([]byte(pairs[i][len(c.Name+"="):]))
		if err != nil {
			return nil, fmt.Errorf("the value of %s %w", c.Name, err)
		}
		key = append(key, v)
	}
	return key, nil
}
