package templates

import (
	"regexp"
	"strings"
)

// The kubelet sees less memory than EC2 advertises. Linux takes a fixed amount, and 1.6% for its page records; the
// hypervisor takes a share that depends on the hardware. The constants are a fit: the smallest round figures that
// stay under every measured node, with room for newer kernels. hack/accuracy checks them.
const (
	kernelMiB = 280
	// Under about 4 GiB the kernel scales its buffers down, and this line lies lower.
	smallPerMille, smallMiB = 100, 64
)

// hiddenShares gives the share by instance family. The first match wins.
var hiddenShares = []struct {
	family   *regexp.Regexp
	perMille int64
}{
	// The video cards map host memory.
	{regexp.MustCompile(`^vt1$`), 75},
	// The first Nitro hosts come in two sizes, about 1% apart.
	{regexp.MustCompile(`^[cm]5(d|zn)?$|^c5n$`), 45},
	// Generations that have been measured.
	{regexp.MustCompile(`^([cdhimrtxz]|im|is)[1-7]|^(g4dn|g5g?|p[345]|p4de?)$`), 38},
}

// unmeasuredPerMille covers the largest share known outside vt1, that of g6.
const unmeasuredPerMille = 54

func memoryBytes(machine *Machine) int64 {
	family, _, _ := strings.Cut(machine.Name, ".")
	perMille := int64(unmeasuredPerMille)
	for _, share := range hiddenShares {
		if share.family.MatchString(family) {
			perMille = share.perMille
			break
		}
	}
	nominal := machine.MemoryMiB
	hidden := min(nominal*perMille/1000+kernelMiB, nominal*smallPerMille/1000+smallMiB)
	return max(nominal-hidden, 0) * miB
}
