package huaweiprice

import (
	"cmp"
	"context"
	"errors"

	bss "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/bssintl/v2"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/bssintl/v2/model"
	"github.com/shopspring/decimal"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

const (
	maxProducts = 100
	// quotedGB is the size of the disk whose price gives the rate of its type.
	quotedGB = 100
)

// BSS's units of measure.
const (
	wholeCurrency = 1
	hours         = 4
	gigabytes     = 17
)

// product is a flavor, or a type of disk.
type product struct {
	name string
	disk bool
}

// id is the product's resource_spec.
func (p product) id() string {
	if p.disk {
		return p.name
	}
	return p.name + ".linux"
}

// quote returns what the account pays for an hour of each product, by id. The two billing APIs have the same path and
// fields for this, so one client serves both.
func (s *Source) quote(ctx context.Context, products []product) (map[string]float64, pricing.Currency, error) {
	body := &model.RateOnDemandReq{ProjectId: s.options.Client.ProjectID()}
	for _, p := range products {
		info := model.DemandProductInfo{
			Id: p.id(), CloudServiceType: "hws.service.type.ec2", ResourceType: "hws.resource.type.vm", ResourceSpec: p.id(),
			Region: s.options.Region, UsageFactor: "Duration", UsageValue: new(decimal.NewFromInt(1)), UsageMeasureId: hours, SubscriptionNum: 1,
		}
		if p.disk {
			info.CloudServiceType, info.ResourceType = "hws.service.type.ebs", "hws.resource.type.volume"
			info.ResourceSize, info.SizeMeasureId = new(int32(quotedGB)), new(int32(gigabytes))
		}
		body.ProductInfos = append(body.ProductInfos, info)
	}
	reply, err := bss.NewBssintlClient(s.options.Client.Billing(ctx, s.options.Endpoint)).
		ListOnDemandResourceRatings(&model.ListOnDemandResourceRatingsRequest{Body: body})
	if err != nil {
		return nil, "", err
	}
	if reply.ProductRatingResults == nil {
		return nil, "", errors.New("the reply has no prices")
	}
	amounts := map[string]float64{}
	for _, result := range *reply.ProductRatingResults {
		if ptr.Deref(result.MeasureId, wholeCurrency) == wholeCurrency {
			discounted, list := ptr.Deref(result.Amount, decimal.Zero), ptr.Deref(result.OfficialWebsiteAmount, decimal.Zero)
			amounts[ptr.Deref(result.Id, "")] = cmp.Or(discounted.InexactFloat64(), list.InexactFloat64())
		}
	}
	return amounts, cmp.Or(pricing.Currency(ptr.Deref(reply.Currency, "")), s.book.Currency()), nil
}
