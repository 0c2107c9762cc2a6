package imports

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// addRule does, in the caller's network namespace, what these would:
//
//	nft add rule ip serviced names meta l4proto tcp ip daddr 240.240.0.0/16 dnat to 127.240.0.1:4
//	nft add rule ip serviced strays meta l4proto != tcp ip daddr 240.240.0.0/16 reject
func addRule() error {
	target := netip.MustParseAddrPort(redirectTarget)
	nft, err := nftables.New()
	if err != nil {
		return err
	}
	table := nft.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "serviced"})
	chain := nft.AddChain(&nftables.Chain{
		Table: table, Name: "names", Type: nftables.ChainTypeNAT, Hooknum: nftables.ChainHookOutput, Priority: nftables.ChainPriorityNATDest,
	})
	nft.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: toNames(expr.CmpOpEq,
		&expr.Immediate{Register: 1, Data: target.Addr().AsSlice()},
		&expr.Immediate{Register: 2, Data: binary.BigEndian.AppendUint16(nil, target.Port())},
		&expr.NAT{Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: 1, RegProtoMin: 2},
	)})
	if err := nft.Flush(); err != nil {
		return fmt.Errorf("the host's kernel refuses their nftables rule, for which it needs the modules nf_tables, nft_nat and nft_chain_nat: %w", err)
	}
	// To reject takes a module that the kernel may lack. Names work without either.
	const portUnreachable = 3
	if barTheRest(table, &expr.Reject{Type: unix.NFT_REJECT_ICMP_UNREACH, Code: portUnreachable}) != nil {
		_ = barTheRest(table, &expr.Verdict{Kind: expr.VerdictDrop})
	}
	return nil
}

// barTheRest keeps all but TCP to names from leaving by the default route.
func barTheRest(table *nftables.Table, verdict expr.Any) error {
	nft, err := nftables.New()
	if err != nil {
		return err
	}
	chain := nft.AddChain(&nftables.Chain{
		Table: table, Name: "strays", Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookOutput, Priority: nftables.ChainPriorityFilter,
	})
	nft.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: toNames(expr.CmpOpNeq, verdict)})
	return nft.Flush()
}

// toNames is a rule for packets to names that are TCP, or that are not.
func toNames(tcp expr.CmpOp, then ...expr.Any) []expr.Any {
	const destinationOffset = 16 // in an IPv4 header
	return append([]expr.Any{
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1},
		&expr.Cmp{Op: tcp, Register: 1, Data: []byte{unix.IPPROTO_TCP}},
		&expr.Payload{Base: expr.PayloadBaseNetworkHeader, Offset: destinationOffset, Len: 2, DestRegister: 1},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: []byte{rangeByte, rangeByte}},
	}, then...)
}

func originalDestination(conn *net.TCPConn) (netip.AddrPort, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return netip.AddrPort{}, err
	}
	// The answer is a sockaddr_in. There is no call for that, but there is for this, which begins with as many bytes.
	var answer *unix.IPv6Mreq
	controlErr := raw.Control(func(fd uintptr) { answer, err = unix.GetsockoptIPv6Mreq(int(fd), unix.SOL_IP, unix.SO_ORIGINAL_DST) })
	if err := errors.Join(controlErr, err); err != nil {
		return netip.AddrPort{}, err
	}
	sockaddr := answer.Multiaddr[:]
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(sockaddr[4:8])), binary.BigEndian.Uint16(sockaddr[2:4])), nil
}
