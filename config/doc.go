// Package config reads the file given by --plimsoll-config, which sets by group name or pattern what tags
// otherwise would. Each entry is turned into the equivalent tags, so that both follow one set of rules.
package config
