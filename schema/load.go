package schema

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Load reads a feed file, or the *.yaml and *.yml files of a folder, and holds the feeds against each other.
// The error is Problems.
func Load(path string) ([]*Feed, error) {
	files, err := feedFiles(path)
	if err != nil {
		return nil, Problems{unreadable(path, err)}
	}
	if len(files) == 0 {
		return nil, Problems{{File: path, Text: "the folder holds no feed file", Remedy: "add one whose name ends in .yaml or .yml"}}
	}
	var feeds []*Feed
	var problems Problems
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			problems = append(problems, unreadable(file, err))
			continue
		}
		feed, err := parse(file, text, (*parser).local, (*parser).checkReach)
		if found, ok := errors.AsType[Problems](err); ok {
			problems = append(problems, found...)
			continue
		}
		feeds = append(feeds, feed)
	}
	problems = slices.Concat(problems, checkFeeds(feeds), checkTables(feeds), linkDimensions(feeds))
	if len(problems) > 0 {
		return nil, problems.sorted()
	}
	return feeds, nil
}

func feedFiles(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		name := entry.Name()
		extension := strings.ToLower(filepath.Ext(name))
		if (extension == ".yaml" || extension == ".yml") && !entry.IsDir() && !strings.HasPrefix(name, ".") {
			files = append(files, filepath.Join(path, name))
		}
	}
	return files, err
}

func unreadable(path string, err error) Problem {
	return Problem{File: path, Text: fmt.Sprintf("cannot be read: %v", withoutPath(err)), Remedy: "name a readable feed file, or a folder of them"}
}

func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
