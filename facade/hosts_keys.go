package facade

import (
	"cmp"
	"context"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/pki"
)

// defaultKeyFileLife is longer than a token's, as a key file admits only one machine, and is often carried there by hand.
const defaultKeyFileLife = 24 * time.Hour

// Add records a host before its machine joins, and gives the key file with which that does.
// Adding an address again gives the same host, so that a script may be run twice.
func (h Hosts) Add(ctx context.Context, request api.NewHost) (api.HostKeyFile, error) {
	if err := checkNewHost(request); err != nil {
		return api.HostKeyFile{}, err
	}
	life, err := tokenLife(request.TTLSeconds, defaultKeyFileLife)
	if err != nil {
		return api.HostKeyFile{}, err
	}
	poolID, address := cmp.Or(request.PoolID, domain.DefaultPool), cmp.Or(request.NATAddress, request.Address)
	var file api.HostKeyFile
	err = h.transact(ctx, func(tx *dao.Tx) (err error) {
		if err := h.sync(ctx); err != nil {
			return err
		}
		if h.pool(ctx, poolID) == nil {
			return noPool(poolID)
		}
		old := hostAt(h.hosts(ctx), address)
		if old == nil {
			record := domain.Host{
				ID: pki.RandomID(hostIDLength), PoolID: poolID, Unregistered: true, RAMLimit: request.RAMLimit, NATAddress: request.NATAddress,
				CreatedAt: now(), UpdatedAt: now(),
			}
			name, _, _ := net.SplitHostPort(request.Address)
			tx.AddHost(record, domain.Report{Name: name, Address: address})
			file, err = h.invite(ctx, tx, &record, address, life)
			return err
		}
		if old.PoolID != poolID {
			return domain.Errorf(domain.Conflict, "%s is host %s of pool %s already; to move it, first run `serviced host remove %s`", address, old.ID, old.PoolID, old.ID)
		}
		record := old.Host
		record.RAMLimit, record.UpdatedAt = cmp.Or(request.RAMLimit, old.RAMLimit), now()
		tx.SetHost(old, record)
		if old.Unregistered {
			file, err = h.invite(ctx, tx, &record, address, life)
			return err
		}
		file = api.HostKeyFile{HostID: old.ID, Address: address, Joined: true, Content: string(pki.KeyFile{HostID: old.ID}.Encode()), Warnings: []string{
			fmt.Sprintf("host %s has joined already, and need not register; if its machine was installed afresh, use `serviced key reset %s`", old.Report.Name, old.ID),
		}}
		return nil
	})
	if err != nil {
		return api.HostKeyFile{}, err
	}
	return file, nil
}

func checkNewHost(request api.NewHost) error {
	if err := domain.ValidateHostPort("the host's address", request.Address); err != nil {
		return err
	}
	if err := checkNATAddress(request.NATAddress); err != nil {
		return err
	}
	_, err := domain.LimitMemory(request.RAMLimit, 0)
	return err
}

func checkNATAddress(address string) error {
	if address == "" {
		return nil
	}
	return domain.ValidateHostPort("the NAT address", address)
}

// hostAt finds the host whose daemon has an address, in which its name may stand for its IP.
func hostAt(hosts []*dao.Host, address string) *dao.Host {
	for _, host := range hosts {
		_, port, _ := net.SplitHostPort(host.Report.Address)
		if !host.Removing && (strings.EqualFold(address, host.Report.Address) || strings.EqualFold(address, net.JoinHostPort(host.Report.Name, port))) {
			return host
		}
	}
	return nil
}

// ResetKey gives a key file with which a machine becomes the host under a new key. The host's earlier files stop working.
func (h Hosts) ResetKey(ctx context.Context, host string, request api.KeyReset) (api.HostKeyFile, error) {
	life, err := tokenLife(request.TTLSeconds, defaultKeyFileLife)
	if err == nil && request.NATAddress != nil {
		err = checkNATAddress(*request.NATAddress)
	}
	if err != nil {
		return api.HostKeyFile{}, err
	}
	var file api.HostKeyFile
	err = h.transact(ctx, func(tx *dao.Tx) error {
		if err := h.sync(ctx); err != nil {
			return err
		}
		old, err := h.find(ctx, host)
		if err != nil {
			return err
		}
		if old.Removing {
			return beingRemoved(old.ID)
		}
		record := old.Host
		set(&record.NATAddress, request.NATAddress)
		record.UpdatedAt = now()
		tx.SetHost(old, record) // so that of two resets at once, one sees the other's file
		file, err = h.invite(ctx, tx, &record, cmp.Or(record.NATAddress, old.Report.Address), life)
		if !old.Unregistered {
			file.Warnings = append(file.Warnings, fmt.Sprintf(
				"the present key of host %s works until this file is used; to shut out a machine that you do not trust, use `serviced host remove --now %s`", old.Report.Name, old.ID))
		}
		return err
	})
	if err != nil {
		return api.HostKeyFile{}, err
	}
	return file, nil
}

// invite makes a host's only key file.
func (h Hosts) invite(ctx context.Context, tx *dao.Tx, host *domain.Host, address string, life time.Duration) (api.HostKeyFile, error) {
	earlier, err := h.store.JoinTokens(ctx)
	if err != nil {
		return api.HostKeyFile{}, err
	}
	for hash, token := range earlier {
		if token.HostID == host.ID {
			tx.RemoveJoinToken(hash)
		}
	}
	token, err := h.issue(ctx, tx, dao.JoinToken{PoolID: host.PoolID, HostID: host.ID, Replaces: host.KeyHash}, life)
	if err != nil {
		return api.HostKeyFile{}, err
	}
	content := pki.KeyFile{HostID: host.ID, Token: token.Token, Expires: token.Expires}.Encode()
	return api.HostKeyFile{HostID: host.ID, Address: address, Content: string(content), Expires: token.Expires}, nil
}

// spent reports whether a token is a key file's, and that has been used or its host has gone.
func (s state) spent(token *dao.JoinToken) bool {
	if token.HostID == "" {
		return false
	}
	host := s.store.Host(token.HostID)
	return host == nil || host.KeyHash != token.Replaces
}

// Key gives the public key by which masters know a host.
func (h Hosts) Key(ctx context.Context, host string) (api.HostKey, error) {
	if err := h.refresh(ctx); err != nil {
		return api.HostKey{}, err
	}
	found, err := h.find(ctx, host)
	if err != nil {
		return api.HostKey{}, err
	}
	key := api.HostKey{HostID: found.ID}
	if !found.Unregistered {
		key.Fingerprint = "sha256:" + found.KeyHash
	}
	if found.PublicKey != nil {
		key.PublicKey = string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: found.PublicKey}))
	}
	return key, nil
}
