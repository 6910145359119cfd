package packing

import "math"

const epsilon = 1e-9

// column is a variable of the linear programme.
type column struct {
	cost    float64
	rows    []int
	amounts []float64
	// node is the filling that the column stands for. Slack has none.
	node *Node
}

// simplex minimises cost subject to Ax = b and x >= 0, by the revised method.
// Column generation needs dual values and a warm start after each new column;
// the Go libraries offer neither.
type simplex struct {
	columns []column
	// basis holds one column for each row, and x their values.
	basis   []int
	x       []float64
	inverse [][]float64
	duals   []float64
}

// newSimplex starts from one unit column for each row, at the given costs.
func newSimplex(b, costs []float64) *simplex {
	s := &simplex{x: b, duals: costs}
	for row, cost := range costs {
		s.columns = append(s.columns, column{cost: cost, rows: []int{row}, amounts: []float64{1}})
		s.basis = append(s.basis, row)
		s.inverse = append(s.inverse, make([]float64, len(b)))
		s.inverse[row][row] = 1
	}
	return s
}

// solve pivots until no column lowers the cost or the steps run out. The
// solution is feasible either way.
func (s *simplex) solve(steps *budget) {
	direction := make([]float64, len(s.x))
	for !steps.spent() {
		entering, gain := -1, epsilon
		for j := range s.columns {
			c := &s.columns[j]
			if g := c.dot(s.duals) - c.cost; g > gain {
				entering, gain = j, g
			}
			steps.spend(1 + len(c.rows)/2)
		}
		if entering < 0 {
			return
		}
		leaving, ratio := -1, math.Inf(1)
		for row := range direction {
			d := s.columns[entering].dot(s.inverse[row])
			direction[row] = d
			if d < 1e-7 {
				continue
			}
			// Among ties, the largest pivot loses the least precision.
			if r := s.x[row] / d; r < ratio-epsilon || r < ratio+epsilon && d > direction[leaving] {
				leaving, ratio = row, r
			}
		}
		if leaving < 0 {
			return
		}
		s.pivot(leaving, direction, ratio, gain)
		s.basis[leaving] = entering
		steps.spend(len(s.x) * len(s.x) / 3)
	}
}

func (s *simplex) pivot(leaving int, direction []float64, ratio, gain float64) {
	pivot := s.inverse[leaving]
	for i := range pivot {
		pivot[i] /= direction[leaving]
		s.duals[i] -= gain * pivot[i]
	}
	for row, d := range direction {
		if row == leaving || d == 0 {
			continue
		}
		s.x[row] = max(0, s.x[row]-d*ratio)
		for i, v := range pivot {
			s.inverse[row][i] -= d * v
		}
	}
	s.x[leaving] = ratio
}

func (s *simplex) cost() (sum float64) {
	for row, j := range s.basis {
		sum += s.x[row] * s.columns[j].cost
	}
	return sum
}

func (c *column) dot(v []float64) (sum float64) {
	for i, row := range c.rows {
		sum += c.amounts[i] * v[row]
	}
	return sum
}
