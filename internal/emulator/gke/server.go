package gkeemu

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/wire"
)

// The operations, as wire.Faults names them.
const (
	GetCluster      = "container.clusters.get"
	GetPool         = "container.nodePools.get"
	ListDataproc    = "dataproc.clusters.list"
	ListGroups      = "compute.instanceGroupManagers.list"
	GetGroup        = "compute.instanceGroupManagers.get"
	ListMembers     = "compute.instanceGroupManagers.listManagedInstances"
	CreateInstances = "compute.instanceGroupManagers.createInstances"
	DeleteInstances = "compute.instanceGroupManagers.deleteInstances"
	WaitOperation   = "compute.zoneOperations.wait"
	ListInstances   = "compute.instances.list"
	GetInstance     = "compute.instances.get"
	GetTemplate     = "compute.instanceTemplates.get"
	GetMachineType  = "compute.machineTypes.get"
)

// refusal is an answer other than 200.
type refusal struct {
	status          int
	reason, message string
}

func invalid(format string, args ...any) *refusal {
	return &refusal{http.StatusBadRequest, "invalid", fmt.Sprintf(format, args...)}
}

func missing(r *http.Request) *refusal {
	return &refusal{http.StatusNotFound, "notFound", fmt.Sprintf("The resource '%s' was not found", r.URL.Path)}
}

func (e *Emulator) routes() *http.ServeMux {
	const (
		project = "/compute/v1/projects/" + Project
		zone    = project + "/zones/{zone}"
		group   = zone + "/instanceGroupManagers/{group}"
	)
	mux := http.NewServeMux()
	for pattern, handler := range map[string]http.Handler{
		"GET /v1/" + Cluster:                                            serve(e, GetCluster, e.getCluster),
		"GET /v1/" + Cluster + "/nodePools/{name}":                      serve(e, GetPool, e.getPool),
		"GET /v1/projects/{project}/regions/{region}/clusters":          serve(e, ListDataproc, e.listDataproc),
		"GET " + zone + "/instanceGroupManagers":                        serve(e, ListGroups, e.listGroups),
		"GET " + group:                                                  serve(e, GetGroup, e.getGroup),
		"POST " + group + "/listManagedInstances":                       serve(e, ListMembers, e.listMembers),
		"POST " + group + "/createInstances":                            serve(e, CreateInstances, e.once(e.createInstances)),
		"POST " + group + "/deleteInstances":                            serve(e, DeleteInstances, e.once(e.deleteInstances)),
		"POST " + zone + "/operations/{name}/wait":                      serve(e, WaitOperation, e.waitOperation),
		"GET " + zone + "/instances":                                    serve(e, ListInstances, e.listInstances),
		"GET " + zone + "/instances/{name}":                             serve(e, GetInstance, e.getInstance),
		"GET " + zone + "/machineTypes/{name}":                          serve(e, GetMachineType, e.getMachineType),
		"GET " + project + "/global/instanceTemplates/{name}":           serve(e, GetTemplate, e.getTemplate),
		"GET " + project + "/regions/{region}/instanceTemplates/{name}": serve(e, GetTemplate, e.getTemplate),
	} {
		mux.Handle(pattern, handler)
	}
	return mux
}

// ServeHTTP answers a request.
func (e *Emulator) ServeHTTP(w http.ResponseWriter, r *http.Request) { e.mux.ServeHTTP(w, r) }

// RoundTrip answers a request in memory, whatever its address.
func (e *Emulator) RoundTrip(r *http.Request) (*http.Response, error) { return wire.RoundTrip(e, r) }

// BeforeNextDelete runs f once, between the arrival of the next deleteInstances and its effect.
func (e *Emulator) BeforeNextDelete(f func()) {
	defer e.lock()()
	e.beforeDelete = f
}

func (e *Emulator) runBeforeDelete() {
	unlock := e.lock()
	f := e.beforeDelete
	e.beforeDelete = nil
	if unlock(); f != nil {
		f()
	}
}

func serve[R any](e *Emulator, operation string, handle func(*http.Request) (*R, *refusal)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var (
			body    []byte
			refused *refusal
		)
		fault := e.Admit(operation, operation == CreateInstances || operation == DeleteInstances)
		switch {
		case r.Header.Get("Authorization") != "Bearer "+Token:
			refused = &refusal{http.StatusUnauthorized, "authError", "Request had invalid authentication credentials."}
		case fault == wire.Denied:
			refused = &refusal{http.StatusForbidden, "forbidden", fmt.Sprintf("Required '%s' permission", operation)}
		case fault == wire.Throttled && strings.HasPrefix(operation, "compute."):
			refused = &refusal{http.StatusForbidden, "rateLimitExceeded", "Rate Limit Exceeded"}
		case fault == wire.Throttled:
			refused = &refusal{http.StatusTooManyRequests, "rateLimitExceeded", "Quota exceeded"}
		case fault == wire.Unavailable:
			refused = &refusal{http.StatusServiceUnavailable, "backendError", "The service is currently unavailable."}
		default:
			if operation == DeleteInstances {
				e.runBeforeDelete()
			}
			func() {
				defer e.lock()()
				var reply *R
				reply, refused = handle(r)
				body = encode(reply)
			}()
		}
		if fault == wire.LostReply {
			wire.Lose()
		}
		w.Header().Set("Content-Type", "application/json")
		if refused != nil {
			w.WriteHeader(refused.status)
			body = fmt.Appendf(nil, `{"error":{"code":%d,"message":%s,"errors":[{"reason":%q,"message":%[2]s}]}}`,
				refused.status, encode(refused.message), refused.reason)
		}
		_, _ = w.Write(body) // A client that has left needs no answer.
	}
}

func encode[T any](value T) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Errorf("gkeemu: encode %T: %w", value, err))
	}
	return text
}

// page applies a request's filter and token to items, which it sorts. Only filters of the form "name eq RE" are known.
func page[T any](e *Emulator, r *http.Request, items []T, name func(T) string) (_ []T, next string, _ *refusal) {
	query := r.URL.Query()
	if filter := query.Get("filter"); filter != "" {
		text, known := strings.CutPrefix(filter, "name eq ")
		pattern, err := regexp.Compile("^(?:" + text + ")$")
		if !known || err != nil {
			return nil, "", invalid("Invalid list filter expression '%s'", filter)
		}
		items = slices.DeleteFunc(items, func(item T) bool { return !pattern.MatchString(name(item)) })
	}
	size := e.options.PageSize
	if asked, _ := strconv.Atoi(query.Get("maxResults")); asked > 500 {
		return nil, "", invalid("Invalid value for field 'maxResults'")
	} else if asked > 0 {
		size = min(size, asked)
	}
	after := query.Get("pageToken")
	items = slices.DeleteFunc(items, func(item T) bool { return name(item) <= after })
	slices.SortFunc(items, func(a, b T) int { return strings.Compare(name(a), name(b)) })
	if len(items) <= size {
		return items, "", nil
	}
	return items[:size], name(items[size-1]), nil
}
