package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

const (
	marketHeader = "instance_type,savings_percent,interruptions_per_month\n"
	traceHeader  = "name,cpu_milli,memory_mib,num_gpu,creation_time,deletion_time,scheduled_time\n"
)

func TestReadMarket(t *testing.T) {
	want := Market{"m5.large": {0.6, 0.025}, "c5.large": {0.555, 0.075}, "r5.large": {0, 0.25}}
	for _, text := range []string{
		marketHeader + "m5.large,60,<5%\nc5.large,55.5,5-10%\nr5.large,0,>20%\n",
		"\ufeffSpot advisor\r\n\r\nFrequency of interruption;Instance Type;Savings\r\n< 5 %;M5.Large;60%\r\n5–10%;c5.large;55,5 %\r\n;;\r\n25%;r5.large;0",
	} {
		got, err := ReadMarket(strings.NewReader(text))
		if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-9)); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
}

func TestReadTrace(t *testing.T) {
	got, err := ReadTrace(strings.NewReader(traceHeader + "a,1500,2048,1,10,100,40\nnever,1,1,0,10,20,\n"))
	want := []TracePod{{Size: Size{1500, 2048}, GPUs: 1, Created: 10 * time.Second, Ran: time.Minute}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestBadFilesSayWhy(t *testing.T) {
	market := func(rows string) error { return errOf(ReadMarket(strings.NewReader(marketHeader + rows))) }
	trace := func(rows string) error { return errOf(ReadTrace(strings.NewReader(traceHeader + rows))) }
	for want, err := range map[string]error{
		"no rows": market(""),
		`line 2: savings_percent "100" is not from 0 to 99`: market("m5.large,100,<5%"),
		`"10-May" is not a band`:                            market("m5.large,60,10-May"),
		"write savings in percent":                          market("m5.large,0.6,<5%"),
		`line 3: instance_type "m5.large" is listed twice`:  market("m5.large,60,<5%\nm5.large,50,<5%"),
		`"total" is not a type`:                             market("total,60,<5%"),
		"line 2 has more cells":                             market("m5.large,60,5,<5%"),
		"larger than 4 MiB":                                 market(strings.Repeat("\n", 4<<20)),
		`no header names the columns "cpu_milli"`:           errOf(ReadTrace(strings.NewReader(marketHeader))),
		`cpu_milli "1.5" is not a plain whole number`:       trace("a,1.5,1,0,0,9,0"),
		`cpu_milli "12.000" is not a plain whole number`:    trace("a,12.000,1,0,0,9,0"),
		`memory_mib "" is empty`:                            trace("a,1,,0,0,9,0"),
		"not in that order":                                 trace("a,1,1,0,5,4,5"),
		"0 pods run in the 1h0m0s from 24h0m0s":             errOf(TraceDays([]TracePod{{Ran: time.Hour}}, 24*time.Hour, time.Hour, nil, 1)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func errOf[T any](_ T, err error) error { return err }

func TestAWindowOfATraceHasWhatRunsInIt(t *testing.T) {
	pods := []TracePod{
		{Created: 0, Ran: time.Hour},
		{Created: 0, Ran: 90 * time.Minute},
		{Created: 100 * time.Minute, Ran: time.Minute},
		{Created: 2 * time.Hour, Ran: time.Minute},
	}
	var got []string
	for _, batch := range must(TraceDays(pods, time.Hour, time.Hour, nil, 1)).scenario.Batches {
		got = append(got, fmt.Sprint(batch.Name, " at ", batch.At.Duration, " for ", batch.Takes.Duration))
	}
	if diff := cmp.Diff([]string{"pod-1 at 0s for 30m0s", "pod-2 at 40m0s for 1m0s"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestDaysAreBilledAndInterruptedAsTheMarketSays(t *testing.T) {
	// Every machine is taken at the first chance, ten minutes in.
	market := Market{"g4dn.xlarge": {Discount: 0.5, Interrupted: float64(month / interruptInterval)}}
	pods := []TracePod{{Size: Size{1000, 1024}, GPUs: 1, Ran: time.Hour}}
	spent := must(TraceDays(pods, 0, 15*time.Minute, market, 1)).Play(t, Contender{Flags: []string{"--expander=price"}})
	if most := 0.526 / 2 / 4; spent.Bill > most || spent.Bill < 0.9*most || spent.OnSpot != spent.Bill {
		t.Errorf("the bill is %f, %f of it on spot; want nearly %f, all on spot", spent.Bill, spent.OnSpot, most)
	}
	if spent.Interrupted != 1 || spent.Lost != 0 || spent.Pending != 0 || len(spent.Waits) != 2 {
		t.Errorf("want a pod that is interrupted once and placed again: %s", spent)
	}
}

func TestEveryServiceOfAMixFindsNodes(t *testing.T) {
	spent := MixDays(9*time.Minute, DrawMarket(1), 1).Play(t, Contender{Flags: []string{"--expander=price"}})
	if spent.Pending != 0 || spent.OnSpot == 0 || spent.OnSpot == spent.Bill {
		t.Errorf("want all pods placed, on both markets: %s, $%.2f of it on spot", spent, spent.OnSpot)
	}
}
