package packing

import "slices"

// sampleNodes is about the number of nodes in a sample. More would leave too few steps to rehearse them.
const sampleNodes = 14

// buyBySample plans for one in every n pods, buys that n times, and then plans for the pods that are left. It
// returns false if too few pods have n equals.
func (p Problem) buyBySample(queue []int, n, steps int) (Plan, bool) {
	sample, rest := p.clone(), p.clone()
	for class, c := range p.Classes {
		sample.Classes[class].Count = c.Count / n
	}
	for kind, k := range p.Kinds {
		if k.Limit > 0 {
			sample.setStock(kind, k.Limit/n)
		}
	}
	sampled := sample.thin(queue)
	if 3*n*len(sampled) < len(queue) {
		return Plan{}, false
	}
	var plan Plan
	for _, node := range sample.Buy(sampled, steps/2).Nodes {
		for range n {
			plan.Nodes = append(plan.Nodes, Node{Kind: node.Kind, Pods: slices.Clone(node.Pods)})
		}
		plan.Cost += float64(n) * p.Kinds[node.Kind].Price
		for class, pods := range node.Pods {
			rest.Classes[class].Count -= n * pods
		}
		if limit := rest.Kinds[node.Kind].Limit; limit > 0 {
			rest.setStock(node.Kind, limit-n)
		}
	}
	if len(plan.Nodes) == 0 {
		return Plan{}, false
	}
	last := rest.Buy(rest.thin(queue), steps/2)
	return Plan{Nodes: append(plan.Nodes, last.Nodes...), Cost: plan.Cost + last.Cost, Left: last.Left}, true
}

func (p Problem) clone() Problem {
	return Problem{Classes: slices.Clone(p.Classes), Kinds: slices.Clone(p.Kinds)}
}

// setStock limits a kind. One that has run out holds nothing, as a limit of zero means none.
func (p Problem) setStock(kind, n int) {
	p.Kinds[kind].Limit = n
	if n > 0 {
		return
	}
	for class := range p.Classes {
		admits := slices.Clone(p.Classes[class].Admits)
		if admits == nil {
			admits = slices.Repeat([]bool{true}, len(p.Kinds))
		}
		admits[kind], p.Classes[class].Admits = false, admits
	}
}

// thin keeps as many pods of a longer queue as the problem has, evenly spaced.
func (p Problem) thin(queue []int) (kept []int) {
	queued, seen := make([]int, len(p.Classes)), make([]int, len(p.Classes))
	for _, class := range queue {
		queued[class]++
	}
	for _, class := range queue {
		count := p.Classes[class].Count
		if seen[class]++; seen[class]*count/queued[class] > (seen[class]-1)*count/queued[class] {
			kept = append(kept, class)
		}
	}
	return kept
}
