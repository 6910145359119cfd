package replay

import (
	"fmt"
	"slices"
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
	want := &Trace{Length: 100 * time.Second, Pods: []Pod{
		{MilliCPU: 1500, MiB: 2048, GPUs: 1, Created: 10 * time.Second, Ran: time.Minute},
		{MilliCPU: 1, MiB: 2, Created: 0, Ran: forever},
		{MilliCPU: 1, MiB: 2, Created: 100 * time.Second},
	}}
	for _, text := range []string{
		traceHeader + "a,1500,2048,1,10,100,40\nnever,1,1,0,10,20,\nrunning,1,2,0,0,,0\nbrief,1,2,0,100,100,100\n",
		"Creation time;Deletion time;CPU (milli);Memory (MiB);GPUs\r\n1774949410;1774949470;1\u00a0500;2 048;1\r\n1774949400;;1;2;\r\n1774949500;1774949500;1;2;0",
		"cpu_milli,memory_mib,num_gpu,creation_time,deletion_time\n1500,2048,1,2026-03-31T11:30:10+02:00,2026-03-31 10:31:10+01\n" +
			"1,2,0,2026-03-31 09:30,\n1,2,0,2026-03-31T09:31:40.25+0000,2026-03-31 09:31:40",
	} {
		got, err := ReadTrace(strings.NewReader(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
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
		`cpu_milli "2,000" is not a plain whole number`:     trace(`a,"2,000",1,0,0,9,0`),
		"not in that order":                                 trace("a,1,1,0,5,4,5"),
		"0 pods run in the 1h0m0s from day 1":               errOf((&Trace{Pods: []Pod{{Ran: time.Hour}}}).Window(day, time.Hour)),
		"10001 pods run":                                    errOf((&Trace{Pods: slices.Repeat([]Pod{{Ran: 1}}, maxWindowPods+1)}).Window(0, time.Hour)),
		`"01/02/2026 09:00" is neither seconds nor a date`:  trace("a,1,1,0,01/02/2026 09:00,9,0"),
		`"1774949400000" is not from 0 to`:                  trace("a,1,1,0,1774949400000,,"),
		"no pod has a scheduled_time":                       trace("a,1,1,0,0,9,"),
		"no group would buy":                                NewDays([]string{"m5.large"}, 1, day, Market{"c5.large": {Discount: 0.5}}, 1).CheckMarket(),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func errOf[T any](_ T, err error) error { return err }

func TestAWindowOfATraceHasWhatRunsInIt(t *testing.T) {
	trace := &Trace{Pods: []Pod{
		{Created: 0, Ran: time.Hour},
		{Created: 0, Ran: 90 * time.Minute},
		{Created: 100 * time.Minute, Ran: time.Minute},
		{Created: 2 * time.Hour, Ran: time.Minute},
	}}
	jobs, err := trace.Window(time.Hour, time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, batch := range jobs {
		got = append(got, fmt.Sprint(batch.Name, " at ", batch.At.Duration, " for ", batch.Takes.Duration))
	}
	if diff := cmp.Diff([]string{"pod-1 at 0s for 30m0s", "pod-2 at 40m0s for 1m0s"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestBusiestDay(t *testing.T) {
	trace := &Trace{Length: 3 * day, Pods: []Pod{{Created: 0}, {Created: 2 * day}, {Created: 3*day - 1}, {Created: 3 * day}}}
	if got := trace.BusiestDay(); got != 2*day {
		t.Errorf("got %v, want 48h", got)
	}
}
