package gpu

import (
	"slices"
	"strconv"
	"strings"

	"serviced/domain"
)

// Access is what one instance has of the host's cards. The zero value has none.
type Access struct {
	cards []Card
	each  domain.CardUse
}

// Devices are the nodes that it needs, each once.
func (a Access) Devices() (devices []string) {
	for _, card := range a.cards {
		devices = append(devices, card.Devices...)
	}
	slices.Sort(devices)
	return slices.Compact(devices)
}

// Hooked names the cards that NVIDIA's hook is to put in its container.
func (a Access) Hooked() (selectors []string) {
	for _, card := range a.cards {
		if card.Vendor == nvidia && len(card.Devices) == 0 {
			selectors = append(selectors, card.Selector)
		}
	}
	return selectors
}

// Environment adds the variables that tell an instance of its cards and hide the host's others. They replace any that env has.
func (s *Stock) Environment(env []string, a Access, runtime domain.Runtime, privileged bool) []string {
	own := a.terms()
	switch {
	case runtime == domain.RuntimeProcess:
		own = append(own, s.masks(a)...)
	case !privileged:
		own = append(own, a.HookOrder())
	case len(a.cards) > 0: // it has every device node, whatever it is given
		own = slices.Concat(own, s.masks(a), []string{a.HookOrder()})
	}
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.ContainsFunc(own, func(ours string) bool { return strings.HasPrefix(ours, name+"=") })
	})
	return append(env, own...)
}

func (a Access) terms() []string {
	if len(a.cards) == 0 {
		return nil
	}
	var ids, memory []string
	for _, card := range a.cards {
		ids, memory = append(ids, card.ID), append(memory, strconv.FormatInt(int64(card.cost(a.each).Memory), 10))
	}
	return []string{
		"SERVICED_GPU_IDS=" + strings.Join(ids, ","), "SERVICED_GPU_SHARE=" + share(a.each.Milli), "SERVICED_GPU_MEMORY=" + strings.Join(memory, ","),
	}
}

// HookOrder is the variable that overrides the "all" of CUDA's images, which an engine whose default runtime is NVIDIA's would obey.
func (a Access) HookOrder() string {
	if hooked := a.Hooked(); len(hooked) > 0 {
		return "NVIDIA_VISIBLE_DEVICES=" + strings.Join(hooked, ",")
	}
	return "NVIDIA_VISIBLE_DEVICES=void"
}

// masks ask the software of each vendor on the host to keep to the instance's cards.
func (s *Stock) masks(a Access) (env []string) {
	for _, vendor := range []string{nvidia, amd, intel} {
		if !s.has(vendor) {
			continue
		}
		var selectors []string
		for _, card := range a.cards {
			if card.Vendor == vendor && card.Selector != "" {
				selectors = append(selectors, card.Selector)
			}
		}
		switch list := strings.Join(selectors, ","); vendor {
		case nvidia:
			env = append(env, "CUDA_DEVICE_ORDER=PCI_BUS_ID", "CUDA_VISIBLE_DEVICES="+list)
		case amd:
			env = append(env, "ROCR_VISIBLE_DEVICES="+list)
			if list != "" && s.has(nvidia) { // without a mask of its own, HIP would obey CUDA's
				env = append(env, "HIP_VISIBLE_DEVICES="+places(list))
			}
		case intel:
			env = append(env, s.levelZeroMask(list)...)
		}
	}
	return env
}

func (s *Stock) has(vendor string) bool {
	return slices.ContainsFunc(s.Cards, func(c Card) bool { return c.Vendor == vendor })
}

// places numbers the entries of a list: "a,b" gives "0,1".
func places(list string) string {
	entries := strings.Split(list, ",")
	for i := range entries {
		entries[i] = strconv.Itoa(i)
	}
	return strings.Join(entries, ",")
}

func share(milli int64) string {
	return strconv.FormatFloat(float64(milli)/domain.WholeCard, 'f', -1, 64)
}
