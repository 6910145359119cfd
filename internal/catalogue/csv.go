package catalogue

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

// A row is a machine's columns, then an accelerator's columns once for each kind that it has.
const header = "name,arch,cpus,memory_mib,local_disk_gb,local_disks,enis,ips_per_eni,efas,branch_enis,nitro,volumes,shared_volumes" +
	"[,vendor,model,count,cores,memory_mib]..."

// cell binds one column to a field, for reading and writing alike.
type cell struct {
	format func() string
	parse  func(string) error
}

func machineCells(m *templates.Machine) []cell {
	return []cell{
		text(&m.Name), text(&m.Arch), number(&m.CPUs), number(&m.MemoryMiB), number(&m.LocalDiskGB), number(&m.LocalDisks),
		number(&m.ENIs), number(&m.IPsPerENI), number(&m.MaxEFAs), number(&m.BranchENIs), flag(&m.Nitro),
		number(&m.MaxVolumes), flag(&m.SharedVolumeLimit),
	}
}

func acceleratorCells(a *templates.Accelerator) []cell {
	return []cell{text(&a.Vendor), text(&a.Model), number(&a.Count), number(&a.Cores), number(&a.MemoryMiB)}
}

func text[T ~string](field *T) cell {
	return cell{func() string { return string(*field) }, func(s string) error { *field = T(s); return nil }}
}

func number(field *int64) cell {
	return cell{
		func() string { return strconv.FormatInt(*field, 10) },
		func(s string) (err error) { *field, err = strconv.ParseInt(s, 10, 64); return err },
	}
}

func flag(field *bool) cell {
	return cell{
		func() string { return strconv.FormatBool(*field)[:1] },
		func(s string) (err error) { *field, err = strconv.ParseBool(s); return err },
	}
}

func cells(m *templates.Machine) []cell {
	all := machineCells(m)
	for i := range m.Accelerators {
		all = append(all, acceleratorCells(&m.Accelerators[i])...)
	}
	return all
}

// Write writes machines in the format of instances.csv, under a line that says where and when they were read.
func Write(w io.Writer, machines []templates.Machine, source string, date time.Time) error {
	if _, err := fmt.Fprintf(w, "# source: %s\n# date: %s\n# %s\n",
		strings.ReplaceAll(source, "\n", " "), date.Format(time.DateOnly), header); err != nil {
		return fmt.Errorf("writing the catalogue: %w", err)
	}
	rows := make([][]string, len(machines))
	for i := range machines {
		for _, c := range cells(&machines[i]) {
			rows[i] = append(rows[i], c.format())
		}
	}
	slices.SortFunc(rows, slices.Compare)
	if err := csv.NewWriter(w).WriteAll(rows); err != nil {
		return fmt.Errorf("writing the catalogue: %w", err)
	}
	return nil
}

func read(r io.Reader) (*Catalogue, error) {
	reader := csv.NewReader(r)
	reader.Comment, reader.FieldsPerRecord = '#', -1
	rows, err := reader.ReadAll()
	if err != nil {
		return nil, err
	}
	fixed, repeated := len(machineCells(&templates.Machine{})), len(acceleratorCells(&templates.Accelerator{}))
	c := &Catalogue{machines: make(map[string]templates.Machine, len(rows))}
	for _, row := range rows {
		var m templates.Machine
		if kinds := (len(row) - fixed) / repeated; kinds > 0 {
			m.Accelerators = make([]templates.Accelerator, kinds)
		}
		columns := cells(&m)
		if len(columns) != len(row) {
			return nil, fmt.Errorf("%s has %d columns, want %d", row[0], len(row), len(columns))
		}
		for i, column := range columns {
			if err := column.parse(row[i]); err != nil {
				return nil, fmt.Errorf("%s, column %d: %w", row[0], i+1, err)
			}
		}
		c.machines[m.Name] = m
	}
	return c, nil
}
