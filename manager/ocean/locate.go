package ocean

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// locator finds the clusters that a selection means. An answer stands for as long as its cluster exists, so a
// namesake that is created later changes nothing.
type locator struct {
	client    *Client
	selection Selection
	// byName maps each Discovery.Cluster, and bySpec each named launch spec, to a cluster's ID.
	byName, bySpec map[string]string
}

func newLocator(client *Client, selection Selection) *locator {
	return &locator{client: client, selection: selection, byName: map[string]string{}, bySpec: map[string]string{}}
}

// locate looks for what has not been found yet.
func (l *locator) locate(ctx context.Context) error {
	unknown := slices.DeleteFunc(slices.Clone(l.selection.Discoveries), func(d Discovery) bool { return l.byName[d.Cluster] != "" })
	if len(unknown) > 0 {
		clusters, err := get[clusterConfig](ctx, l.client, request{route: routeClusters})
		if err != nil {
			return err
		}
		for _, d := range unknown {
			if l.byName[d.Cluster], err = clusterNamed(clusters, d.Cluster); err != nil {
				return err
			}
		}
	}
	for id := range l.selection.Named {
		if l.bySpec[id] == "" {
			spec, err := getOne[launchSpec](ctx, l.client, request{route: routeSpec, id: id})
			if err != nil && !hasCode(err, codeNoSpec) {
				return err
			}
			l.bySpec[id] = spec.OceanID
		}
	}
	return nil
}

// clusterNamed returns the empty string if no cluster goes by the name.
func clusterNamed(clusters []clusterConfig, name string) (string, error) {
	var ids []string
	for _, c := range clusters {
		if c.ID == name {
			return c.ID, nil
		}
		if c.Name == name || c.ControllerClusterID == name {
			ids = append(ids, c.ID)
		}
	}
	if slices.Sort(ids); len(ids) > 1 {
		return "", &manager.SetupError{
			Cause:  fmt.Sprintf("ocean:cluster=%s is ambiguous, as it is the name or controller ID of %s", name, strings.Join(ids, " and ")),
			Remedy: "give the cluster's ID", Fatal: true,
		}
	}
	return strings.Join(ids, ""), nil
}

// clusters returns the IDs found, sorted.
func (l *locator) clusters() []string {
	ids := slices.AppendSeq(slices.Collect(maps.Values(l.byName)), maps.Values(l.bySpec))
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return id == "" })
}

func (l *locator) forget(cluster string) {
	for _, found := range []map[string]string{l.byName, l.bySpec} {
		maps.DeleteFunc(found, func(_, id string) bool { return id == cluster })
	}
}

func (l *locator) selects(c *clusterConfig, spec *launchSpec) bool {
	_, named := l.selection.Named[spec.ID]
	return named || slices.ContainsFunc(l.selection.Discoveries, func(d Discovery) bool {
		return l.byName[d.Cluster] == c.ID && manager.HasTags(tagsOf(c, spec), d.Tags)
	})
}
