// Package valid checks the Kubernetes values that both tags and user data spell out as text.
package valid

import (
	"regexp"
	"slices"
	"strings"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A long exponent keeps resource.ParseQuantity busy for minutes.
var longExponent = regexp.MustCompile(`[eE][-+]?\d{3}`)

// maxQuantity keeps a quantity's thousandths within an int64.
const maxQuantity = 1 << 52

// Quantity parses an amount that is neither negative nor beyond any machine.
func Quantity(text string) (resource.Quantity, bool) {
	if longExponent.MatchString(text) || !strings.ContainsAny(text, "0123456789") {
		return resource.Quantity{}, false
	}
	amount, err := resource.ParseQuantity(text)
	return amount, err == nil && amount.Sign() >= 0 && amount.CmpInt64(maxQuantity) <= 0
}

// Key reports whether text can name a label, a taint or a resource.
func Key(text string) bool {
	return len(validation.IsQualifiedName(text)) == 0
}

// Value reports whether text can be the value of a label or a taint.
func Value(text string) bool {
	return len(validation.IsValidLabelValue(text)) == 0
}

// Taint reads "value:Effect" or a bare "Effect". It checks only the effect.
func Taint(key, text string) (apiv1.Taint, bool) {
	colon := strings.LastIndexByte(text, ':')
	taint := apiv1.Taint{Key: key, Value: text[:max(colon, 0)], Effect: apiv1.TaintEffect(text[colon+1:])}
	effects := []apiv1.TaintEffect{apiv1.TaintEffectNoSchedule, apiv1.TaintEffectNoExecute, apiv1.TaintEffectPreferNoSchedule}
	return taint, slices.Contains(effects, taint.Effect)
}
