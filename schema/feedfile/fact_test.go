package feedfile_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/schema"
)

func factWith(keys string) string {
	return head + "columns: {a: int, b: int, c: int}\ndeliver:\n f: {kind: fact, columns: [a], dimensions: {dim_b: {key: [b]}}, " + keys + "}"
}

func TestFactStorage(t *testing.T) {
	for keys, want := range map[string]schema.FactStorage{
		"partition: hour, keep: 90d, complete_after: 1h, index_when: complete, indexes: [a, [b_key, loaded_at]]": {
			Partition: schema.Hour, Keep: 90 * 24 * time.Hour, CompleteAfter: time.Hour, IndexWhenComplete: true, Indexes: [][]string{{"a"}, {"b_key", "loaded_at"}},
		},
		"partition: {hash: a, count: 3}":                     {CompleteAfter: 5 * time.Minute, Hash: &schema.HashPartitions{Column: "a", Count: 3, Max: 3}},
		"partition: {hash: b_key, count: 4, grow_above: 2s}": {CompleteAfter: 5 * time.Minute, Hash: &schema.HashPartitions{Column: "b_key", Count: 4, GrowAbove: 2 * time.Second, Max: 64}},
	} {
		if got := *mustParse(t, factWith(keys)).Deliverers[0].Storage; !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v", keys, got)
		}
	}
}

func TestFactStorageMistakes(t *testing.T) {
	for keys, want := range map[string]string{
		"indexes: [[c]]":                       `f.yaml:5: "c" is not a column of the fact`,
		"indexes: [[a, a]]":                    `an index has "a" twice`,
		"indexes: [a, [a]]":                    "the index on a is given twice",
		"indexes: [[]]":                        "is empty",
		"partition: day, index_when: complete": "no indexes to build",
		"indexes: [a], index_when: complete":   "index_when is for a fact that is cut by time",
		"keep: 3d":                             "keep is for a fact that is cut by time",
		"partition: {hash: a, count: 2}, backup: {every: 1h}":    "backup is for a fact that is cut by time",
		"partition: day, backup: {}":                             "backup has no schedule",
		"partition: day, keep: 0d":                               `keep "0d" is not a length of time`,
		"partition: day, keep: 999999999d":                       "not a length of time",
		"partition: day, keep: 30":                               "not a length of time",
		"partition: {hash: c, count: 2}":                         `"c" is not a column of the fact`,
		"partition: {hash: a}":                                   "has no count",
		"partition: {hash: a, count: 2, max: 8}":                 "max has no effect without grow_above",
		"partition: {hash: a, count: 8, max: 4, grow_above: 1s}": "max is below the count of 8",
	} {
		_, err := parser.Parse("f.yaml", []byte(factWith(keys)))
		wantProblems(t, err, want)
	}
}
