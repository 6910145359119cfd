// Package e2e tests the built cluster-autoscaler binary on a real control plane, with the arguments and RBAC rules
// of examples/cluster-autoscaler.yaml. AWS is emulated, and allows only upstream's IAM actions unless a test says so.
//
//	go test -count=1 ./test/e2e                        # add -artifacts to keep the autoscalers' logs
//	go test -count=1 -tags moto -run Moto ./test/e2e   # needs moto_server on PATH, or named by MOTO_SERVER
//	go test -run '^$' -bench SoldOut -benchtime 5x ./test/e2e
//
// The tests build the binary, unless PLIMSOLL_E2E_BINARY holds the absolute path of one.
package e2e
