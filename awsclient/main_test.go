package awsclient

import (
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
)

func TestMain(m *testing.M) {
	guard.Install()
	m.Run()
}
