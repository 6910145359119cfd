// Command data writes the built-in instance catalogue and price tables. Run it from the repository's root.
//
// By default it needs no AWS account: the catalogue comes from moto, which it starts on loopback, and the prices
// from the tables in Karpenter's AWS provider. Only with -aws does it use credentials, to read every region.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	awsprice "github.com/plimsoll-autoscaler/plimsoll/pricing/aws"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

const (
	catalogueFile = "internal/catalogue/instances.csv"
	tablesDir     = "pricing/aws/tables"
)

// data is everything that is built in.
type data struct {
	machines      map[string]templates.Machine
	machineSource string
	// prices holds a list for each region. The tables of other regions are left as they are.
	prices map[string]awsprice.PriceList
}

func main() {
	fromAWS := flag.Bool("aws", false, "read AWS with the credentials in the environment")
	root := flag.String("root", ".", "the `directory` to write into")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *fromAWS, *root)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "data:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, fromAWS bool, root string) error {
	module, err := downloadKarpenter(ctx)
	if err != nil {
		return err
	}
	var d data
	if fromAWS {
		var clients *awsclient.Clients
		if clients, err = awsclient.New(ctx, awsclient.Options{}); err == nil {
			d, err = readAWS(ctx, clients)
		}
	} else if d, err = readMoto(ctx); err == nil {
		d.prices, err = karpenterPrices(module)
	}
	if err != nil {
		return err
	}
	if err := d.addBranchENIs(module); err != nil {
		return err
	}
	return d.write(root)
}

// write comes last, so that a failed reading changes no file.
func (d data) write(root string) error {
	var csv bytes.Buffer
	if err := catalogue.Write(&csv, slices.Collect(maps.Values(d.machines)), d.machineSource, time.Now().UTC()); err != nil {
		return err
	}
	files := map[string][]byte{catalogueFile: csv.Bytes()}
	for region, list := range d.prices {
		// One price to a line keeps diffs readable.
		text, err := json.MarshalIndent(list, "", "")
		if err != nil {
			return fmt.Errorf("encoding the prices of %s: %w", region, err)
		}
		files[filepath.Join(tablesDir, region+".json")] = append(text, '\n')
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, files[name], 0o644); err != nil {
			return err
		}
		fmt.Println("wrote", path)
	}
	return nil
}
