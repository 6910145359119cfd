package describe

import (
	"crypto/sha256"
	"encoding/base64"

	"k8s.io/utils/lru"

	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// mostBoots is well above the number of groups in any cluster.
const mostBoots = 8192

// boots remembers parsed user data by its digest, as it is read far more often than it changes.
type boots struct{ parsed *lru.Cache }

func newBoots() boots { return boots{lru.New(mostBoots)} }

func (b boots) parse(encoded string) userdata.Settings {
	key := sha256.Sum256([]byte(encoded))
	if known, found := b.parsed.Get(key); found {
		return known.(userdata.Settings)
	}
	settings := userdata.Settings{Gaps: []userdata.Gap{{Setting: userdata.Everything, Reason: userdata.Malformed}}}
	if raw, err := base64.StdEncoding.DecodeString(encoded); err == nil {
		settings = userdata.Parse(raw)
	}
	b.parsed.Add(key, settings)
	return settings
}

// ParseUserData reads user data as EC2 takes it, in base64. The result's maps and slices must not be changed.
func (d *Describer) ParseUserData(encoded string) userdata.Settings { return d.boots.parse(encoded) }
