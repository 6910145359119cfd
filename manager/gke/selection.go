package gke

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// Selection says which pools are managed: those named, and those that any one Discovery finds. Its limits bound each
// zone of a pool, as an instance group has none of its own.
type Selection struct {
	// Named is keyed by POOL or by POOL/ZONE, which wins. Both win over a Discovery's limits.
	Named       map[string]manager.Limits
	Discoveries []Discovery
}

// Discovery finds pools by a pattern, or else by their roles in a Dataproc virtual cluster.
type Discovery struct {
	// Pools is a pattern with * and ?.
	Pools    string
	Dataproc string
	// Roles is empty for all of them.
	Roles []Role
	// Limits is nil for pools that are only looked at.
	Limits *manager.Limits
}

// Role is the work that Dataproc gives a pool.
type Role string

// The roles. Work whose role no pool has goes to the Default one.
const (
	Default       Role = "default"
	Controller    Role = "controller"
	SparkDriver   Role = "spark-driver"
	SparkExecutor Role = "spark-executor"
)

// ParseRole also reads the spelling of the API and of Terraform, such as SPARK_DRIVER.
func ParseRole(text string) (Role, error) {
	role := Role(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(text)), "_", "-"))
	if !slices.Contains([]Role{Default, Controller, SparkDriver, SparkExecutor}, role) {
		return "", fmt.Errorf("%q is not a role: use default, controller, spark-driver or spark-executor", text)
	}
	return role, nil
}

var (
	groupName   = regexp.MustCompile(`^[a-z][a-z0-9-]*(/[a-z][a-z0-9-]*)?$`)
	poolPattern = regexp.MustCompile(`^[a-z0-9*?-]+$`)
)

// Name selects a pool, or one zone of it, as --nodes does.
func (s *Selection) Name(name string, limits manager.Limits) error {
	if !groupName.MatchString(name) {
		return errors.New("name a node pool, or one zone of it as POOL/ZONE, and not an instance group")
	}
	if earlier, found := s.Named[name]; found && earlier != limits {
		return errors.New("the same name is given twice, with different limits")
	}
	if s.Named == nil {
		s.Named = map[string]manager.Limits{}
	}
	s.Named[name] = limits
	return nil
}

// ParseDiscovery reads a value of --node-group-auto-discovery.
func ParseDiscovery(value string) (Discovery, error) {
	d, err := parseDiscovery(value)
	if err != nil {
		return Discovery{}, fmt.Errorf("--node-group-auto-discovery=%s: %w; expected gke:pool=PATTERN[,min=N][,max=N] or "+
			"dataproc:cluster=NAME[,role=ROLE...][,min=N][,max=N]", value, err)
	}
	return d, nil
}

func parseDiscovery(value string) (d Discovery, err error) {
	kind, items, _ := strings.Cut(strings.TrimSpace(value), ":")
	sizes := map[string]int{}
	seen := map[string]bool{}
	for item := range strings.SplitSeq(items, ",") {
		key, text, _ := strings.Cut(item, "=")
		key, text = strings.TrimSpace(key), strings.TrimSpace(text)
		if seen[key] && key != "role" {
			return d, fmt.Errorf("%s is given twice, which needs a flag each", key)
		}
		seen[key] = true
		switch {
		case kind == "gke" && key == "pool" && poolPattern.MatchString(text):
			d.Pools = text
		case kind == "dataproc" && key == "cluster" && groupName.MatchString(text):
			d.Dataproc = text
		case kind == "dataproc" && key == "role":
			role, err := ParseRole(text)
			if err != nil {
				return d, err
			}
			d.Roles = append(d.Roles, role)
		case key == "min", key == "max":
			if sizes[key], err = strconv.Atoi(text); err != nil || sizes[key] < 0 {
				return d, fmt.Errorf("%s must be a whole number, and not negative", key)
			}
		default:
			return d, fmt.Errorf("%q is not understood", kind+":"+item)
		}
	}
	switch {
	case d.Pools+d.Dataproc == "":
		return d, errors.New("it names no pool or cluster")
	case seen["min"] && !seen["max"]:
		return d, errors.New("min needs a max")
	case sizes["min"] > sizes["max"]:
		return d, errors.New("min is above max")
	case seen["max"]:
		d.Limits = &manager.Limits{Min: sizes["min"], Max: sizes["max"]}
	}
	return d, nil
}

func (d *Discovery) finds(pool string, virtual virtualClusters) bool {
	if d.Dataproc == "" {
		matched, _ := path.Match(d.Pools, pool) // The pattern has no brackets, so it cannot be malformed.
		return matched
	}
	roles, serves := virtual[d.Dataproc].roles[pool]
	return serves && (len(d.Roles) == 0 || slices.ContainsFunc(roles, func(r Role) bool { return slices.Contains(d.Roles, r) }))
}

// limits reports whether a zone of a pool is selected, and its limits if any are given.
func (s *Selection) limits(pool, zone string, virtual virtualClusters) (limits *manager.Limits, selected bool) {
	for _, name := range []string{groupID(pool, zone), pool} {
		if named, found := s.Named[name]; found {
			return &named, true
		}
	}
	for _, d := range s.Discoveries {
		if d.finds(pool, virtual) {
			if selected = true; d.Limits != nil {
				return d.Limits, true
			}
		}
	}
	return nil, selected
}

func groupID(pool, zone string) string { return pool + "/" + zone }
