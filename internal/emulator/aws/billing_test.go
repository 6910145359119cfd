package awsemu_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/pricing"
	pricingtypes "github.com/aws/aws-sdk-go-v2/service/pricing/types"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
)

// The price source's tests prove its filters only if a query that lacks them gets the wrong rows.
func TestPriceListHasTheRowsThatMislead(t *testing.T) {
	cloud := awsemu.New(awsemu.Options{Region: "cn-north-1"})
	cloud.Publish(awsemu.Listing{Pool: awsemu.Pool{Type: "m5.large"}, Windows: true, PerHour: "1.5"})
	pages := pricing.NewGetProductsPaginator(pricing.NewFromConfig(cloud.Config()), &pricing.GetProductsInput{
		ServiceCode: new("AmazonEC2"), MaxResults: new(int32(2)),
		Filters: []pricingtypes.Filter{{Type: pricingtypes.FilterTypeTermMatch, Field: new("tenancy"), Value: new("shared")}},
	})
	var documents []string
	for pages.HasMorePages() {
		page, err := pages.NextPage(t.Context())
		if err != nil || len(page.PriceList) > 2 {
			t.Fatal(page, err)
		}
		documents = append(documents, page.PriceList...)
	}
	all := strings.Join(documents, "\n")
	for text, want := range map[string]bool{
		`{"CNY":"1.5"}`: true, `{"CNY":"0.0000000000"}`: true, "Bring your own license": true, "CapacityBlock": true,
		"AllocatedCapacityReservation": true, `"Reserved"`: true, "Dedicated": false, "USD": false,
	} {
		if strings.Contains(all, text) != want {
			t.Errorf("%s is in the price list: %t", text, !want)
		}
	}
}
