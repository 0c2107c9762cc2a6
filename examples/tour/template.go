package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"strings"

	"serviced/domain"
)

// These are as in shop.yaml.
const (
	shopTitle     = "The Corner Shop"
	shopFirstPort = "firstPort: 8100"
	shopPorts     = 21
)

// copyTemplate writes the template as it suits this cluster, and a second version to update to.
func (c *cluster) copyTemplate(template string) (first, second string, err error) {
	content, err := os.ReadFile(template)
	if err != nil {
		return "", "", err
	}
	text := string(content)
	if c.runtime == domain.RuntimeProcess {
		port, err := freePorts(shopPorts)
		if err != nil {
			return "", "", err
		}
		// A service with no image runs as a process.
		text = strings.NewReplacer("ImageID: "+shopImage, `ImageID: ""`, shopFirstPort, fmt.Sprint("firstPort: ", port)).Replace(text)
	}
	first, second = c.file("shop.yaml"), c.file("shop-2.yaml")
	return first, second, errors.Join(
		os.WriteFile(first, []byte(text), 0o600),
		os.WriteFile(second, []byte(strings.ReplaceAll(text, shopTitle, "The Grand Emporium")), 0o600))
}

// freePorts returns the first of n free ports in a row. They lie below those that the kernel
// hands out, and are picked by chance, so that tours side by side keep apart.
func freePorts(n int) (first int, err error) {
	const lowest, span, tries = 10_000, 20_000, 20
	for range tries {
		first = lowest + rand.IntN(span)
		if err = tryPorts(first, n); err == nil {
			return first, nil
		}
	}
	return 0, fmt.Errorf("find %d free ports: %w", n, err)
}

func tryPorts(first, n int) error {
	for port := first; port < first+n; port++ {
		listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
		if err != nil {
			return err
		}
		listener.Close()
	}
	return nil
}
