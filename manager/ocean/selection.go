package ocean

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// Selection says which launch specs are managed: those named, and those that any one Discovery finds.
type Selection struct {
	Named       map[string]manager.Limits
	Discoveries []Discovery
}

// Empty reports whether nothing is selected.
func (s Selection) Empty() bool { return len(s.Named)+len(s.Discoveries) == 0 }

// Discovery finds the launch specs of one cluster that carry every one of the tags.
type Discovery struct {
	// Cluster is an ID, a name or a controller ID.
	Cluster string
	// Tags maps keys to values. An empty value accepts any.
	Tags map[string]string
}

const discoveryPrefix = "ocean:"

var launchSpecID = regexp.MustCompile(`^ols-[0-9a-f]+$`)

// IsLaunchSpecID reports whether a name given to --nodes is meant for this backend.
func IsLaunchSpecID(name string) bool { return launchSpecID.MatchString(name) }

// IsDiscovery reports whether a value of --node-group-auto-discovery is meant for this backend.
func IsDiscovery(value string) bool { return strings.HasPrefix(value, discoveryPrefix) }

// ParseDiscovery reads such a value. As for Auto Scaling groups, one tag= may be followed by further tags.
func ParseDiscovery(value string) (Discovery, error) {
	bad := func(problem string) (Discovery, error) {
		return Discovery{}, fmt.Errorf("--node-group-auto-discovery=%s: %s; expected ocean:cluster=ID|NAME[,tag=KEY[=VALUE]...]", value, problem)
	}
	d := Discovery{Tags: map[string]string{}}
	for item := range strings.SplitSeq(strings.TrimPrefix(value, discoveryPrefix), ",") {
		item = strings.TrimSpace(item)
		if cluster, ok := strings.CutPrefix(item, "cluster="); ok {
			if d.Cluster != "" {
				return bad("it names two clusters, which need a flag each")
			}
			d.Cluster = cluster
			continue
		}
		tag, ok := strings.CutPrefix(item, "tag=")
		key, want, _ := strings.Cut(tag, "=")
		switch {
		case !ok && len(d.Tags) == 0:
			return bad(fmt.Sprintf("%q is neither a cluster nor a tag", item))
		case key == "":
			return bad("a tag key is empty")
		}
		d.Tags[key] = want
	}
	if d.Cluster == "" {
		return bad("the cluster is missing")
	}
	return d, nil
}
