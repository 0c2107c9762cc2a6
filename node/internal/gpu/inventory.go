package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/node/internal/instance"
)

const (
	lookEvery = time.Minute
	// smiPatience allows for a driver that has to wake several cards.
	smiPatience = 20 * time.Second
)

// Config says where a host's cards come from.
type Config struct {
	// Find says to look for them. Without it, the host has just those that are Declared.
	Find     bool
	Declared []domain.InstalledCard
	// File keeps the NVIDIA cards that were last seen, for an agent that starts while nvidia-smi fails.
	File string
	Log  *slog.Logger
}

// Stock is the outcome of one look. It does not change.
type Stock struct {
	Cards    []Card
	Problems []string
	// oldGraphics decides how Intel's cards are numbered, even if those graphics are not among the Cards.
	oldGraphics bool
}

// Reported are the cards as the cluster knows them.
func (s *Stock) Reported() (cards []domain.Card) {
	for _, card := range s.Cards {
		cards = append(cards, card.Card)
	}
	return cards
}

// Inventory keeps track of a host's cards.
type Inventory struct {
	cfg   Config
	sys   sysfs
	smi   smi
	every time.Duration
	stock atomic.Pointer[Stock]

	known, saved []Card // of NVIDIA
	smiProblem   string
}

// Open takes a first stock. It waits for nvidia-smi only if no cards are known from an earlier agent.
func Open(cfg Config) (*Inventory, error) {
	inv := &Inventory{cfg: cfg, sys: sysfs{os.DirFS("/")}, smi: smi{program: "nvidia-smi", patience: smiPatience}, every: lookEvery}
	return inv, inv.open()
}

func (inv *Inventory) open() error {
	if inv.cfg.Find {
		switch err := instance.Load(inv.cfg.File, &inv.saved); {
		case errors.Is(err, instance.ErrNewerFormat):
			return err
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			inv.cfg.Log.Warn("ignoring a damaged list of cards", "error", err)
			inv.saved = nil
		}
		if inv.known = inv.saved; len(inv.known) == 0 {
			inv.askNVIDIA(context.Background())
		}
	}
	inv.takeStock()
	return nil
}

// Stock is the newest. It is safe to call beside Run.
func (inv *Inventory) Stock() *Stock { return inv.stock.Load() }

// Run looks again and again until ctx ends, and calls changed after each look that has news.
func (inv *Inventory) Run(ctx context.Context, changed func()) {
	if !inv.cfg.Find && len(inv.cfg.Declared) == 0 {
		return
	}
	for {
		if inv.cfg.Find {
			inv.askNVIDIA(ctx)
		}
		if inv.takeStock() {
			changed()
		}
		if !await.Pause(ctx, inv.every) {
			return
		}
	}
}

func (inv *Inventory) askNVIDIA(ctx context.Context) {
	said := inv.smi.query(ctx)
	if ctx.Err() != nil {
		return
	}
	inv.known, inv.smiProblem = inv.sys.nvidiaCards(said, inv.known)
	if reflect.DeepEqual(inv.known, inv.saved) {
		return
	}
	if err := instance.Save(inv.cfg.File, inv.known); err != nil {
		inv.cfg.Log.Warn("cannot keep the list of cards; will try again", "error", err)
		return
	}
	inv.saved = inv.known
}

// takeStock reports whether there is news.
func (inv *Inventory) takeStock() bool {
	stock := &Stock{Cards: inv.sys.declared(inv.cfg.Declared), oldGraphics: inv.sys.hasOldGraphics()}
	if inv.cfg.Find {
		stock.Cards = slices.Concat(inv.known, inv.sys.amdCards(), inv.sys.intelCards())
	}
	if inv.smiProblem != "" {
		stock.Problems = append(stock.Problems, inv.smiProblem)
	}
	if found := len(stock.Cards); found > domain.MaxCards {
		stock.Cards = stock.Cards[:domain.MaxCards]
		stock.Problems = append(stock.Problems, fmt.Sprintf("only %d of its %d cards are used: choose which with --gpus", domain.MaxCards, found))
	}
	if problem := inv.missingDevice(); problem != "" {
		stock.Problems = append(stock.Problems, problem)
	}
	return !reflect.DeepEqual(inv.stock.Swap(stock), stock)
}

func (inv *Inventory) missingDevice() (problem string) {
	for _, card := range inv.cfg.Declared {
		for _, device := range card.Devices {
			if info, err := fs.Stat(inv.sys.root, device[1:]); err != nil || info.Mode()&fs.ModeDevice == 0 {
				problem = cmp.Or(problem, fmt.Sprintf("card %s is declared with %s, which is not a device: check its driver, and the file in --gpus", card.ID, device))
			}
		}
	}
	return problem
}
