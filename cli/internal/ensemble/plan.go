package ensemble

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"serviced/internal/zkserver"
)

// record is what a member keeps of its setting up.
type record struct {
	Ensemble
	// Checksums are those of the files as they were last written and put to use.
	Checksums map[string]string
}

// Machine is what a machine has before anything is changed.
type Machine struct {
	addresses []netip.Addr
	// record has no members unless it was set up before.
	record record
	// files holds the text of each in ConfigDir.
	files map[string]string
	// chosen is the directory that the service takes its configuration from.
	chosen string
	// edited is set if the package's own configuration has been changed.
	edited bool
	// holdsData is set if dataDir does. strandedData names another directory that does, and that the service uses now.
	holdsData    bool
	strandedData string
	// ownID is set if the myid in dataDir is a file of its own, and not the package's link to the configuration.
	ownID bool

	settingsFile, settingsText string
	settings                   map[string]string
}

// Ensemble is the one that the machine is a member of, if any.
func (m *Machine) Ensemble() (_ Ensemble, member bool) {
	return m.record.Ensemble, len(m.record.Members) > 0
}

// A plan makes a machine a member.
type plan struct {
	self   netip.Addr
	record record
	write  map[string]file
	// settings is the new text of that file.
	settings string
	// setAside are the files that somebody else wrote, and that are kept under another name.
	setAside []string
	// changed is set if the server must start again to see it all.
	changed bool
}

// plan refuses what could cost data, and without force whatever would undo somebody's work.
func (m *Machine) plan(e Ensemble, force bool) (*plan, error) {
	own := slices.DeleteFunc(slices.Clone(e.Members), func(a netip.Addr) bool { return !slices.Contains(m.addresses, a) })
	if len(own) != 1 {
		return nil, fmt.Errorf("this machine has %d of the addresses %s, and a member must have exactly one; `hostname -I` lists its own", len(own), e)
	}
	objections, err := m.objections(e)
	if err != nil {
		return nil, err
	}
	files, err := e.files(own[0])
	if err != nil {
		return nil, err
	}
	p := &plan{self: own[0], record: record{e, map[string]string{}}, write: map[string]file{}}
	displace := func(path, why string) {
		objections, p.setAside = append(objections, why), append(p.setAside, path)
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		wanted, last := checksum(files[name].text), m.record.Checksums[name]
		p.record.Checksums[name] = wanted
		text, exists := m.files[name]
		if exists && (checksum(text) == wanted || wanted == last) { // an edit stays for as long as it need not be overwritten
			continue
		}
		if p.write[name] = files[name]; exists && checksum(text) != last {
			displace(ConfigDir+"/"+name, ConfigDir+"/"+name+" has been edited")
		}
	}
	if m.ownID {
		displace(dataDir+"/myid", dataDir+"/myid is not the package's link")
	}
	wanted, last := e.settings(), m.record.settings()
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if now := m.settings[key]; now != "" && now != wanted[key] && now != last[key] {
			displace(m.settingsFile, fmt.Sprintf("%s sets %s to %s", m.settingsFile, key, now))
		}
	}
	if len(objections) > 0 && !force {
		return nil, fmt.Errorf("nothing was changed, since:\n  %s\nWith --force it goes on. That deletes nothing, and keeps each file that it replaces under another name",
			strings.Join(objections, "\n  "))
	}
	p.settings, p.setAside = withSettings(m.settingsText, m.settings, wanted), slices.Compact(p.setAside)
	p.changed = len(p.write) > 0 || m.chosen != ConfigDir || m.ownID || !maps.Equal(p.record.Checksums, m.record.Checksums)
	return p, nil
}

// objections concern what the machine's ZooKeeper does now. The error is one that force does not overrule.
func (m *Machine) objections(e Ensemble) (objections []string, err error) {
	switch last, member := m.Ensemble(); {
	case member && last.sharesSecret(e) && e.Issued < last.Issued:
		return nil, fmt.Errorf("this machine has a newer token for that ensemble; to print that, run `serviced zookeeper setup %s` here",
			strings.ReplaceAll(last.String(), ",", ""))
	case member && last.sharesSecret(e):
	case m.holdsData && (!member || !last.Has(e.Members)):
		// The ensemble's leader would replace it with its own.
		return nil, fmt.Errorf("%s/version-2 holds the data of another ZooKeeper, so nothing was changed. If it is of no more use, stop the service and move it away. "+
			"To keep it, add TLS to that ensemble by hand, as docs/tls.md says", dataDir)
	case member:
		objections = append(objections, fmt.Sprintf("this machine is a member of an ensemble of %s that has another secret", last))
	case m.edited:
		objections = append(objections, "the configuration in "+packageDir+" has been edited, and would no longer be used")
	}
	if m.chosen != ConfigDir && m.chosen != packageDir {
		objections = append(objections, zkserver.DebianConfigDir+" leads to "+m.chosen+", which would no longer be used")
	}
	if m.strandedData != "" {
		objections = append(objections, "this machine's ZooKeeper has data in "+m.strandedData+", which it would no longer serve")
	}
	return objections, nil
}
