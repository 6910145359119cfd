// Package spreadsheet reads CSV files as people and spreadsheet programs save them: in UTF-8 or UTF-16, with any
// line ending, one of four separators, title rows above the header, and either decimal mark.
package spreadsheet
