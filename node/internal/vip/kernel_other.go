//go:build !linux

package vip

import (
	"errors"
	"net/netip"
	"time"

	"serviced/domain"
)

var errNotLinux = errors.New("virtual IPs need Linux")

func unable() string { return errNotLinux.Error() }

func (kernel) survey() ([]domain.Interface, map[string]bool, error) { return nil, nil, errNotLinux }
func (kernel) bindings() ([]binding, error)                         { return nil, errNotLinux }
func (kernel) claims() ([]domain.Claim, error)                      { return nil, errNotLinux }
func (kernel) link(string) (link, error)                            { return link{}, errNotLinux }
func (kernel) bind(site, time.Duration) error                       { return errNotLinux }
func (kernel) unbind(netip.Addr) error                              { return errNotLinux }
func (kernel) sweepRoutes() error                                   { return errNotLinux }
