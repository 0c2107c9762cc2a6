package template

import (
	"math"
	"strings"
	"unicode"

	"serviced/domain"
)

// The bounds of a list of models, which every assignment carries.
const (
	maxModels      = 8
	maxModelLength = 40
)

// gpu checks what a service asks of its host's cards.
func (v *validator) gpu(service *place, s *domain.Settings) {
	at, g := service.field("GPU"), s.GPU
	v.within(at.field("Count"), int64(g.Count), 0, domain.MaxCards)
	v.gpuShare(at.field("Share"), g.Share)
	if memory, err := domain.ParseSize(string(g.Memory)); err != nil {
		v.fault(at.field("Memory"), "%v", err)
	} else if memory > maxMemory {
		v.fault(at.field("Memory"), "must be at most %s, not %s", maxMemory, g.Memory)
	} else if memory == 0 && g.Memory != "" {
		v.fault(at.field("Memory"), "must be above 0: leave it out to ask for no memory")
	} else if doubt := g.Memory.Doubt(); doubt != "" {
		v.warn(at.field("Memory"), "%s", doubt)
	}
	v.gpuModels(at.field("Models"), g.Models)
	if g.SingleNUMA && g.Cards() == 1 {
		v.warn(at.field("SingleNUMA"), "does nothing with one card")
	}
	switch at := at.field("SameCard"); {
	case !g.SameCard:
	case s.Colocate == "":
		v.fault(at, "needs Colocate, which names the services that share the card")
	case g.Cards() > 1:
		v.fault(at, "is for one card, but Count is %d", g.Count)
	case g.Each().Milli >= domain.WholeCard:
		v.fault(at, "cannot share a whole card: set a Share below 1, or only Memory")
	}
	if s.BestEffort && g.Cards() > 0 {
		v.fault(at, "cannot go with BestEffort, since how idle a card is is not measured: give the service a low Priority instead")
	}
	if g.Cards() > 0 {
		v.gpuMasks(service.field("Environment"), s.Environment)
	}
}

// gpuMasks warns of the variables by which one picks a card by hand.
func (v *validator) gpuMasks(at *place, environment []string) {
	for i, variable := range environment {
		switch name, _, _ := strings.Cut(variable, "="); name {
		case "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK":
			v.warn(at.item(i), "%s cannot choose a card, and may hide those that serviced chooses: remove it", name)
		}
	}
}

func (v *validator) gpuShare(at *place, share float64) {
	milli := share * domain.WholeCard
	switch {
	case share == 0:
	case !(milli >= 1 && milli <= domain.WholeCard):
		v.fault(at, "must be from 0.001 to 1, which is a whole card, not %g; for more cards, set Count", share)
	case math.Abs(milli-math.Round(milli)) > 1e-6:
		v.warn(at, "%g counts as %g, since shares are counted in thousandths", share, math.Round(milli)/domain.WholeCard)
	}
}

func (v *validator) gpuModels(at *place, models []string) {
	if len(models) > maxModels {
		v.fault(at, "may name %d models, not %d", maxModels, len(models))
	}
	for i, model := range models {
		switch at := at.item(i); {
		case model == "" || strings.TrimSpace(model) != model || strings.ContainsFunc(model, unicode.IsControl):
			v.fault(at, "must be part of a vendor's or a model's name, such as nvidia or A100, not %s", quote(model))
		case strings.Contains(model, ","):
			v.fault(at, "%s has a comma: write several models as a list, such as [A100, H100]", quote(model))
		case len(model) > maxModelLength:
			v.fault(at, "may have %d characters, not %d: a part of the name is enough", maxModelLength, len(model))
		}
	}
}
