package awsemu

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Call is one request that reached the emulator. Each of the SDK's retries is another.
type Call struct {
	At time.Time
	// Action is the IAM action, such as autoscaling:SetDesiredCapacity.
	Action      string
	UserAgent   string
	AccessKeyID string
	// Region is the one that the request was signed for.
	Region string
	// Input points to the SDK's input type for the action. It is nil when the request could not be read.
	Input any
	// Error is the code that the call was refused with.
	Error string
	// Lost is true when the call was applied and its reply dropped.
	Lost bool
}

// IsWrite reports whether the action changes anything.
func (c Call) IsWrite() bool {
	return !strings.Contains(c.Action, ":Describe") && !strings.Contains(c.Action, ":Get") && !strings.Contains(c.Action, ":Simulate")
}

// Calls returns the calls of the given actions, or of all, oldest first.
func (e *Emulator) Calls(actions ...string) []Call {
	names := qualify(actions)
	defer e.lock()()
	var calls []Call
	for _, call := range e.calls {
		if selects(names, call.Action) {
			calls = append(calls, call)
		}
	}
	return calls
}

// CallCount counts the calls of the given actions, or of all.
func (e *Emulator) CallCount(actions ...string) int { return len(e.Calls(actions...)) }

// ResetCalls empties the call log.
func (e *Emulator) ResetCalls() {
	defer e.lock()()
	e.calls = nil
}

func (e *Emulator) log(r *request, err error) {
	defer e.lock()()
	r.At = e.now
	if err != nil {
		r.Error = asRefusal(err).code
	}
	e.calls = append(e.calls, r.Call)
}

type hook struct {
	action string
	once   bool
	run    func(Call)
}

// Before runs a function just before each call of an action is applied, unless a fault switch refuses the call.
// The function may use the Emulator, and may sleep. Calling remove ends it.
func (e *Emulator) Before(action string, run func(Call)) (remove func()) {
	h := e.addHook(&hook{action: iamName(action), run: run})
	return func() {
		defer e.lock()()
		e.hooks = slices.DeleteFunc(e.hooks, func(other *hook) bool { return other == h })
	}
}

// BeforeNext is [Emulator.Before] for one call only.
func (e *Emulator) BeforeNext(action string, run func(Call)) {
	e.addHook(&hook{action: iamName(action), once: true, run: run})
}

func (e *Emulator) addHook(h *hook) *hook {
	defer e.lock()()
	e.hooks = append(e.hooks, h)
	return h
}

func (e *Emulator) takeHooks(action string) (due []*hook) {
	e.hooks = slices.DeleteFunc(e.hooks, func(h *hook) bool {
		if h.action == action {
			due = append(due, h)
		}
		return h.action == action && h.once
	})
	return due
}

// iamName adds the service to the name of an action that has none.
func iamName(action string) string {
	if strings.Contains(action, ":") {
		return action
	}
	for name := range actions {
		if strings.HasSuffix(name, ":"+action) {
			return name
		}
	}
	panic(fmt.Sprintf("awsemu: no service has the action %q", action))
}

func qualify(actions []string) []string {
	names := make([]string, len(actions))
	for i, action := range actions {
		names[i] = iamName(action)
	}
	return names
}

// selects reads an empty list as a choice of everything.
func selects[T comparable](choice []T, value T) bool {
	return len(choice) == 0 || slices.Contains(choice, value)
}
