package cloudprovider

// Options returns what the Provider was made with, from which another can be made over other groups.
func (p *Provider) Options() Options { return p.opts }
