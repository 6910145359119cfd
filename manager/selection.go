package manager

// Limits are the sizes that --nodes gives a group, in machines.
type Limits struct{ Min, Max int }

// Within narrows the limits to a group's own.
func (l Limits) Within(own Limits) Limits {
	return Limits{min(max(l.Min, own.Min), own.Max), min(max(l.Max, own.Min), own.Max)}
}

// HasTags reports whether a group carries every wanted tag. An empty wanted value accepts any.
func HasTags(tags, wanted map[string]string) bool {
	for key, want := range wanted {
		if value, found := tags[key]; !found || want != "" && value != want {
			return false
		}
	}
	return true
}
