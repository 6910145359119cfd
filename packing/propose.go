package packing

import "slices"

// task is pods to place, by volume and number, and the room on the hosts that stay.
type task struct {
	volume []int64
	pods   int
	rooms  [][]int64
}

// absorbs is the share of a task that fits in a room, less grain pods, if the
// room gets the same mix of pods as every other. A scheduler that spreads comes
// close to that: it does not pair pods that need CPU with those that need memory.
func (t task) absorbs(room []int64, grain float64) float64 {
	share := float64(plenty)
	for r, v := range t.volume {
		if v > 0 {
			share = min(share, float64(room[r])/float64(v))
		}
	}
	if share >= 1 {
		return 1
	}
	return max(0, share-grain/float64(t.pods))
}

// covered is the share of a task that its rooms and some new nodes absorb.
func (s *search) covered(t task, buy []int, grain float64) (share float64) {
	if t.pods == 0 {
		return 1
	}
	for _, room := range t.rooms {
		share += t.absorbs(room, grain)
	}
	for _, kind := range buy {
		share += t.absorbs(s.Kinds[kind].Capacity, grain)
	}
	s.steps.spend(2 * (len(t.rooms) + len(buy)))
	return share
}

// lacking is the volume that a task still needs. If mixed, every node gets the
// same mix of pods. Otherwise each resource is added up alone.
func (s *search) lacking(t task, buy []int, grain float64, mixed bool) []int64 {
	short := slices.Clone(t.volume)
	if mixed {
		share := 1 - s.covered(t, buy, grain)
		if share > 0 && share < 1 {
			share += grain / float64(t.pods)
		}
		for r, v := range t.volume {
			short[r] = int64(share * float64(v))
		}
		return short
	}
	for r, v := range t.volume {
		short[r] += int64(grain * float64(len(t.rooms)+len(buy)) * float64(v) / float64(max(t.pods, 1)))
	}
	for _, room := range t.rooms {
		add(short, room, -1)
	}
	for _, kind := range buy {
		add(short, s.Kinds[kind].Capacity, -1)
	}
	return short
}

// propose changes a choice a little, then tops it up to the volume that its
// pods need, as most choices would otherwise be hopeless or far too dear.
func (s *search) propose(from choice, stranded []int, grain float64, mixed bool) choice {
	c := choice{buy: slices.Clone(from.buy), remove: slices.Clone(from.remove)}
	s.vary(&c, s.rng)
	s.steps.spend(150 + 2*len(c.buy) + len(s.offered))
	if len(s.offered) == 0 {
		return c
	}
	for range s.rng.IntN(4) {
		if len(c.buy) > 0 {
			i := s.rng.IntN(len(c.buy))
			c.buy = slices.Delete(c.buy, i, i+1)
		}
	}
	if stranded != nil && s.rng.IntN(4) == 0 {
		if kind := s.cheapestHolding(stranded, s.stock); kind >= 0 {
			s.take(&c, kind)
		}
	}
	t := s.task(c)
	for range 6 {
		short := s.lacking(t, c.buy, grain, mixed)
		if slices.Max(short) <= 0 {
			break
		}
		pick := slices.IndexFunc(s.offered, func(kind int) bool { return fits(short, s.Kinds[kind].Capacity) })
		switch {
		case pick < 0:
			pick = len(s.offered) - 1 - s.rng.IntN(1+s.rng.IntN(len(s.offered)))
		case s.rng.IntN(2) == 0:
			pick = s.rng.IntN(min(pick+3, len(s.offered)))
		}
		s.take(&c, s.offered[pick])
	}
	slices.Sort(c.buy)
	return c
}

// take adds a node to a choice, if its kind has one left.
func (s *search) take(c *choice, kind int) {
	taken := 0
	for _, k := range c.buy {
		if k == kind {
			taken++
		}
	}
	if taken < s.stock[kind] {
		c.buy = append(c.buy, kind)
	}
}
