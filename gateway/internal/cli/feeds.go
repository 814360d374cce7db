package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

// isPath tells a feed file from a feed's name, which holds none of these.
func isPath(arg string) bool { return strings.ContainsAny(arg, `./\`) }

func (a *app) hasFeedFiles() bool {
	_, err := os.Stat(a.settings.Feeds)
	return a.settings.IsSet("FEEDS") || !errors.Is(err, fs.ErrNotExist)
}

// configuredFeeds reads BUCKETGATE_FEEDS.
func (a *app) configuredFeeds() ([]*schema.Feed, error) {
	if _, err := os.Stat(a.settings.Feeds); errors.Is(err, fs.ErrNotExist) {
		return nil, mistakef("no feeds: %q does not exist; put feed files in a folder of that name, or set BUCKETGATE_FEEDS "+
			"(`bucketgate init --help` says how to write one from a sample)", a.settings.Feeds)
	}
	return schema.Load(a.settings.Feeds)
}

// feeds reads the files of the feeds that args name, or of all that are configured.
func (a *app) feeds(args []string) ([]*schema.Feed, error) {
	if len(args) == 0 {
		return a.configuredFeeds()
	}
	var feeds []*schema.Feed
	for _, arg := range args {
		found, err := a.feedsOf(arg)
		if err != nil {
			return nil, err
		}
		for _, feed := range found {
			if !slices.Contains(namesOf(feeds), feed.Name) {
				feeds = append(feeds, feed)
			}
		}
	}
	return feeds, nil
}

// feed is feeds for a command that takes one.
func (a *app) feed(arg string) (*schema.Feed, error) {
	feeds, err := a.feedsOf(arg)
	if err != nil {
		return nil, err
	}
	return onlyFeed(arg, feeds)
}

func (a *app) feedsOf(arg string) ([]*schema.Feed, error) {
	if isPath(arg) {
		feeds, err := schema.Load(arg)
		if err != nil && !slices.Contains([]string{"", ".", ".yaml", ".yml"}, filepath.Ext(arg)) { // as in `load sales.csv sales`
			err = fmt.Errorf("%w\n%s stands where FEED belongs: a feed's name, or the path of a feed file", err, arg)
		}
		return feeds, err
	}
	all, err := a.configuredFeeds()
	if err != nil {
		return nil, err
	}
	i := slices.Index(namesOf(all), arg)
	if i < 0 {
		return nil, unknownFeed(arg, a.settings.Feeds, namesOf(all))
	}
	return all[i : i+1], nil
}

// feedNames is for commands that need only the database. A name needs no file, and where there are no feed
// files, no args mean every feed in the database.
func (a *app) feedNames(ctx context.Context, store *sink.Store, args []string) ([]string, error) {
	stored, err := store.Feeds(ctx)
	if err != nil || len(args) == 0 && !a.hasFeedFiles() {
		return stored, err
	}
	if len(args) == 0 {
		feeds, err := a.configuredFeeds()
		return namesOf(feeds), err
	}
	var names []string
	for _, arg := range args {
		found, err := a.feedNamesOf(arg, stored)
		if err != nil {
			return nil, err
		}
		for _, name := range found {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

func (a *app) feedNamesOf(arg string, stored []string) ([]string, error) {
	if slices.Contains(stored, arg) {
		return []string{arg}, nil
	}
	feeds, err := a.feedsOf(arg)
	if !isPath(arg) && is[mistakeError](err) {
		return nil, unknownFeed(arg, "the database", stored)
	}
	return namesOf(feeds), err
}

func onlyFeed[T any](arg string, feeds []T) (feed T, err error) {
	if len(feeds) != 1 {
		return feed, mistakef("%s holds %d feeds; name one", arg, len(feeds))
	}
	return feeds[0], nil
}

func unknownFeed(name, place string, known []string) error {
	hint := "it has none"
	if nearest, ok := schema.Nearest(name, known); ok {
		hint = fmt.Sprintf("did you mean %s?", nearest)
	} else if len(known) > 0 {
		hint = "it has " + strings.Join(known, ", ")
	}
	return mistakef("no feed is named %q in %s; %s", name, place, hint)
}

func namesOf(feeds []*schema.Feed) []string {
	names := make([]string, len(feeds))
	for i, feed := range feeds {
		names[i] = feed.Name
	}
	return names
}
