package vip

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"serviced/domain"
)

// Bound lists the virtual IPs that the host has bound. The kernel does not know their netmasks, so each is 255.255.255.255.
func Bound(hostID string) ([]domain.Claim, error) { return newKernel(hostID).claims(0) }

// Guard stands in for an agent that left its addresses bound when it went to restart. It announces them,
// and unbinds one that another machine claims. It never binds or renews, so it may be stopped at any time,
// and cannot undo what the next agent does. It returns when ctx ends or each address has gone or been adopted.
func Guard(ctx context.Context, hostID string, log *slog.Logger) error {
	return guard(ctx, newKernel(hostID), log)
}

func guard(ctx context.Context, k kernel, log *slog.Logger) error {
	w := newWires(k)
	defer w.close()
	ticker := time.NewTicker(announceEvery)
	defer ticker.Stop()
	var v view
	var heard sighting
	var ownMACs map[string]bool
	for {
		// An address that an agent renews never has more than its lifetime left.
		claims, err := k.claims(lifetime + time.Second)
		if err == nil && len(claims) == 0 {
			return nil
		}
		if err == nil && ownMACs == nil {
			_, ownMACs, err = k.survey()
		}
		if err != nil {
			return fmt.Errorf("guard the host's virtual IPs: %w", err)
		}
		v = v.refreshed(k, w, claims)
		for _, claim := range claims {
			switch s := v.site(claim); {
			case s.obstacle.Problem != "":
			case heard.mac == "":
				_ = w.announce(s.link, s.ip) // like any lost packet, it is made up for by the next
			case heard.ip == s.ip && heard.link == s.link.index && !ownMACs[heard.mac]:
				if err := k.unbind(s.ip); err != nil {
					return fmt.Errorf("let go of %s: %w", s.ip, err)
				}
				log.Info("let go of a virtual IP that another machine claims", "ip", claim.IP, "mac", heard.mac)
			}
		}
		select {
		case heard = <-w.heard:
		case <-ticker.C:
			heard = sighting{}
		case <-ctx.Done():
			return nil
		}
	}
}
