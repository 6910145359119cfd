package oceanemu

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"
)

// object is a JSON object on its way out.
type object = map[string]any

// refusal is an answer other than 200.
type refusal struct {
	status        int
	code, message string
}

func refuse(code, format string, args ...any) *refusal {
	return &refusal{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

// exchange is a request being handled.
type exchange struct {
	*http.Request
	*Call
}

// An operation returns nil items for a reply that has only a status.
type operation struct {
	name, kind string
	handle     func(*Emulator, exchange) ([]object, *refusal)
}

// operations are keyed by method and route.
var operations = map[string]operation{
	"GET /ocean/aws/k8s/cluster":                                     {ListClusters, "", (*Emulator).listClusters},
	"GET /ocean/aws/k8s/cluster/{}":                                  {ReadCluster, "", (*Emulator).readCluster},
	"GET /ocean/aws/k8s/cluster/{}/nodes":                            {ListNodes, ":nodes", (*Emulator).listNodes},
	"GET /ocean/aws/k8s/cluster/{}/roll":                             {ListRolls, ":roll", (*Emulator).listRolls},
	"GET /ocean/aws/k8s/cluster/{}/log":                              {ReadLog, ":log", (*Emulator).readLog},
	"GET /ocean/aws/k8s/cluster/{}/allowedInstanceTypes":             {ClusterTypes, ":allowedInstanceTypes", (*Emulator).readClusterTypes},
	"PUT /ocean/aws/k8s/cluster/{}/detachInstances":                  {Detach, "", (*Emulator).detachInstances},
	"GET /ocean/k8s/cluster/{}/controllerHeartbeat":                  {Heartbeat, ":controllerHeartbeat", (*Emulator).readHeartbeat},
	"GET /ocean/aws/k8s/launchSpec":                                  {ListSpecs, ":launchSpec", (*Emulator).listSpecs},
	"GET /ocean/aws/k8s/launchSpec/{}":                               {ReadSpec, ":launchSpec", (*Emulator).readSpec},
	"GET /ocean/aws/k8s/launchSpec/{}/allowedInstanceTypesByFilters": {SpecTypes, ":launchSpec:allowedInstanceTypes", (*Emulator).readSpecTypes},
	"PUT /ocean/aws/k8s/launchSpec/{}/launchNodes":                   {Launch, ":launchSpec:launchNodes", (*Emulator).launchNodes},
}

var errReset = errors.New("read: connection reset by peer")

// RoundTrip answers a request in memory, whatever its address.
func (e *Emulator) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	recorder := httptest.NewRecorder()
	if err := e.serve(recorder, r); err != nil {
		return nil, err
	}
	response := recorder.Result()
	response.Request = r
	return response, nil
}

// ServeHTTP answers a request.
func (e *Emulator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if e.serve(w, r) != nil {
		panic(http.ErrAbortHandler)
	}
}

// serve returns an error in place of a reply that is lost.
func (e *Emulator) serve(w http.ResponseWriter, r *http.Request) error {
	status, body, fault := e.answer(w.Header(), r)
	if fault == LostReply {
		switch e.options.Quirks.Loss {
		case Reset:
			return errReset
		case Hang:
			<-r.Context().Done()
			return r.Context().Err()
		}
		status, body = http.StatusInternalServerError, nil
	}
	w.WriteHeader(status)
	_, err := w.Write(body)
	return err
}

func route(r *http.Request) (key, id string) {
	segments := strings.Split(r.URL.Path, "/")
	for i, segment := range segments[:len(segments)-1] {
		if segment == "cluster" || segment == "launchSpec" {
			id, segments[i+1] = segments[i+1], "{}"
			break
		}
	}
	return r.Method + " " + strings.Join(segments, "/"), id
}

func (e *Emulator) answer(header http.Header, r *http.Request) (status int, body []byte, fault Fault) {
	defer e.lock()()
	key, id := route(r)
	op, known := operations[key]
	call := &Call{At: time.Now(), Operation: op.name, Target: id}
	defer func() {
		call.Status = status
		e.calls = append(e.calls, *call)
	}()

	var (
		items   []object
		refused *refusal
	)
	switch fault = e.faults.next(op.name); {
	case fault == BadGateway:
		return http.StatusBadGateway, fmt.Appendf(nil, "<html><h1>502 Bad Gateway</h1><pre>%v</pre></html>", r.Header), fault
	case fault == Unauthorized || r.Header.Get("Authorization") != "Bearer "+e.token:
		return http.StatusUnauthorized, nil, fault
	case !known:
		return http.StatusNotFound, nil, fault
	case !e.admit(call, header, fault == Throttled):
		return http.StatusTooManyRequests, envelope(r, http.StatusTooManyRequests, object{"data": "Too many requests"}), fault
	case fault == NoItems:
		return http.StatusOK, []byte("{}"), fault
	case fault == ErrorsInOK:
		refused = &refusal{http.StatusOK, "EMULATED_FAULT", "something went wrong for " + r.Header.Get("Authorization")}
	case r.URL.Query().Get("accountId") != Account:
		refused = &refusal{http.StatusForbidden, "EMULATED_NO_ACCOUNT", "the token has no access to this account"}
	case e.faults.refuseWrites && r.Method != http.MethodGet:
		refused = &refusal{http.StatusForbidden, "EMULATED_VIEW_ONLY", "the token may only view"}
	case strings.Contains(key, "cluster/") && e.cluster(id) == nil:
		refused = refuse("CLUSTER_DOESNT_EXIST", "cluster %s does not exist", id)
	case strings.Contains(key, "launchSpec/") && e.spec(id) == nil:
		refused = refuse("CANT_GET_OCEAN_LAUNCH_SPEC", "launch spec %s does not exist", id)
	default:
		items, refused = op.handle(e, exchange{r, call})
	}

	header.Set("Content-Type", "application/json")
	switch {
	case refused != nil:
		return refused.status, envelope(r, refused.status, object{"errors": []object{{"code": refused.code, "message": refused.message}}}), fault
	case items == nil:
		return http.StatusOK, envelope(r, http.StatusOK, object{}), fault
	}
	return http.StatusOK, envelope(r, http.StatusOK, object{"kind": "spotinst:ocean:aws:k8s" + op.kind, "items": items, "count": len(items)}), fault
}

func envelope(r *http.Request, status int, response object) []byte {
	response["status"] = object{"code": status, "message": http.StatusText(status)}
	return encode(object{
		"request":  object{"id": "00000000-0000-4000-8000-000000000000", "url": r.URL.RequestURI(), "method": r.Method, "timestamp": stamp(time.Now())},
		"response": response,
	})
}

func encode[T any](value T) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Errorf("oceanemu: encode %T: %w", value, err))
	}
	return text
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func setNumber(header http.Header, key string, n int) { header.Set(key, strconv.Itoa(n)) }
