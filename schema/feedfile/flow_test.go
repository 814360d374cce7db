package feedfile_test

import (
	"testing"

	"github.com/bucketgate/bucketgate/schema"
)

const flowColumns = "columns: {status: int, path: text(9)}\n"

func TestRatesAndSheddingAreRead(t *testing.T) {
	for text, want := range map[string]schema.Rate{
		"3000/s":                   {PerSecond: 3000, Burst: 3000},
		"90/min":                   {PerSecond: 1.5, Burst: 2},
		"36/h":                     {PerSecond: 0.01, Burst: 1},
		"{limit: 10/s, burst: 50}": {PerSecond: 10, Burst: 50},
	} {
		if got := mustParse(t, head+flowColumns+"rate: "+text).Rate; got != want {
			t.Errorf("rate: %s is %+v, want %+v", text, got, want)
		}
	}
	for text, want := range map[string]schema.Shed{
		"{capacity: 50000, above: 57%, keep: 25%}": {Capacity: 50000, Threshold: 28500, Keep: 0.25},
		"{capacity: 10, keep: 0.7%}":               {Capacity: 10, Threshold: 8, Keep: 0.007},
	} {
		if got := mustParse(t, head+flowColumns+"shed: "+text).Shed; got != want {
			t.Errorf("shed: %s is %+v, want %+v", text, got, want)
		}
	}
}

func TestOnlyTheFilterIsPartOfTheDefinition(t *testing.T) {
	definition := func(text string) string { return mustParse(t, head+flowColumns+text).Definition }
	if definition("rate: 5/s\nshed: {capacity: 9, keep: 5%}") != definition("") || definition("filter: status == 200") == definition("") {
		t.Error("a filter must make a new version, and rate and shed must not")
	}
}

func TestMistakesInTheFlowAreReported(t *testing.T) {
	for text, want := range map[string][]string{
		"filter: staus == 200":                       {`f.yaml:4: filter: "staus" is not a column; did you mean "status"?`},
		"filter: status":                             {`:4: filter: "status" is a number, where a bool is needed`},
		"filter: path > 3":                           {`:4: filter: "3" is a number, where text is needed`},
		"filter: status ==":                          {":4: filter: unexpected token"},
		"filter: !(status == 404)":                   {"put it in quotes"},
		"rate: 3000":                                 {`:4: rate cannot be "3000"`},
		"rate: 0/s":                                  {`:4: rate cannot be "0/s"`},
		"rate: {burst: 0}":                           {"burst cannot be", "rate has no limit"},
		"shed: {capacity: 9}":                        {":4: shed has no keep"},
		"shed: {capacity: 9, keep: 0.25}":            {`keep cannot be "0.25"`},
		"shed: {capacity: 0, above: 100%, keep: 0%}": {"capacity cannot be", "above cannot be", "keep cannot be"},
	} {
		_, err := parser.Parse("f.yaml", []byte(head+flowColumns+text))
		wantProblems(t, err, want...)
	}
}
