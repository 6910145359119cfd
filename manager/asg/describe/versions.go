package describe

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// Hundreds of templates that are used at $Latest or $Default would take most of an hour to read in turn. Past a
// few, one listing of the whole account tells which of them have moved, and only those are read.

const (
	sweepFrom = 8
	// sweepPerPage keeps the listing to a third of the budget, however many templates the account has.
	sweepPerPage = 15 * time.Second
)

// versions maps each template's ID to the number that $Latest, or $Default, stands for.
func (r reader) versions(ctx context.Context, alias string) (answer[map[string]int64], error) {
	a := answer[map[string]int64]{value: map[string]int64{}}
	pages := ec2.NewDescribeLaunchTemplateVersionsPaginator(r.EC2,
		&ec2.DescribeLaunchTemplateVersionsInput{Versions: []string{alias}, MaxResults: aws.Int32(200)})
	for calls := 1; pages.HasMorePages(); calls++ {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return a, err
		}
		for _, v := range page.LaunchTemplateVersions {
			a.value[aws.ToString(v.LaunchTemplateId)] = aws.ToInt64(v.VersionNumber)
		}
		a.extraCalls, a.lifetime = calls-1, max(moving, time.Duration(calls)*sweepPerPage)
	}
	return a, nil
}

// watchVersions asks for the listings that this round's templates make worthwhile.
func (c caches) watchVersions() {
	users := map[string]int{}
	for key, e := range c.templates.entries {
		if key.number() == 0 && e.known && e.asked == c.templates.round {
			users[key.version]++
		}
	}
	for alias, n := range users {
		if n >= sweepFrom {
			c.versions.get(alias, quiet)
		}
	}
}

// applyVersions acts on the listings that this round has read.
func (c caches) applyVersions() {
	for alias, listing := range c.versions.entries {
		if listing.queued != c.versions.round || listing.err != nil {
			continue
		}
		for key, e := range c.templates.entries {
			number, listed := listing.value[key.template]
			switch {
			case key.version != alias || !listed || e.err != nil:
			case number != e.value.version:
				e.doubt()
			case !e.value.aliased:
				e.due = after(2 * listing.lifetime)
			}
		}
	}
}
