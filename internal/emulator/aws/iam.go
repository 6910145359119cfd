package awsemu

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
)

func init() {
	handle("iam:SimulatePrincipalPolicy", (*Emulator).simulatePrincipalPolicy)
	handle("iam:GetContextKeysForPrincipalPolicy", (*Emulator).contextKeys)
}

// statement is as much of the policy language as the simulator here knows. It binds no other call.
type statement struct {
	Effect           string
	Action, Resource oneOrMore
	Condition        map[string]map[string]oneOrMore
}

type oneOrMore []string

func (o *oneOrMore) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = fmt.Appendf(nil, "[%s]", data)
	}
	return json.Unmarshal(data, (*[]string)(o))
}

// match allows for the wildcard *.
func (o oneOrMore) match(value string) bool {
	return slices.ContainsFunc(o, func(pattern string) bool {
		return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(value)
	})
}

// AddRole adds a role with the given JSON policies, for IAM's simulator, and returns its ARN.
func (e *Emulator) AddRole(name string, policies ...string) (arn string) {
	defer e.lock()()
	arn = fmt.Sprintf("arn:aws:iam::%s:role/%s", account, name)
	if e.roles == nil {
		e.roles = map[string][]statement{}
	}
	e.roles[arn] = nil
	for _, text := range policies {
		var policy struct{ Statement []statement }
		if err := json.Unmarshal([]byte(text), &policy); err != nil {
			panic(fmt.Sprintf("awsemu: reading a policy: %v", err))
		}
		e.roles[arn] = append(e.roles[arn], policy.Statement...)
	}
	return arn
}

func (e *Emulator) role(arn *string) ([]statement, error) {
	statements, found := e.roles[deref(arn)]
	if !found {
		return nil, &refusal{http.StatusNotFound, "NoSuchEntity", "The role cannot be found."}
	}
	return statements, nil
}

func (e *Emulator) contextKeys(in *iam.GetContextKeysForPrincipalPolicyInput) (*iam.GetContextKeysForPrincipalPolicyOutput, error) {
	statements, err := e.role(in.PolicySourceArn)
	out := &iam.GetContextKeysForPrincipalPolicyOutput{}
	for _, s := range statements {
		for _, tests := range s.Condition {
			out.ContextKeyNames = slices.AppendSeq(out.ContextKeyNames, maps.Keys(tests))
		}
	}
	return out, err
}

func (e *Emulator) simulatePrincipalPolicy(in *iam.SimulatePrincipalPolicyInput) (*iam.SimulatePrincipalPolicyOutput, error) {
	statements, err := e.role(in.PolicySourceArn)
	context := map[string][]string{}
	for _, entry := range in.ContextEntries {
		context[strings.ToLower(deref(entry.ContextKeyName))] = entry.ContextKeyValues
	}
	out := &iam.SimulatePrincipalPolicyOutput{}
	for _, action := range in.ActionNames {
		result := iamtypes.EvaluationResult{EvalActionName: &action, EvalResourceName: new("*")}
		result.EvalDecision, result.MissingContextValues = decide(statements, action, "*", context)
		for _, arn := range in.ResourceArns {
			one := iamtypes.ResourceSpecificResult{EvalResourceName: &arn}
			one.EvalResourceDecision, one.MissingContextValues = decide(statements, action, arn, context)
			result.ResourceSpecificResults = append(result.ResourceSpecificResults, one)
		}
		out.EvaluationResults = append(out.EvaluationResults, result)
	}
	return out, err
}

func decide(statements []statement, action, resource string, context map[string][]string) (iamtypes.PolicyEvaluationDecisionType, []string) {
	decision := iamtypes.PolicyEvaluationDecisionTypeImplicitDeny
	var missing []string
	for _, s := range statements {
		if !s.Action.match(action) || !s.Resource.match(resource) {
			continue
		}
		holds := true
		for operator, tests := range s.Condition {
			for key, wanted := range tests {
				values, given := context[strings.ToLower(key)]
				if !given {
					missing = append(missing, key)
				}
				holds = holds && satisfies(operator, wanted, values)
			}
		}
		if holds && s.Effect == "Deny" {
			return iamtypes.PolicyEvaluationDecisionTypeExplicitDeny, missing
		} else if holds {
			decision = iamtypes.PolicyEvaluationDecisionTypeAllowed
		}
	}
	return decision, missing
}

func satisfies(operator string, wanted oneOrMore, values []string) bool {
	switch operator {
	case "Null":
		return wanted.match(fmt.Sprint(len(values) == 0))
	case "ForAllValues:StringLike":
		return !slices.ContainsFunc(values, func(value string) bool { return !wanted.match(value) })
	case "Bool", "StringEquals", "StringLike":
		return slices.ContainsFunc(values, wanted.match)
	}
	panic("awsemu: the condition operator " + operator + " is not emulated")
}
