package huaweiclient

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/gcfg.v1"
)

const maxConfigBytes = 64 << 10

// Config is the [Global] section of upstream's cloud-config file.
type Config struct {
	ECSEndpoint string `gcfg:"ecs-endpoint"`
	ASEndpoint  string `gcfg:"as-endpoint"`
	ProjectID   string `gcfg:"project-id"`
	AccessKey   string `gcfg:"access-key"`
	SecretKey   string `gcfg:"secret-key"`
}

// ReadConfig reads a cloud-config file. Keys that it does not know are passed over, since a misspelt one shows as
// missing in New.
func ReadConfig(path string) (Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return Config{}, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxConfigBytes), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return Config{}, err
	}
	if more, _ := file.Read(make([]byte, 1)); more > 0 {
		return Config{}, fmt.Errorf("it is larger than %d KiB: check the path", maxConfigBytes>>10)
	}
	var sections struct{ Global Config }
	if err := gcfg.FatalOnly(gcfg.ReadStringInto(&sections, plainSpace.Replace(string(data)))); err != nil {
		return Config{}, fmt.Errorf("expected a [Global] section of key = value lines: %w", err)
	}
	return sections.Global, nil
}

var (
	plainSpace = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ")
	// token is what may go into a path and a header as it is.
	token = regexp.MustCompile(`^[\w+=-]+$`)
	// publicHost is an endpoint of Huawei's public cloud, such as as.cn-north-4.myhuaweicloud.com.
	publicHost = regexp.MustCompile(`(?i)^https://as\.([a-z0-9-]+)\.(?:myhuaweicloud|myhwclouds)\.(?:com|cn|eu)(?::443)?$`)
)

// checked returns the config with whole URLs. Its errors quote no value, as a secret may be under the wrong key.
func (c Config) checked() (Config, error) {
	var problems []error
	for _, field := range []struct {
		key   string
		value *string
		check func(string) (string, error)
	}{
		{"ecs-endpoint", &c.ECSEndpoint, Endpoint}, {"as-endpoint", &c.ASEndpoint, Endpoint},
		{"project-id", &c.ProjectID, plain}, {"access-key", &c.AccessKey, plain}, {"secret-key", &c.SecretKey, nil},
	} {
		var err error
		if *field.value = strings.TrimSpace(*field.value); *field.value == "" {
			err = errors.New("is missing or empty")
		} else if field.check != nil {
			*field.value, err = field.check(*field.value)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s in [Global] %w", field.key, err))
		}
	}
	return c, errors.Join(problems...)
}

func plain(value string) (string, error) {
	if !token.MatchString(value) {
		return "", errors.New("must be letters and digits, without brackets or single quotes")
	}
	return value, nil
}

// Endpoint makes a URL of a host name, or checks one.
func Endpoint(value string) (string, error) {
	if !strings.Contains(value, "://") {
		value = "https://" + value
	}
	u, err := url.Parse(strings.TrimRight(value, "/"))
	if err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Scheme != "https" && u.Scheme != "http" ||
		strings.ContainsAny(u.Host, `'<>`) {
		return "", errors.New("must be a host name, or a URL of the form https://HOST")
	}
	return u.String(), nil
}
