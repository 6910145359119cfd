package huaweiemu

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/wire"
)

// The operations, as faults and Calls name them.
const (
	ListGroups     = "ListScalingGroups"
	ShowGroup      = "ShowScalingGroup"
	UpdateGroup    = "UpdateScalingGroup"
	ListInstances  = "ListScalingInstances"
	BatchAction    = "BatchScalingInstances"
	ListConfigs    = "ListScalingConfigs"
	ShowConfig     = "ShowScalingConfig"
	ListTags       = "ListScalingTagInfosByResourceId"
	ChangeTags     = "ScalingTagInfo"
	ListActivities = "ListScalingActivityV2Logs"
	ListPolicies   = "ListAllScalingV2Policies"
	ListFlavors    = "ListFlavors"
	ListServers    = "ListServersDetails"
	Rate           = "ListOnDemandResourceRatings"
)

// object is a JSON object on its way out. A nil one makes an empty reply.
type object = map[string]any

type refusal struct {
	status        int
	code, message string
}

func refuse(code, format string, args ...any) *refusal {
	return &refusal{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

// request is a call being handled.
type request struct {
	*http.Request
	body []byte
	// at is the moment that a read shows.
	at time.Time
	// group is the one in the path.
	group *group
}

type handler func(*request) (object, *refusal)

func (e *Emulator) route() {
	const v1, v2, ecs = "/autoscaling-api/v1/" + ProjectID, "/autoscaling-api/v2/" + ProjectID, "/v1/" + ProjectID + "/cloudservers"
	e.mux = http.NewServeMux()
	for pattern, route := range map[string]struct {
		operation string
		handle    handler
	}{
		"GET " + v1 + "/scaling_group":                          {ListGroups, e.listGroups},
		"GET " + v1 + "/scaling_group/{group}":                  {ShowGroup, e.showGroup},
		"PUT " + v1 + "/scaling_group/{group}":                  {UpdateGroup, e.updateGroup},
		"GET " + v1 + "/scaling_group_instance/{group}/list":    {ListInstances, e.listInstances},
		"POST " + v1 + "/scaling_group_instance/{group}/action": {BatchAction, e.batchAction},
		"GET " + v1 + "/scaling_configuration":                  {ListConfigs, e.listConfigs},
		"GET " + v1 + "/scaling_configuration/{config}":         {ShowConfig, e.showConfig},
		"GET " + v1 + "/scaling_group_tag/{group}/tags":         {ListTags, e.listTags},
		"POST " + v1 + "/scaling_group_tag/{group}/tags/action": {ChangeTags, e.changeTags},
		"GET " + v2 + "/scaling_activity_log/{group}":           {ListActivities, e.listActivities},
		"GET " + v2 + "/scaling_policy":                         {ListPolicies, e.listPolicies},
		"GET " + ecs + "/flavors":                               {ListFlavors, e.listFlavors},
		"GET " + ecs + "/detail":                                {ListServers, e.listServers},
		"POST /v2/bills/ratings/on-demand-resources":            {Rate, e.rate},
	} {
		e.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { e.serve(w, r, route.operation, route.handle) })
	}
	e.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		e.Admit(r.Method+" "+r.URL.Path, r.Method != http.MethodGet)
		reply(w, nil, &refusal{http.StatusNotFound, "APIGW.0101", "The API does not exist or has not been published in the environment"})
	})
}

// ServeHTTP answers a request.
func (e *Emulator) ServeHTTP(w http.ResponseWriter, r *http.Request) { e.mux.ServeHTTP(w, r) }

// RoundTrip answers a request in memory, whatever its address.
func (e *Emulator) RoundTrip(r *http.Request) (*http.Response, error) { return wire.RoundTrip(e, r) }

var faultRefusals = map[wire.Fault]*refusal{
	wire.Throttled:   {http.StatusTooManyRequests, "APIGW.0308", "The throttling threshold has been reached"},
	wire.Denied:      {http.StatusForbidden, "EMU.0403", "Policy doesn't allow this action to be performed"},
	wire.Unavailable: {http.StatusServiceUnavailable, "APIGW.0202", "Backend unavailable"},
}

func (e *Emulator) serve(w http.ResponseWriter, r *http.Request, operation string, handle handler) {
	var body bytes.Buffer
	if r.Body != nil {
		_, _ = io.Copy(&body, r.Body) // A body that breaks off does not parse.
	}
	fault := e.Admit(operation, r.Method != http.MethodGet && operation != Rate)
	refused := faultRefusals[fault]
	key, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "SDK-HMAC-SHA256 Access="), ",")
	if key != AccessKey {
		refused = &refusal{http.StatusUnauthorized, "APIGW.0301", "Incorrect IAM authentication information: ak " + key + " not exist"}
	}
	var answer object
	if refused == nil {
		e.interlude(operation)
		answer, refused = e.apply(&request{Request: r, body: body.Bytes(), at: e.ReadTime()}, handle)
	}
	if fault == wire.LostReply {
		wire.Lose()
	}
	reply(w, answer, refused)
}

func (e *Emulator) interlude(operation string) {
	unlock := e.lock()
	do := e.before[operation]
	delete(e.before, operation)
	unlock()
	if do != nil {
		do()
	}
}

func (e *Emulator) apply(r *request, handle handler) (object, *refusal) {
	defer e.lock()()
	if id := r.PathValue("group"); id != "" {
		if r.group = e.byID[id]; r.group == nil || r.group.deleted && (r.Method != http.MethodGet || r.shown().deleted) {
			return nil, refuse("AS.2007", "The AS group does not exist.")
		}
	}
	return handle(r)
}

func (r *request) shown() shown { return r.group.history.At(r.at) }

func reply(w http.ResponseWriter, answer object, refused *refusal) {
	w.Header().Set("Content-Type", "application/json")
	switch {
	case refused != nil:
		w.WriteHeader(refused.status)
		answer = object{"error": object{"code": refused.code, "message": refused.message}}
		if !strings.HasPrefix(refused.code, "AS.") {
			answer = object{"error_code": refused.code, "error_msg": refused.message}
		}
	case answer == nil:
		w.WriteHeader(http.StatusNoContent)
		return
	}
	_ = json.NewEncoder(w).Encode(answer) // It fails only if the caller has gone.
}

// number reads a query parameter.
func (r *request) number(name string, absent int) int {
	if n, err := strconv.Atoi(r.URL.Query().Get(name)); err == nil {
		return n
	}
	return absent
}

// page answers with the part of a list that the request asks for.
func page[T any](r *request, key string, items []T, describe func(T) object) (object, *refusal) {
	start, limit := r.number("start_number", 0), r.number("limit", 20)
	if start < 0 || limit < 0 || limit > 100 {
		return nil, refuse("EMU.0001", "start_number or limit is out of range")
	}
	described := []object{}
	for _, item := range items[min(start, len(items)):min(start+limit, len(items))] {
		described = append(described, describe(item))
	}
	return object{"total_number": len(items), "start_number": start, "limit": limit, key: described}, nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
