package huawei

import (
	"errors"
	"slices"
)

const (
	pageSize = 100
	// maxItems ends a listing that never does.
	maxItems = 100_000
)

var (
	// The SDK takes a reply without a body for a success.
	errEmptyReply = errors.New("the reply lacks what was asked for")
	errShifted    = errors.New("the list keeps changing while its pages are read")
)

// allPages reads a list that is paged by offset. fetch returns a page, and the length of the list if it is given.
//
// An item that goes meanwhile would push another over the edge of a page, unseen. So each page begins with the last
// item of the one before, and the reading starts again if that is not so.
func allPages[T any](key func(T) *string, fetch func(start, limit *int32) (*[]T, *int32, error)) (items []T, err error) {
	for range 3 {
		if items, err = overlappingPages(key, fetch); !errors.Is(err, errShifted) {
			break
		}
	}
	return items, err
}

func overlappingPages[T any](key func(T) *string, fetch func(start, limit *int32) (*[]T, *int32, error)) ([]T, error) {
	var items []T
	for len(items) < maxItems {
		start := max(len(items)-1, 0)
		listed, total, err := fetch(new(int32(start)), new(int32(pageSize)))
		page := value(listed)
		switch {
		case err != nil:
			return nil, err
		case listed == nil && total == nil, len(page) == 0 && int(value(total)) > start:
			return nil, errEmptyReply
		case len(items) > 0 && (len(page) == 0 || value(key(page[0])) != value(key(items[start]))):
			return nil, errShifted
		}
		before := len(items)
		items = slices.Concat(items[:start], page)
		if len(items) == before || total != nil && len(items) >= int(*total) {
			return items, nil
		}
	}
	return nil, errors.New("the list does not end")
}

// value reads a field of the SDK's, nearly all of which are pointers.
func value[T any](field *T) (v T) {
	if field != nil {
		v = *field
	}
	return v
}
