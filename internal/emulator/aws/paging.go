package awsemu

import (
	"cmp"
	"strconv"
	"strings"
)

// pageLimits are an action's bounds on its page size.
type pageLimits struct {
	least, usual, most int
	// sizeCode and tokenCode are the error codes for a bad size and a bad token.
	sizeCode, tokenCode string
}

func autoScalingPages(usual, most int) pageLimits {
	return pageLimits{1, usual, most, "ValidationError", "InvalidNextToken"}
}

func ec2Pages(least, most int) pageLimits {
	return pageLimits{least, most, most, "InvalidParameterValue", "InvalidPaginationToken"}
}

// paginate returns one page of items, and the token of the next if there is one.
func paginate[T any](e *Emulator, items []T, size *int32, token *string, limits pageLimits) ([]T, *string, error) {
	n := limits.usual
	if size != nil {
		n = int(*size)
	}
	if n < limits.least || n > limits.most {
		return nil, nil, refuse(limits.sizeCode, "The page size %d is invalid. It must be between %d and %d.", n, limits.least, limits.most)
	}
	n = min(n, cmp.Or(e.options.Quirks.ShortPages, n))

	start := 0
	if deref(token) != "" {
		digits, ours := strings.CutPrefix(*token, "page-")
		offset, err := strconv.ParseUint(digits, 10, 31)
		if !ours || err != nil {
			return nil, nil, refuse(limits.tokenCode, "The token '%s' is invalid.", *token)
		}
		start = min(int(offset), len(items))
	}
	if end := start + n; end < len(items) {
		return items[start:end], new("page-" + strconv.Itoa(end)), nil
	}
	return items[start:], nil, nil
}
