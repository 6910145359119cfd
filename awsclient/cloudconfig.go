package awsclient

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/gcfg.v1"
	"gopkg.in/warnings.v0"
)

const maxCloudConfigBytes = 64 << 10

// cloudConfig is the part of cloud-provider-aws's file format that matters to an autoscaler.
type cloudConfig struct {
	Global          struct{ Region, Zone string }
	ServiceOverride map[string]*serviceOverride
}

type serviceOverride struct {
	Service, Region, URL       string
	SigningRegion, SigningName string
	// SigningMethod is accepted and unused: these services speak Signature Version 4 alone.
	SigningMethod string
}

func readCloudConfig(path string) (cloudConfig, error) {
	var file cloudConfig
	if path == "" {
		return file, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return file, err
	}
	defer func() { _ = f.Close() }()
	decoded := transform.NewReader(f, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, maxCloudConfigBytes+1))
	if err != nil {
		return file, err
	}
	if len(text) > maxCloudConfigBytes {
		return file, fmt.Errorf("the file is over the limit of %d KiB: check that this is the right path", maxCloudConfigBytes>>10)
	}

	// Text pasted from a web page has no-break spaces, which gcfg would keep in values.
	err = gcfg.ReadStringInto(&file, strings.NewReplacer("\u00a0", " ", "\r\n", "\n", "\r", "\n").Replace(string(text)))
	if fatal := gcfg.FatalOnly(err); fatal != nil {
		return file, fmt.Errorf(`expected [Global] or [ServiceOverride "ID"] sections of Key = value lines: %w`, fatal)
	}
	// The keys of [Global] vary between releases of cloud-provider-aws. A slip anywhere else would silently send
	// calls to the wrong endpoint.
	for _, unknown := range warnings.WarningsOnly(err) {
		if !strings.Contains(strings.ToLower(unknown.Error()), `section "global"`) {
			return file, fmt.Errorf("unknown section or key, check its spelling: %w", unknown)
		}
	}
	return file, file.validate()
}

func (c cloudConfig) validate() error {
	seen := map[[2]string]string{}
	for _, id := range slices.Sorted(maps.Keys(c.ServiceOverride)) {
		o := c.ServiceOverride[id]
		for _, required := range []struct {
			key   string
			value *string
		}{{"Service", &o.Service}, {"Region", &o.Region}, {"URL", &o.URL}, {"SigningRegion", &o.SigningRegion}} {
			if *required.value = strings.TrimSpace(*required.value); *required.value == "" {
				return fmt.Errorf("[ServiceOverride %q] needs a value for %s", id, required.key)
			}
		}
		o.Service, o.Region, o.SigningRegion = strings.ToLower(o.Service), strings.ToLower(o.Region), strings.ToLower(o.SigningRegion)
		if u, err := url.Parse(o.URL); err != nil || u.Host == "" || (u.Scheme != "https" && u.Scheme != "http") {
			return fmt.Errorf("[ServiceOverride %q] needs a URL of the form https://HOST", id)
		}
		key := [2]string{o.Service, o.Region}
		if first, ok := seen[key]; ok {
			return fmt.Errorf("[ServiceOverride %q] and %q are both for %s in %s: remove one", first, id, o.Service, o.Region)
		}
		seen[key] = id
	}
	return nil
}

// regionOfZone also fits Local and Wavelength Zones, such as us-west-2-lax-1a.
var regionOfZone = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+`)

func (c cloudConfig) region() string {
	return cmp.Or(strings.ToLower(c.Global.Region), regionOfZone.FindString(strings.ToLower(c.Global.Zone)))
}

func (c cloudConfig) override(service, region string) *serviceOverride {
	for _, o := range c.ServiceOverride {
		if o.Service == service && o.Region == region {
			return o
		}
	}
	return nil
}

func (o *serviceOverride) signer() scopedSigner {
	return scopedSigner{signer: v4.NewSigner(), name: o.SigningName, region: o.SigningRegion}
}

// scopedSigner signs for another region, and perhaps another service name, than the client's own.
type scopedSigner struct {
	signer       *v4.Signer
	name, region string
}

func (s scopedSigner) SignHTTP(ctx context.Context, credentials aws.Credentials, r *http.Request, payloadHash, service, _ string,
	at time.Time, opts ...func(*v4.SignerOptions)) error {
	return s.signer.SignHTTP(ctx, credentials, r, payloadHash, cmp.Or(s.name, service), s.region, at, opts...)
}
