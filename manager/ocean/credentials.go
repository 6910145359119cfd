package ocean

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/spotinst/spotinst-sdk-go/spotinst/credentials"
)

// Credentials are a Spot token and the account that it acts on.
type Credentials struct{ Token, Account string }

var printable = regexp.MustCompile(`^[!-~]+$`)

// LoadCredentials reads Spot's environment variables, and its credentials file for whichever of the two they lack.
func LoadCredentials() (Credentials, error) {
	c := Credentials{
		Token:   strings.TrimSpace(os.Getenv(credentials.EnvCredentialsVarToken)),
		Account: strings.TrimSpace(os.Getenv(credentials.EnvCredentialsVarAccount)),
	}
	file := &credentials.FileProvider{}
	var state string
	if c.Token == "" || c.Account == "" {
		// The SDK's error is not passed on, as it quotes the offending line, which may be the token.
		value, err := file.Retrieve()
		if state = "lacks it"; err != nil {
			state, value = whyUnread(file), credentials.Value{}
		}
		c = Credentials{cmp.Or(c.Token, strings.TrimSpace(value.Token)), cmp.Or(c.Account, strings.TrimSpace(value.Account))}
	}
	// Without an account, Spot would act on the organisation's default one.
	for _, part := range []struct{ name, variable, value string }{
		{"token", credentials.EnvCredentialsVarToken, c.Token}, {"account", credentials.EnvCredentialsVarAccount, c.Account},
	} {
		if part.value == "" {
			return Credentials{}, fmt.Errorf("the Spot %s is missing: %s is not set, and the file %s %s", part.name, part.variable, file.Filename, state)
		}
		if !printable.MatchString(part.value) {
			return Credentials{}, fmt.Errorf("the Spot %s has a space, a line break or a non-ASCII character in it: copy it again", part.name)
		}
	}
	return c, nil
}

func whyUnread(file *credentials.FileProvider) string {
	if _, err := os.ReadFile(file.Filename); err != nil {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		return fmt.Sprintf("cannot be read (%v)", err)
	}
	return fmt.Sprintf("has no token and account in an INI section [%s], or as UTF-8 JSON without a byte order mark", file.Profile)
}
