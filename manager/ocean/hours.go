package ocean

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const week = 7 * 24 * 60

var (
	// The days are in the order of time.Weekday.
	days       = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
	timeOfWeek = `\s*(` + strings.Join(days, "|") + `):([01]?\d|2[0-4]):([0-5]\d)\s*`
	window     = regexp.MustCompile(`^` + timeOfWeek + `-` + timeOfWeek + `$`)
)

// shutDown reports whether now is within shutdown hours, which are in UTC. It also returns the windows that it cannot
// read, and has left out.
func (s scheduling) shutDown(now time.Time) (within bool, unreadable []string) {
	if !s.ShutdownHours.IsEnabled {
		return false, nil
	}
	now = now.UTC()
	at := (int(now.Weekday())*24+now.Hour())*60 + now.Minute()
	for _, text := range s.ShutdownHours.TimeWindows {
		match := window.FindStringSubmatch(strings.ToLower(text))
		if match == nil {
			unreadable = append(unreadable, text)
			continue
		}
		from, to := minuteOfWeek(match[1:4]), minuteOfWeek(match[4:7])
		// A window may run over the end of the week.
		within = within || (at-from+week)%week < (to-from+week)%week
	}
	return within, unreadable
}

func minuteOfWeek(parts []string) int {
	hour, _ := strconv.Atoi(parts[1])
	minute, _ := strconv.Atoi(parts[2])
	return ((slices.Index(days, parts[0])*24+hour)*60 + minute) % week
}
