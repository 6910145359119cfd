package packing

// Bound is what is known of the linear relaxation, in which a fraction of a
// filled node can be bought.
type Bound struct {
	// Cost is a price that no packing beats, however early the search ended.
	Cost float64
	// Relaxed is the cost of the best fractional packing found. The optimum
	// of the relaxation lies between Cost and Relaxed.
	Relaxed float64
	// Left counts, by class, the pods that fit no kind. Cost leaves them out.
	Left []int
}

// LowerBound solves the linear relaxation by column generation over the ways
// to fill one node. If the kinds' limits leave no room for all pods, no packing
// exists and the bound means nothing.
func (p Problem) LowerBound(steps int) Bound {
	wanted, left := p.placeable()
	if !some(wanted) {
		return Bound{Left: left}
	}
	work := budget(steps)
	r := p.relax(wanted, p.stock(), nil)
	r.bound = p.byVolume(wanted)
	for effort := 2000; !work.spent() && r.bound < r.lp.cost()*(1-2*tolerance) && effort <= steps; {
		if !r.generate(effort, &work) {
			effort *= 4
		}
	}
	return Bound{Cost: r.bound, Relaxed: r.lp.cost(), Left: left}
}

// byVolume is the bound if pods could be poured. It is close for large nodes,
// whose fillings are too many to rule out one by one.
func (p Problem) byVolume(wanted []int) float64 {
	load := p.load(wanted)
	b, costs := make([]float64, len(load)), make([]float64, len(load))
	for r := range load {
		b[r], costs[r] = 1, p.penalty()*float64(total(wanted))*float64(min(load[r], 1))
	}
	lp := newSimplex(b, costs)
	for r := range load {
		lp.columns = append(lp.columns, column{rows: []int{r}, amounts: []float64{-1}})
	}
	for _, k := range p.Kinds {
		c := column{cost: k.Price}
		for r, capacity := range k.Capacity {
			c.rows, c.amounts = append(c.rows, r), append(c.amounts, min(1e3, float64(max(capacity, 0))/float64(max(load[r], 1))))
		}
		lp.columns = append(lp.columns, c)
	}
	steps := budget(1e6)
	if lp.solve(&steps); steps.spent() {
		return 0
	}
	return lp.cost()
}

// penalty is more than it can cost to place one pod.
func (p Problem) penalty() float64 {
	penalty := 1e-3
	for _, k := range p.Kinds {
		penalty = max(penalty, 100*k.Price)
	}
	return penalty
}

// relaxation is the linear programme over the fillings found so far. It has a
// row for each wanted class, and one for each kind that could run out.
type relaxation struct {
	Problem
	wanted, stock     []int
	classRow, kindRow []int
	lp                *simplex
	// values is what one more pod of each class would cost.
	values []float64
	bound  float64
}

// relax sets up the programme, with the known fillings cut down to what is
// still wanted.
func (p Problem) relax(wanted, stock []int, known []Node) *relaxation {
	r := &relaxation{
		Problem: p, wanted: wanted, stock: stock, values: make([]float64, len(wanted)),
		classRow: make([]int, len(wanted)), kindRow: make([]int, len(stock)),
	}
	penalty := p.penalty()
	var b, costs []float64
	for class, n := range wanted {
		if n > 0 {
			r.classRow[class] = len(b)
			b, costs = append(b, float64(n)), append(costs, penalty)
		}
	}
	classes, pods := len(b), total(wanted)
	for kind, n := range stock {
		r.kindRow[kind] = -1
		if n > 0 && n < pods {
			r.kindRow[kind] = len(b)
			b, costs = append(b, float64(n)), append(costs, 0)
		}
	}
	r.lp = newSimplex(b, costs)
	for row := range classes {
		r.lp.columns = append(r.lp.columns, column{rows: []int{row}, amounts: []float64{-1}})
	}
	for _, node := range known {
		r.offer(node)
	}
	for class, n := range wanted {
		if kind := p.cheapestFor(class, n, stock); kind >= 0 {
			alone := Node{Kind: kind, Pods: make([]int, len(wanted))}
			alone.Pods[class] = p.room(class, kind)
			r.offer(alone)
		}
	}
	return r
}

// cheapestFor is the kind in stock that holds up to n pods of a class, and
// nothing else, for the least per pod. It is -1 if there is none.
func (p Problem) cheapestFor(class, n int, stock []int) int {
	best, lowest := -1, 0.0
	for kind, k := range p.Kinds {
		if room := min(n, p.room(class, kind)); room > 0 && stock[kind] > 0 {
			if each := k.Price / float64(room); best < 0 || each < lowest {
				best, lowest = kind, each
			}
		}
	}
	return best
}

func (r *relaxation) offer(node Node) {
	node.Pods = clip(node.Pods, r.wanted)
	c := column{cost: r.Kinds[node.Kind].Price, node: &node}
	for class, n := range node.Pods {
		if n > 0 {
			c.rows, c.amounts = append(c.rows, r.classRow[class]), append(c.amounts, float64(n))
		}
	}
	if len(c.rows) == 0 || r.stock[node.Kind] == 0 {
		return
	}
	if row := r.kindRow[node.Kind]; row >= 0 {
		c.rows, c.amounts = append(c.rows, row), append(c.amounts, 1)
	}
	r.lp.columns = append(r.lp.columns, c)
}

func clip(pods, most []int) []int {
	clipped := make([]int, len(pods))
	for class, n := range pods {
		clipped[class] = min(n, most[class])
	}
	return clipped
}

// generate solves the programme, then adds for each kind a filling that is worth
// more than its price, and reports whether there was any. effort is the steps
// for each exact search; with none, only a greedy filling is tried.
func (r *relaxation) generate(effort int, steps *budget) (found bool) {
	r.lp.solve(steps)
	for class, n := range r.wanted {
		if n > 0 {
			r.values[class] = max(0, r.lp.duals[r.classRow[class]])
		}
	}
	ceilings := make([]float64, len(r.Kinds))
	for kind, k := range r.Kinds {
		if r.stock[kind] == 0 {
			continue
		}
		price := k.Price
		if row := r.kindRow[kind]; row >= 0 {
			price -= min(0, r.lp.duals[row])
		}
		sack := r.knapsack(kind, r.wanted, r.values, steps)
		sack.greedy()
		if effort > 0 {
			ceilings[kind] = sack.search(price, max(0, min(effort, int(*steps))))
		}
		if sack.value > price*(1+tolerance)+epsilon {
			r.offer(Node{Kind: kind, Pods: sack.best})
			found = true
		}
	}
	if effort > 0 {
		r.bound = max(r.bound, r.dualBound(ceilings))
	}
	return found
}

// dualBound turns any pod values into a bound, given the most that a node of
// each kind can be worth. The values are scaled down until no node is worth
// more than its price, but for scarce kinds, whose whole profit is deducted.
func (r *relaxation) dualBound(ceilings []float64) float64 {
	scarce := func(kind int) bool {
		row := r.kindRow[kind]
		return r.Kinds[kind].Price == 0 || row >= 0 && r.lp.duals[row] < -epsilon
	}
	scale := 1.0
	for kind, k := range r.Kinds {
		if !scarce(kind) && ceilings[kind] > 0 {
			scale = min(scale, k.Price/ceilings[kind])
		}
	}
	var bound float64
	for class, n := range r.wanted {
		bound += scale * r.values[class] * float64(n)
	}
	for kind, k := range r.Kinds {
		if scarce(kind) {
			bound -= float64(min(r.stock[kind], total(r.wanted))) * max(0, scale*ceilings[kind]-k.Price)
		}
	}
	return bound
}
