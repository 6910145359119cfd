package wire

import (
	"errors"
	"net/http"
	"net/http/httptest"
)

var errReset = errors.New("read: connection reset by peer")

// Lose ends a handler without a reply, on loopback and in RoundTrip alike.
func Lose() { panic(http.ErrAbortHandler) }

// RoundTrip answers a request in memory, whatever its address.
func RoundTrip(handler http.Handler, request *http.Request) (response *http.Response, err error) {
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	defer func() {
		cause := recover()
		if aborted, _ := cause.(error); errors.Is(aborted, http.ErrAbortHandler) {
			err = errReset
		} else if cause != nil {
			panic(cause)
		}
	}()
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request.Clone(request.Context()))
	response = recorder.Result()
	response.Request = request
	return response, nil
}
