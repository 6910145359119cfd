package zonal

import "context"

type zoneKey struct{}

// FromContext returns the zone in which a scale-up must launch, or "" when any of the group's zones will do.
// The core's IncreaseSize has no other argument that could carry it.
func FromContext(ctx context.Context) string {
	zone, _ := ctx.Value(zoneKey{}).(string)
	return zone
}

// NewContext returns a context that makes a group's IncreaseSize launch in the zone.
func NewContext(ctx context.Context, zone string) context.Context {
	return context.WithValue(ctx, zoneKey{}, zone)
}
