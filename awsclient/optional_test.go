package awsclient

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOptionalRemembersARefusal(t *testing.T) {
	action := Action{Name: "eks:DescribeNodegroup", Buys: "taints"}
	for name, refusal := range map[string]endpoint{
		"denied":  reply(403, "{}", "X-Amzn-Errortype", "AccessDeniedException"),
		"unknown": reply(404, ""),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				calls, answer := 0, refusal
				c := mustNew(t, Options{Base: base("us-east-1", func(r *http.Request) (*http.Response, error) { calls++; return answer(r) })})
				try := func() error { return c.Optional.Try(action, func() error { return callEKS(t, c) }) }

				for range 3 {
					if err := try(); !errors.Is(err, ErrUnavailable) || c.Optional.Available(action) {
						t.Fatalf("a refused action gave %v", err)
					}
					time.Sleep(10 * time.Minute)
				}
				findings := c.Optional.Findings()
				if calls != 1 || len(findings) != 1 || !strings.Contains(findings[0].Cause, name) || !strings.Contains(findings[0].Remedy, action.Name) {
					t.Fatalf("%d calls, findings %v", calls, findings)
				}

				answer = reply(200, "{}")
				if err := try(); err != nil || len(c.Optional.Findings()) != 0 {
					t.Errorf("after the fix: %v, findings %v", err, c.Optional.Findings())
				}
			})
		})
	}
}

func TestOptionalPassesOtherErrorsOn(t *testing.T) {
	var optional Optional
	action, fault := Action{Name: "ec2:X"}, errors.New("fault")
	if err := optional.Try(action, func() error { return fault }); !errors.Is(err, fault) || errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	if !optional.Available(action) || len(optional.Findings()) != 0 {
		t.Error("a passing fault made the action unavailable")
	}
}
