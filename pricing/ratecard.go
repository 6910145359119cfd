package pricing

import (
	"math"
	"slices"
)

// RateCard is the hourly on-demand price of each resource, fitted to the known prices of whole machines.
type RateCard struct {
	PerCPU         float64
	PerGiB         float64
	PerLocalDiskGB float64
	// PerAccelerator is the median over the known models.
	PerAccelerator float64
	Currency       Currency

	models map[string]float64
}

// Accelerator is the rate of one device of a model, or PerAccelerator when the model is unknown.
func (c RateCard) Accelerator(model string) float64 {
	if rate, ok := c.models[model]; ok {
		return rate
	}
	return c.PerAccelerator
}

// PerHour estimates a machine's price. A shape that states no CPUs or memory counts as a typical machine, so
// that knowing nothing does not make it the cheapest.
func (c RateCard) PerHour(shape Shape) float64 {
	if !(shape.CPUs > 0) {
		shape.CPUs = max(shape.MemoryGiB/typicalGiBPerCPU, typicalCPUs)
	}
	if !(shape.MemoryGiB > 0) {
		shape.MemoryGiB = shape.CPUs * typicalGiBPerCPU
	}
	return c.host(shape) + max(shape.Accelerators, 0)*c.Accelerator(shape.AcceleratorModel)
}

func (c RateCard) host(shape Shape) float64 {
	return c.PerCPU*shape.CPUs + c.PerGiB*shape.MemoryGiB + c.PerLocalDiskGB*max(shape.LocalDiskGB, 0)
}

const (
	typicalCPUs      = 16
	typicalGiBPerCPU = 4
	// roughCNYPerUSD only puts a guess in the right range. No price is ever converted.
	roughCNYPerUSD = 7
	// fitRounds of reweighting turn least squares into least absolute error, which odd types cannot drag about.
	fitRounds = 6
)

// FitRateCard fits a card to the shapes that have a regional Linux on-demand price in table. It minimises the
// relative error. Rates that the data cannot settle keep the proportions usual in public clouds.
func FitRateCard(shapes []Shape, table Table, currency Currency) RateCard {
	// Each row holds a machine's resources divided by its price, so a perfect card gives 1 for every row.
	rows := make([][3]float64, 0, len(shapes))
	var accelerated []Shape
	for _, shape := range shapes {
		price, ok := table[listKey(shape.Type)]
		switch {
		case !ok || !(shape.CPUs > 0 && shape.MemoryGiB > 0):
		case shape.Accelerators > 0:
			accelerated = append(accelerated, shape)
		default:
			p := price.PerHour
			rows = append(rows, [3]float64{shape.CPUs / p, shape.MemoryGiB / p, shape.LocalDiskGB / p})
		}
	}
	rates := fitRates(rows, currency)
	card := RateCard{PerCPU: rates[0], PerGiB: rates[1], PerLocalDiskGB: rates[2], Currency: currency}

	premiums := map[string][]float64{}
	for _, shape := range accelerated {
		// Some accelerators come nearly free with their host, but none is worth less than a CPU.
		premium := (table[listKey(shape.Type)].PerHour - card.host(shape)) / shape.Accelerators
		premiums[shape.AcceleratorModel] = append(premiums[shape.AcceleratorModel], max(premium, card.PerCPU))
	}
	card.models = make(map[string]float64, len(premiums))
	var all []float64
	for model, values := range premiums {
		card.models[model] = median(values)
		all = append(all, card.models[model])
	}
	card.PerAccelerator = 30 * card.PerCPU
	if len(all) > 0 {
		card.PerAccelerator = median(all)
	}
	return card
}

// fitRates solves rows·rates = 1 by coordinate descent, which keeps every rate positive.
func fitRates(rows [][3]float64, currency Currency) [3]float64 {
	rates := [3]float64{0.03, 0.004, 0.0001}
	if len(rows) == 0 {
		if currency == CNY {
			return [3]float64{rates[0] * roughCNYPerUSD, rates[1] * roughCNYPerUSD, rates[2] * roughCNYPerUSD}
		}
		return rates
	}
	dot := func(a, b [3]float64) float64 { return a[0]*b[0] + a[1]*b[1] + a[2]*b[2] }
	var sum float64
	for _, row := range rows {
		sum += dot(row, rates)
	}
	var floor [3]float64
	for i := range rates {
		rates[i] *= float64(len(rows)) / sum
		floor[i] = rates[i] / 20
	}
	for range fitRounds {
		var gram [3][3]float64
		var target [3]float64
		for _, row := range rows {
			weight := 1 / max(math.Abs(dot(row, rates)-1), 0.02)
			for i, x := range row {
				x *= weight
				target[i] += x
				gram[i][0] += x * row[0]
				gram[i][1] += x * row[1]
				gram[i][2] += x * row[2]
			}
		}
		for range 100 {
			for i := range rates {
				if gram[i][i] > 0 {
					rates[i] = max(rates[i]+(target[i]-dot(gram[i], rates))/gram[i][i], floor[i])
				}
			}
		}
	}
	return rates
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// listKey names a type's list price: regional, on-demand, Linux.
func listKey(machineType string) Key {
	return Key{Pool: Pool{Type: machineType, Market: OnDemand}}
}
