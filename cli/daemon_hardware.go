package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/template"
	"serviced/node"
)

const maxCardsFile = 1 << 20

func hardwareFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{
			Name: "gpus", DefaultText: "those that are found",
			Usage: "a `FILE` in YAML or JSON that declares the machine's cards",
		},
		&cli.IntFlag{Name: "cpu-class", Usage: "the machine's CPU class `N`, which a service's CPUClass is held against"},
	}
}

// anchorCardsFile makes --gpus absolute before it is remembered, so that a restart from another directory finds the file.
func anchorCardsFile(c *cli.Context) error {
	if c.String("gpus") == "" {
		return nil
	}
	path, err := filepath.Abs(c.String("gpus"))
	if err != nil {
		return fmt.Errorf("--gpus: %w", err)
	}
	return c.Set("gpus", path)
}

func hardwareOptions(c *cli.Context) (node.Hardware, error) {
	hardware := node.Hardware{CPUClass: c.Int("cpu-class"), FindCards: c.String("gpus") == ""}
	if hardware.CPUClass < 0 || hardware.CPUClass > domain.MaxCPUClass {
		return node.Hardware{}, usageErrorf("--cpu-class must be from 0 to %d, not %d", domain.MaxCPUClass, hardware.CPUClass)
	}
	if hardware.FindCards {
		return hardware, nil
	}
	content, err := readCardsFile(c.String("gpus"))
	if err != nil {
		return node.Hardware{}, fmt.Errorf(`--gpus: %w; with --gpus "" the cards are looked for instead`, err)
	}
	var warnings []string
	hardware.Cards, warnings, err = template.ParseCards(c.String("gpus"), content)
	for _, warning := range warnings {
		fmt.Fprintf(c.App.ErrWriter, "warning: %s\n", warning)
	}
	return hardware, err
}

func readCardsFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxCardsFile+1))
	if len(content) > maxCardsFile {
		return nil, fmt.Errorf("%s is larger than %s", path, domain.Bytes(maxCardsFile))
	}
	return content, err
}
