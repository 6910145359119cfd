package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/internal/dryrun"
	"github.com/plimsoll-autoscaler/plimsoll/internal/iamcheck"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

type checker struct {
	*session
	role   string
	strict bool
}

func newCheck(base wiring.Options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Say what is wrong with the groups, their templates and the permissions, and how to fix it",
		Long: `Report every finding with its remedy, hold each group's template against its nodes, and look for missing IAM
actions. The exit status is 1 if anything is an error.

Writes are never tried. With --role-arn, IAM's policy simulator is asked about them.`,
		Example: "  plimsoll check --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/my-cluster \\\n" +
			"    --role-arn=arn:aws:iam::111122223333:role/cluster-autoscaler",
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	c := &checker{}
	c.session = newSession(cmd, base, c.check)
	c.addClusterFlags(cmd, "")
	c.addNoClusterFlag(cmd)
	cmd.Flags().StringVar(&c.role, "role-arn", "", "The autoscaler's IAM role, whose policies are to be checked.")
	cmd.Flags().BoolVar(&c.strict, "strict", false, "Exit with 1 on warnings too.")
	return cmd
}

type checkAnswer struct {
	Errors   int            `json:"errors"`
	Warnings int            `json:"warnings"`
	Findings findingReports `json:"findings"`
	Groups   int            `json:"groups"`
	// Compared counts the groups whose template was held against a node.
	Compared   int               `json:"comparedWithNodes"`
	Actions    []iamcheck.Result `json:"iamActions,omitempty"`
	NotChecked notes             `json:"notChecked"`
}

func (c *checker) check(ctx context.Context, args []string) (answer, error) {
	switch {
	case len(args) > 0:
		return nil, fmt.Errorf("check takes only flags, and %q is none", args[0])
	case !c.namesGroups():
		return nil, errNoGroups
	case c.role != "" && !wiring.IsAWS(c.core):
		return nil, errors.New("--role-arn is for --cloud-provider=aws: leave it out")
	}
	a := &checkAnswer{NotChecked: notes{}}
	findings, err := c.inspect(ctx, a)
	if setup, refused := errors.AsType[*manager.SetupError](err); refused {
		findings = []finding.Finding{{Code: "backend-misconfigured", Severity: finding.Error, Cause: setup.Cause, Remedy: setup.Remedy}}
		a.NotChecked.addf("anything else, as the groups cannot be listed")
	} else if err != nil {
		return nil, err
	}
	a.Findings = findingReportsOf(findings)
	for _, f := range findings {
		if f.Severity == finding.Error {
			a.Errors++
		} else {
			a.Warnings++
		}
	}
	if a.Errors > 0 || c.strict && a.Warnings > 0 {
		return a, fmt.Errorf("the check found %s and %s", counted(a.Errors, "error"), counted(a.Warnings, "warning"))
	}
	return a, nil
}

func (c *checker) inspect(ctx context.Context, a *checkAnswer) ([]finding.Finding, error) {
	w, err := c.load(ctx, objects.ForTemplates)
	if err != nil {
		return nil, err
	}
	c.bar.step("Checking", 0)
	review, err := w.Review(ctx)
	if err != nil {
		return nil, err
	}
	a.Groups, a.Compared = len(w.Groups), review.Compared
	if w.Objects == nil {
		a.NotChecked.addf("templates against nodes, as no cluster was read")
	} else if rest := a.Groups - a.Compared; rest > 0 {
		a.NotChecked.addf("the templates of %s without a ready, up-to-date node", counted(rest, "group"))
	}
	if !wiring.IsAWS(c.core) {
		a.NotChecked.addf("the permission to write to %s, which cannot be asked about without writing", w.Provider.Name)
		return review.Findings, nil
	}
	missing, err := c.permissions(ctx, w, a)
	// The autoscaler has its own words for an optional action that these credentials were refused.
	missing = slices.DeleteFunc(missing, func(m finding.Finding) bool {
		action, _, _ := strings.Cut(m.Cause, " ")
		return c.role == "" && slices.ContainsFunc(review.Findings, func(f finding.Finding) bool {
			return f.Code == awsclient.CodeActionUnavailable && strings.HasPrefix(f.Cause, action+" ")
		})
	})
	return finding.Sorted(append(review.Findings, missing...)), err
}

func (c *checker) permissions(ctx context.Context, w dryrun.World, a *checkAnswer) ([]finding.Finding, error) {
	ctx, cancel := c.patience(ctx)
	defer cancel()
	clients, err := wiring.AWSClients(ctx, c.core, c.scaling.Provider, w.Provider.Book.Region())
	if err != nil {
		return nil, err
	}
	options := iamcheck.Options{Clients: clients, Role: c.role}
	for _, group := range w.Groups {
		if !ocean.IsLaunchSpecID(group.ID) {
			options.Groups = append(options.Groups, group.ID)
		}
	}
	if len(options.Groups) < len(w.Groups) {
		a.NotChecked.addf("whether Spot's token may launch and detach nodes, which cannot be asked without doing so")
	}
	var findings []finding.Finding
	a.Actions, findings = iamcheck.Check(ctx, options)
	var reasons []string
	unchecked := map[string][]string{}
	for _, result := range a.Actions {
		if result.Status != iamcheck.Unchecked {
			continue
		}
		if unchecked[result.Why] == nil {
			reasons = append(reasons, result.Why)
		}
		unchecked[result.Why] = append(unchecked[result.Why], result.Action)
	}
	for _, why := range reasons {
		a.NotChecked.addf("%s (%s)", strings.Join(unchecked[why], ", "), why)
	}
	if c.role == "" {
		a.NotChecked.addf("the autoscaler's own role, unless these credentials are its")
	}
	return findings, nil
}

func (a *checkAnswer) describe(p *page) {
	p.row("CHECKED", "RESULT")
	p.row("groups", fmt.Sprint(a.Groups, " found"))
	p.row("templates", fmt.Sprint(a.Compared, " compared with their nodes"))
	if len(a.Actions) > 0 {
		count := map[iamcheck.Status]int{}
		for _, result := range a.Actions {
			count[result.Status]++
		}
		p.row("IAM actions", fmt.Sprintf("%d allowed, %d denied, %d not checked", count[iamcheck.Allowed], count[iamcheck.Denied], count[iamcheck.Unchecked]))
	}
	p.row("findings", counted(a.Errors, "error")+", "+counted(a.Warnings, "warning"))
	a.Findings.describe(p)
	if len(a.NotChecked) > 0 {
		p.gap()
		p.linef("Not checked:")
	}
	for _, what := range a.NotChecked {
		p.linef("  - %s", what)
	}
}
