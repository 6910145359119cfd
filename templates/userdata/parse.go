package userdata

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/textproto"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxBytes bounds the sum of all layers. EC2 itself allows 16 KiB before decompression.
	maxBytes = 1 << 20
	maxDepth = 8
	// maxScript bounds the recursion of the shell and TOML parsers.
	maxScript = 128 << 10
)

// hole stands in for text that exists only at boot, so that what surrounds it can still be read. It is a
// private-use character, which no label, taint or quantity may contain.
const hole = "\ue000"

var (
	mimeHeader = regexp.MustCompile(`(?i)^(mime-version|content-[a-z-]+):`)
	// Every TOML spelling of Bottlerocket's settings starts a line in one of these ways.
	bottlerocketKey = regexp.MustCompile(`(?m)^\s*(\[\s*["']?settings["']?\s*[.\]]|["']?settings["']?\s*[.=])`)
)

// parser gathers settings over all parts of the user data.
type parser struct {
	Settings
	// flags are applied last, as they beat the kubelet's config files.
	flags  []string
	budget int
	// eksctl holds the variables of eksctl's helper script.
	eksctl map[string]string
	// kubeadm is true for a node that none of the EKS images' tools set up.
	kubeadm bool
}

// Parse reads user data that is already base64-decoded. It never fails: see Settings.Gaps.
func Parse(raw []byte) Settings {
	p := parser{budget: maxBytes}
	p.part(raw, 0)
	p.applyFlags()
	return p.Settings
}

// spend takes size from the budget, and reports whether there was enough.
func (p *parser) spend(size int) bool {
	if p.budget -= size; p.budget < 0 {
		p.gap(Everything, TooLarge)
	}
	return p.budget >= 0
}

// part tells formats apart by content. Declared MIME types are often generic, and absent from a lone part.
func (p *parser) part(data []byte, depth int) {
	if depth > maxDepth {
		p.gap(Everything, TooLarge)
		return
	}
	if !p.spend(len(data)) {
		return
	}
	if bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		if unzipped, err := gzip.NewReader(bytes.NewReader(data)); err != nil {
			p.gap(Everything, Malformed)
		} else {
			p.read(unzipped, depth)
		}
		return
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		p.gap(Everything, Malformed)
		return
	}
	text := strings.ReplaceAll(string(decoded), "\r\n", "\n")
	switch start := strings.TrimSpace(text); {
	case start == "":
	case mimeHeader.MatchString(start):
		// Binary parts must keep their line ends.
		p.message(bytes.TrimLeft(decoded, " \t\r\n"), depth)
	case strings.HasPrefix(start, "#cloud-config"):
		p.cloudConfig(text, depth)
	case strings.HasPrefix(start, "#!"), strings.HasPrefix(start, "#cloud-boothook"):
		p.script(start)
	case powerShellBlock.MatchString(text):
		p.powerShell(text)
	case bottlerocketKey.MatchString(text):
		p.bottlerocket(text)
	case strings.Contains(text, nodeConfigGroup):
		p.nodeConfigs(text)
	case strings.Contains(text, bootstrapScript):
		p.script(start)
	default:
		if inner, err := base64.StdEncoding.DecodeString(start); err == nil {
			p.part(inner, depth+1)
		}
	}
}

// read handles the layer that r unwraps.
func (p *parser) read(r io.Reader, depth int) {
	data, err := io.ReadAll(io.LimitReader(r, int64(p.budget)+1))
	if err != nil {
		p.gap(Everything, Malformed)
	}
	// What came before a missing closing boundary still counts, as it does for cloud-init.
	p.part(data, depth+1)
}

func (p *parser) message(data []byte, depth int) {
	body := bufio.NewReader(bytes.NewReader(data))
	header, err := textproto.NewReader(body).ReadMIMEHeader()
	if err != nil {
		p.gap(Everything, Malformed)
		return
	}
	p.entity(header, body, depth)
}

func (p *parser) entity(header textproto.MIMEHeader, body io.Reader, depth int) {
	// A type that does not parse is no multipart, and its content speaks for itself.
	mediaType, parameters, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if !strings.HasPrefix(mediaType, "multipart/") {
		p.read(body, depth)
		return
	}
	if depth > maxDepth {
		p.gap(Everything, TooLarge)
		return
	}
	parts := multipart.NewReader(body, parameters["boundary"])
	for p.budget >= 0 {
		part, err := parts.NextPart()
		if err != nil {
			// The reader wraps io.EOF when it never finds the boundary.
			if !errors.Is(err, io.EOF) || errors.Unwrap(err) != nil {
				p.gap(Everything, Malformed)
			}
			return
		}
		p.entity(part.Header, part, depth+1)
	}
}
