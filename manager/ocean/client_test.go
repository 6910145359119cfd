package ocean_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/ocean"
)

func credentialsFile(t *testing.T) (write func(string)) {
	path := filepath.Join(t.TempDir(), "credentials")
	t.Setenv("SPOTINST_CREDENTIALS_FILE", path)
	return func(content string) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestLoadCredentials(t *testing.T) {
	const token, account = oceanemu.Token, oceanemu.Account
	for name, c := range map[string]struct {
		token, account, profile, file string
		wantError                     string
	}{
		"variables with line ends":   {token: token + "\n", account: account + "\r\n"},
		"INI from Windows":           {file: "\ufeff[default]\r\ntoken = " + token + "\r\naccount = " + account + "\r\n"},
		"JSON":                       {file: "{\n  \"token\": \"" + token + "\",\n  \"account\": \"" + account + "\"\n}\n"},
		"a profile":                  {profile: "prod", file: "[default]\ntoken=x\naccount=y\n[prod]\ntoken=" + token + "\naccount=" + account},
		"one from each":              {account: account, file: "[default]\ntoken=" + token},
		"no account":                 {token: token, wantError: "SPOTINST_ACCOUNT is not set"},
		"no file":                    {wantError: "cannot be read (no such file or directory)"},
		"a file of the token alone":  {file: token + "\n", wantError: "INI section [default]"},
		"a token with a break in it": {token: token + "\nmore", account: account, wantError: "copy it again"},
	} {
		t.Run(name, func(t *testing.T) {
			if write := credentialsFile(t); c.file != "" {
				write(c.file)
			}
			t.Setenv("SPOTINST_TOKEN", c.token)
			t.Setenv("SPOTINST_ACCOUNT", c.account)
			t.Setenv("SPOTINST_CREDENTIALS_PROFILE", c.profile)
			got, err := ocean.LoadCredentials()
			if c.wantError != "" {
				wantError(t, err, c.wantError)
			} else if err != nil || got != (ocean.Credentials{Token: token, Account: account}) {
				t.Errorf("got %v, %v", got, err)
			}
		})
	}
}

func TestRotatedFileIsPickedUp(t *testing.T) {
	write := credentialsFile(t)
	write("[default]\ntoken=" + oceanemu.Token + "\naccount=" + oceanemu.Account)
	play(t, oceanemu.Quirks{}, func(s *scene) {
		s.backend = s.backendWith(ocean.ClientOptions{})
		s.start(oceanemu.Spec{Types: large})
		write("")
		s.group()

		s.spot.SetToken("second")
		if _, err := s.tryList(); !errors.Is(err, manager.ErrMisconfigured) {
			s.Errorf("got %v with a revoked token", err)
		}
		write("[default]\ntoken=second\naccount=" + oceanemu.Account)
		s.group()
	})
}

func TestBadAddressesAreRefused(t *testing.T) {
	for _, address := range []string{"spot.invalid", "://", "https://spot.invalid/v2", "ftp://spot.invalid", "http://spot.invalid", "https://a:b@spot.invalid"} {
		_, err := ocean.NewClient(ocean.ClientOptions{URL: address, Credentials: testCredentials})
		wantError(t, err, "the Spot API address must")
	}
}

func TestFaultyRepliesAreNeverAnEmptyList(t *testing.T) {
	for fault, text := range map[oceanemu.Fault]string{
		oceanemu.BadGateway: "HTTP 502", oceanemu.Unauthorized: "HTTP 401", oceanemu.ErrorsInOK: "EMULATED_FAULT",
		oceanemu.NoItems: "lacks its items", oceanemu.LostReply: "reset",
	} {
		for _, operation := range []string{oceanemu.ReadCluster, oceanemu.ListSpecs, oceanemu.ListNodes, oceanemu.ListRolls} {
			play(t, oceanemu.Quirks{}, func(s *scene) {
				s.start(oceanemu.Spec{Types: large, Size: 2})
				s.spot.Fail(100, fault, operation)
				_, err := s.tryList()
				wantError(s.T, err, text)
				if errors.Is(err, manager.ErrMisconfigured) != (fault == oceanemu.Unauthorized) {
					s.Errorf("%v is misjudged", err)
				}
			})
		}
	}
}

func TestRateLimitsAreFollowed(t *testing.T) {
	play(t, oceanemu.Quirks{}, func(s *scene) {
		s.spot.SetRateLimit(3)
		s.start(oceanemu.Spec{Types: large})
		s.spot.Fail(2, oceanemu.Throttled, oceanemu.Launch)
		for range 8 {
			s.launch(1)
		}
		s.wantSize(8)
		if slices.ContainsFunc(s.spot.Calls(), func(c oceanemu.Call) bool { return c.Blocked }) {
			s.Errorf("a call was made while blocked: %v", s.spot.Calls())
		}
	})
}

func TestLaunchGivesUpAtOnceWhenTheBlockOutlastsItsDeadline(t *testing.T) {
	play(t, oceanemu.Quirks{}, func(s *scene) {
		s.spot.SetRateLimit(1)
		s.start(oceanemu.Spec{Types: large})
		ctx, cancel := context.WithTimeout(s.Context(), 30*time.Second)
		defer cancel()
		began := time.Now()
		_, err := s.backend.Launch(ctx, web, manager.Request{Count: 1})
		if wantError(s.T, err, "rate limit"); time.Since(began) > 0 {
			s.Errorf("it took %s", time.Since(began))
		}
	})
}
