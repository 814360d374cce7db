package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/kelseyhightower/envconfig"

	"github.com/bucketgate/bucketgate/schema"
)

const (
	prefix     = "BUCKETGATE_"
	fileSuffix = "_FILE"
)

// A variable is one setting, named without the prefix.
type variable struct {
	name     string
	field    reflect.Value
	fallback string
}

// variablesOf asks envconfig for the settings, which it tells only to a usage template.
func variablesOf(s *Settings) ([]variable, error) {
	var found []variable
	add := func(key string, field reflect.Value, tags reflect.StructTag) string {
		found = append(found, variable{strings.TrimPrefix(key, prefix), field, tags.Get("default")})
		return ""
	}
	list := template.Must(template.New("").Funcs(template.FuncMap{"add": add}).
		Parse("{{range .}}{{add .Key .Field .Tags}}{{end}}"))
	err := envconfig.Usaget(strings.TrimSuffix(prefix, "_"), s, io.Discard, list)
	return found, err
}

// parse hands envconfig this variable alone, because it stops at the first mistake.
func (v variable) parse() (err error) {
	key := prefix + v.name
	if field, ok := v.field.Addr().Interface().(*time.Duration); ok { // envconfig knows no days
		*field, err = schema.ParseAge(cmp.Or(os.Getenv(key), v.fallback))
		return err
	}
	if os.Getenv(key) == "" {
		key = "=" // no variable has this name, so an empty one gets its default too
	}
	alone := reflect.New(reflect.StructOf([]reflect.StructField{{
		Name: "Value",
		Type: v.field.Type(),
		Tag:  reflect.StructTag(fmt.Sprintf("envconfig:%q default:%q", key, v.fallback)),
	}}))
	if err := envconfig.Process("", alone.Interface()); err != nil {
		return err
	}
	v.field.Set(alone.Elem().Field(0))
	return nil
}

// remedy says what to write instead. Our own types say so in their errors.
func (v variable) remedy(err error) string {
	switch v.field.Interface().(type) {
	case time.Duration:
		return "write a duration with its unit, such as 500ms, 5s, 24h or 7d"
	case int:
		return "write a whole number"
	}
	if parseErr, ok := errors.AsType[*envconfig.ParseError](err); ok {
		err = parseErr.Err
	}
	return err.Error()
}

// An environment records what was read, and collects the mistakes in it.
type environment struct {
	names    []string
	given    map[string]bool
	secret   map[string]bool
	mistaken map[string]bool
	mistakes []error
}

func readEnvironment(s *Settings) (*environment, error) {
	variables, err := variablesOf(s)
	if err != nil {
		return nil, err
	}
	env := &environment{given: map[string]bool{}, secret: map[string]bool{}, mistaken: map[string]bool{}}
	for _, v := range variables {
		env.note(v.name)
		secret, isSecret := v.field.Addr().Interface().(interface{ conceal(value string) })
		env.secret[v.name] = isSecret
		if err := v.parse(); err != nil {
			env.refuse(v.name, v.remedy(err))
		}
		if isSecret {
			env.readSecretFile(v.name, secret.conceal)
		}
	}
	return env, nil
}

func (e *environment) note(name string) {
	e.names = append(e.names, name)
	e.given[name] = os.Getenv(prefix+name) != ""
}

func (e *environment) readSecretFile(name string, conceal func(string)) {
	fileName := name + fileSuffix
	e.note(fileName)
	if !e.given[fileName] {
		return
	}
	e.requireAtMostOne(name, fileName)
	content, err := os.ReadFile(os.Getenv(prefix + fileName))
	if err != nil {
		// A secret put here by mistake must not be printed as a path.
		e.secret[fileName] = true
		e.refuse(fileName, fmt.Sprintf("%v; name a readable file that holds the value", errors.Unwrap(err)))
		return
	}
	value := strings.TrimRight(string(content), "\r\n")
	e.require(value != "", fileName, "the file is empty; put the value in it")
	conceal(value)
	e.given[name] = true
}

// refuse records a variable's first mistake; later ones would only follow from it.
func (e *environment) refuse(name, remedy string) {
	if e.mistaken[name] {
		return
	}
	e.mistaken[name] = true
	subject := prefix + name
	if value := strconv.Quote(os.Getenv(subject)); !e.secret[name] {
		subject, remedy = subject+"="+value, strings.Replace(remedy, value+" is ", "it is ", 1)
	}
	e.mistakes = append(e.mistakes, fmt.Errorf("%s: %s", subject, remedy))
}

func (e *environment) require(ok bool, name, remedy string) {
	if !ok {
		e.refuse(name, remedy)
	}
}

func (e *environment) requireRange(value, least, most int, name string) {
	e.require(least <= value && value <= most, name, fmt.Sprintf("write a number from %d to %d", least, most))
}

func (e *environment) requireWith(name, partner string) {
	e.require(!e.given[name] || e.given[partner], name, "set "+prefix+partner+" too")
}

func (e *environment) requireAtMostOne(names ...string) {
	given := slices.DeleteFunc(names, func(name string) bool { return !e.given[name] })
	for _, name := range given {
		e.require(name == given[0], name, prefix+given[0]+" is set too; keep one of them")
	}
}

// requireFiles checks the paths of keys and certificates. It prints none, since it may be the key itself.
func (e *environment) requireFiles(names ...string) {
	for _, name := range names {
		if !e.given[name] {
			continue
		}
		if _, err := os.ReadFile(os.Getenv(prefix + name)); err != nil {
			e.secret[name] = true
			e.refuse(name, fmt.Sprintf("%v; give the path of a readable file", errors.Unwrap(err)))
		}
	}
}

// unknown warns of each variable that has our prefix and is no setting.
func (e *environment) unknown() []string {
	var warnings []string
	for _, entry := range os.Environ() {
		key, value, _ := strings.Cut(entry, "=")
		name, ours := strings.CutPrefix(key, prefix)
		if !ours || value == "" || strings.HasPrefix(name, "TEST_") || slices.Contains(e.names, name) {
			continue
		}
		warning := key + " is not a setting and has no effect"
		if nearest, ok := schema.Nearest(name, e.names); ok {
			warning += "; did you mean " + prefix + nearest + "?"
		}
		warnings = append(warnings, warning)
	}
	slices.Sort(warnings)
	return warnings
}
