package gke

import (
	"fmt"
	"regexp"
	"strings"
)

// Cluster names a GKE cluster. Location is a region or a zone.
type Cluster struct{ Project, Location, Name string }

// clusterPath also matches the end of a self link, and the path of one of the cluster's pools.
var clusterPath = regexp.MustCompile(
	`(?:^|/)projects/([a-z0-9][a-z0-9.:-]*)/(?:locations|zones)/([a-z]+-[a-z]+\d+(?:-[a-z0-9]+)?)/clusters/([a-z][a-z0-9-]*)(?:/nodePools/[^/]+)?/?$`)

// kubeContext is how gcloud names a cluster in a kubeconfig.
var kubeContext = regexp.MustCompile(`^gke_([^_/]+)_([^_/]+)_([^_/]+)$`)

// ParseCluster reads a cluster's resource name, its self link, or the name of its kubeconfig context.
func ParseCluster(text string) (Cluster, error) {
	parts := clusterPath.FindStringSubmatch(kubeContext.ReplaceAllString(strings.TrimSpace(text), "projects/$1/locations/$2/clusters/$3"))
	if parts == nil {
		return Cluster{}, fmt.Errorf("%.200q is not of the form projects/PROJECT/locations/LOCATION/clusters/NAME", text)
	}
	return Cluster{Project: parts[1], Location: parts[2], Name: parts[3]}, nil
}

// String gives the resource name.
func (c Cluster) String() string {
	return "projects/" + c.Project + "/locations/" + c.Location + "/clusters/" + c.Name
}

// Region is the region that the cluster is in.
func (c Cluster) Region() string {
	if strings.Count(c.Location, "-") < 2 {
		return c.Location
	}
	return c.Location[:strings.LastIndexByte(c.Location, '-')]
}

// resource is the address of something in Compute Engine. Zone and region are empty where they do not apply.
type resource struct{ project, zone, region, name string }

// parseResource reads a full or partial URL.
func parseResource(url string) resource {
	segments := strings.Split(url, "/")
	r := resource{name: segments[len(segments)-1]}
	for i := len(segments) - 2; i >= 0; i-- {
		switch segments[i] {
		case "projects":
			r.project = segments[i+1]
		case "zones":
			r.zone = segments[i+1]
		case "regions":
			r.region = segments[i+1]
		}
	}
	return r
}

func (r resource) providerID(instance string) string {
	return "gce://" + r.project + "/" + r.zone + "/" + instance
}
