package vip

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/mdlayher/arp"
	"github.com/mdlayher/packet"
	"golang.org/x/net/bpf"

	"serviced/internal/await"
)

const (
	etherTypeARP    = 0x0806
	senderIPOffset  = 14
	packetOtherHost = 3 // the kernel's type for a frame of another VLAN, or to another machine
	packetBytes     = 64
	macBytes        = 6
	sendPatience    = 20 * time.Millisecond
)

// sighting is an ARP packet in which a machine gave an address as its own.
type sighting struct {
	ip   netip.Addr
	mac  string
	link int
}

// interest is the addresses to listen for on one interface.
type interest struct {
	link link
	ips  []netip.Addr
}

// wires are the ARP sockets, one for each interface that has claims.
type wires struct {
	kernel  kernel
	open    map[string]*wire
	heard   chan sighting
	readers sync.WaitGroup
}

type wire struct {
	interest
	conn *packet.Conn
	stop context.CancelFunc
}

func newWires(k kernel) *wires {
	return &wires{kernel: k, open: map[string]*wire{}, heard: make(chan sighting, 64)}
}

// listen opens, refilters and closes sockets to match what is wanted. Both maps are by interface.
func (w *wires) listen(wanted map[string]interest) map[string]error {
	for name, open := range w.open {
		if l := wanted[name].link; l.index != open.link.index || !bytes.Equal(l.mac, open.link.mac) {
			open.stop()
			delete(w.open, name)
		}
	}
	failures := map[string]error{}
	for name, want := range wanted {
		slices.SortFunc(want.ips, netip.Addr.Compare)
		if err := w.listenOn(want); err != nil {
			failures[name] = err
		}
	}
	return failures
}

func (w *wires) listenOn(want interest) error {
	open := w.open[want.link.name]
	if open != nil && slices.Equal(open.ips, want.ips) {
		return nil
	}
	filter, err := senderFilter(want.ips)
	if err != nil {
		return err
	}
	if open != nil {
		if err = open.conn.SetBPF(filter); err == nil {
			open.ips = want.ips
		}
		return err
	}
	var conn *packet.Conn
	err = w.kernel.inside(func() (err error) {
		device := &net.Interface{Index: want.link.index, Name: want.link.name, HardwareAddr: want.link.mac}
		conn, err = packet.Listen(device, packet.Datagram, etherTypeARP, &packet.Config{Filter: filter})
		return err
	})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	w.open[want.link.name] = &wire{interest: want, conn: conn, stop: stop}
	w.readers.Go(func() { w.read(ctx, conn, want.link) })
	w.readers.Go(func() {
		<-ctx.Done()
		_ = conn.Close() // which takes the kernel a while
	})
	return nil
}

// senderFilter lets through only the packets that give one of the addresses as their sender's.
func senderFilter(ips []netip.Addr) ([]bpf.RawInstruction, error) {
	program := []bpf.Instruction{
		bpf.LoadExtension{Num: bpf.ExtType},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: packetOtherHost, SkipFalse: 1},
		bpf.RetConstant{},
		bpf.LoadAbsolute{Off: senderIPOffset, Size: 4},
	}
	for _, ip := range ips {
		program = append(program,
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: binary.BigEndian.Uint32(ip.AsSlice()), SkipFalse: 1},
			bpf.RetConstant{Val: packetBytes})
	}
	return bpf.Assemble(append(program, bpf.RetConstant{}))
}

func (w *wires) read(ctx context.Context, conn *packet.Conn, l link) {
	buffer := make([]byte, packetBytes)
	for {
		n, _, err := conn.ReadFrom(buffer)
		if err != nil {
			// The socket works again when an interface that went down is up.
			if !await.Pause(ctx, tick) {
				return
			}
			continue
		}
		seen, ok := sightingIn(buffer[:n], l)
		if !ok {
			continue
		}
		select {
		case w.heard <- seen:
		case <-ctx.Done():
			return
		}
	}
}

// sightingIn reads a packet, unless it is damaged, not for IPv4 on Ethernet, or our own.
func sightingIn(data []byte, l link) (sighting, bool) {
	var p arp.Packet
	if p.UnmarshalBinary(data) != nil || p.HardwareAddrLength != macBytes || !p.SenderIP.Is4() || bytes.Equal(p.SenderHardwareAddr, l.mac) {
		return sighting{}, false
	}
	return sighting{ip: p.SenderIP, mac: p.SenderHardwareAddr.String(), link: l.index}, true
}

// announce tells the neighbours that the address is here.
func (w *wires) announce(l link, ip netip.Addr) error { return w.request(l, ip, ip) }

// probe asks who has the address, in a way that changes nobody's ARP cache.
func (w *wires) probe(l link, ip netip.Addr) error { return w.request(l, netip.IPv4Unspecified(), ip) }

func (w *wires) request(l link, sender, target netip.Addr) error {
	open := w.open[l.name]
	if open == nil {
		return errors.New("no ARP socket is open")
	}
	p, err := arp.NewPacket(arp.OperationRequest, l.mac, sender, make(net.HardwareAddr, len(l.mac)), target)
	if err != nil {
		return err
	}
	data, err := p.MarshalBinary()
	if err != nil {
		return err
	}
	if err := open.conn.SetWriteDeadline(time.Now().Add(sendPatience)); err != nil {
		return err
	}
	_, err = open.conn.WriteTo(data, &packet.Addr{HardwareAddr: bytes.Repeat([]byte{0xff}, len(l.mac))})
	return err
}

func (w *wires) close() {
	w.listen(nil)
	w.readers.Wait()
}
