package ocean

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// A list of types is read again after typesFor, as EC2 gains new ones, or after typesRetry if that failed.
const (
	typesFor   = time.Hour
	typesRetry = 20 * time.Second
)

// filters are never evaluated here. Spot says which types pass them.
type filters map[string]json.RawMessage

func (f filters) restrict() bool {
	for _, value := range f {
		if !slices.Contains([]string{"null", "[]", "false", ""}, string(bytes.TrimSpace(value))) {
			return true
		}
	}
	return false
}

// typeList is Spot's answer to which types some settings allow.
type typeList struct {
	settings string
	types    []string
	err      error
	due      time.Time
}

var errUnrestricted = errors.New("any instance type may launch")

// allowedTypes resolves a launch spec's types. Preferred types play no part, as Ocean may pass them over.
func (b *Backend) allowedTypes(ctx context.Context, c *clusterConfig, spec *launchSpec) ([]string, error) {
	switch inherited := c.Compute.InstanceTypes; {
	case len(spec.InstanceTypes) > 0:
		return spec.InstanceTypes, nil
	case spec.InstanceTypesFilters.restrict():
		return b.askTypes(ctx, request{route: routeSpecTypes, id: spec.ID}, fmt.Sprint(spec.InstanceTypesFilters))
	case len(inherited.Whitelist) > 0:
		return inherited.Whitelist, nil
	case len(inherited.Blacklist) > 0 || inherited.Filters.restrict():
		return b.askTypes(ctx, request{route: routeClusterTypes, id: c.ID}, fmt.Sprint(inherited))
	}
	return nil, errUnrestricted
}

// askTypes keeps its last answer through a fault, unless the settings have changed.
func (b *Backend) askTypes(ctx context.Context, r request, settings string) ([]string, error) {
	list := b.types[r.id]
	if list == nil || list.settings != settings {
		maps.DeleteFunc(b.types, func(_ string, l *typeList) bool { return time.Since(l.due) > typesFor })
		list = &typeList{settings: settings}
		b.types[r.id] = list
	}
	if !time.Now().Before(list.due) {
		answer, err := getOne[struct{ InstanceTypes []string }](ctx, b.client, r)
		if err == nil && len(answer.InstanceTypes) == 0 {
			list.types, err = nil, errors.New("no type passes the filters")
		}
		if list.err, list.due = err, time.Now().Add(typesRetry); err == nil {
			list.types, list.due = slices.Sorted(slices.Values(answer.InstanceTypes)), time.Now().Add(typesFor)
		}
	}
	if len(list.types) > 0 {
		return list.types, nil
	}
	return nil, list.err
}
