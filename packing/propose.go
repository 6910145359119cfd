package packing

import "slices"

// covered is the share of the pods that some nodes absorb, less grain pods each, if every node gets the same mix.
// A scheduler that spreads comes close to that: it does not pair pods that need CPU with those that need memory.
func (b *purchase) covered(buy []int, grain float64) (sum float64) {
	for _, kind := range buy {
		share := float64(plenty)
		for r, v := range b.volume {
			if v > 0 {
				share = min(share, float64(b.Kinds[kind].Capacity[r])/float64(v))
			}
		}
		if share < 1 {
			share = max(0, share-grain/float64(b.pods))
		}
		sum += min(share, 1)
	}
	b.steps.spend(2 * len(b.volume) * len(buy))
	return sum
}

// lacking is the volume that the pods still need. If mixed, every node gets the
// same mix of pods. Otherwise each resource is added up alone.
func (b *purchase) lacking(buy []int, grain float64, mixed bool) []int64 {
	short := slices.Clone(b.volume)
	if mixed {
		share := 1 - b.covered(buy, grain)
		if share > 0 && share < 1 {
			share += grain / float64(b.pods)
		}
		for r, v := range b.volume {
			short[r] = int64(share * float64(v))
		}
		return short
	}
	for r, v := range b.volume {
		short[r] += int64(grain * float64(len(buy)) * float64(v) / float64(b.pods))
	}
	for _, kind := range buy {
		add(short, b.Kinds[kind].Capacity, -1)
	}
	return short
}

// propose drops a few nodes, then tops the rest up to the volume that the pods
// need, as most proposals would otherwise be hopeless or far too dear.
func (b *purchase) propose(from, stranded []int, grain float64, mixed bool) []int {
	buy := slices.Clone(from)
	b.steps.spend(150 + 2*len(buy) + len(b.offered))
	if len(b.offered) == 0 {
		return buy
	}
	for range min(b.rng.IntN(4), len(buy)) {
		i := b.rng.IntN(len(buy))
		buy = slices.Delete(buy, i, i+1)
	}
	if stranded != nil && b.rng.IntN(4) == 0 {
		if kind := b.cheapestHolding(stranded, b.stock); kind >= 0 {
			buy = b.take(buy, kind)
		}
	}
	for range 6 {
		short := b.lacking(buy, grain, mixed)
		if slices.Max(short) <= 0 {
			break
		}
		pick := slices.IndexFunc(b.offered, func(kind int) bool { return fits(short, b.Kinds[kind].Capacity) })
		switch {
		case pick < 0:
			pick = len(b.offered) - 1 - b.rng.IntN(1+b.rng.IntN(len(b.offered)))
		case b.rng.IntN(2) == 0:
			pick = b.rng.IntN(min(pick+3, len(b.offered)))
		}
		buy = b.take(buy, b.offered[pick])
	}
	slices.Sort(buy)
	return buy
}

// take adds a node, if its kind has one left.
func (b *purchase) take(buy []int, kind int) []int {
	taken := 0
	for _, k := range buy {
		if k == kind {
			taken++
		}
	}
	if taken < b.stock[kind] {
		return append(buy, kind)
	}
	return buy
}
