package gkeemu

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	compute "google.golang.org/api/compute/v1"
)

const maxBatch = 1000

var instanceName = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)

// FailNextOperation makes the next write be accepted, and then fail with a code.
func (e *Emulator) FailNextOperation(code string) {
	defer e.lock()()
	e.refusal = failed(code, "The operation failed.")
}

func failed(code, message string) *compute.OperationError {
	return &compute.OperationError{Errors: []*compute.OperationErrorErrors{{Code: code, Message: message}}}
}

// once makes a write an operation, which a request with a known ID gets again. Its outcome shows only when waited for.
func (e *Emulator) once(write func(*mig, *http.Request) (*compute.OperationError, *refusal)) func(*http.Request) (*compute.Operation, *refusal) {
	return func(r *http.Request) (*compute.Operation, *refusal) {
		group, id := e.mig(r), r.URL.Query().Get("requestId")
		switch {
		case group == nil:
			return nil, missing(r)
		case id != "" && uuid.Validate(id) != nil:
			return nil, invalid("Invalid value for field 'requestId'")
		case id != "" && e.requests[id] != nil:
			return e.requests[id], nil
		}
		done := &compute.Operation{Name: fmt.Sprintf("operation-%d", len(e.operations)), Status: "DONE", Error: e.refusal}
		if e.refusal = nil; done.Error == nil {
			var refused *refusal
			if done.Error, refused = write(group, r); refused != nil {
				return nil, refused
			}
		}
		e.operations[done.Name], e.requests[id] = done, &compute.Operation{Name: done.Name, Status: "RUNNING"}
		return e.requests[id], nil
	}
}

func (e *Emulator) waitOperation(r *http.Request) (*compute.Operation, *refusal) {
	if operation := e.operations[r.PathValue("name")]; operation != nil {
		return operation, nil
	}
	return nil, missing(r)
}

func (m *mig) member(name string) *member {
	for _, member := range slices.Backward(m.members) {
		if member.name == name && member.inGroup(time.Now()) {
			return member
		}
	}
	return nil
}

func (e *Emulator) createInstances(group *mig, r *http.Request) (*compute.OperationError, *refusal) {
	var request compute.InstanceGroupManagersCreateInstancesRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil || len(request.Instances) == 0 || len(request.Instances) > maxBatch {
		return nil, invalid("Invalid value for field 'resource.instances'")
	}
	for _, config := range request.Instances {
		if !instanceName.MatchString(config.Name) {
			return nil, invalid("Invalid value for field 'resource.instances.name': '%s'", config.Name)
		}
		if group.member(config.Name) != nil {
			return failed("RESOURCE_ALREADY_EXISTS", "The instance '"+config.Name+"' already exists."), nil
		}
	}
	for _, config := range request.Instances {
		e.ask(group, config.Name)
	}
	return nil, nil
}

func (e *Emulator) deleteInstances(group *mig, r *http.Request) (*compute.OperationError, *refusal) {
	var request compute.InstanceGroupManagersDeleteInstancesRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil || len(request.Instances) == 0 || len(request.Instances) > maxBatch {
		return nil, invalid("Invalid value for field 'resource.instances'")
	}
	var victims []*member
	for _, url := range request.Instances {
		_, name, inZone := strings.Cut(url, "zones/"+group.zone+"/instances/")
		switch m := group.member(name); {
		case !inZone:
			return nil, invalid("Invalid value for field 'resource.instances': '%s'", url)
		case m != nil && m.terminatingAt.IsZero():
			victims = append(victims, m)
		case !request.SkipInstancesOnValidationError:
			return failed("INVALID_USAGE", "The instance '"+name+"' is not a member of the group, or is being deleted."), nil
		}
	}
	for _, m := range victims {
		e.end(m, Deleted)
	}
	return nil, nil
}
