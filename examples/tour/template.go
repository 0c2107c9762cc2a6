package main

import (
	"errors"
	"os"
	"strings"

	"serviced/domain"
)

// shopTitle is as in shop.yaml.
const shopTitle = "The Corner Shop"

// copyTemplate writes the template as it suits this cluster, and a second version to update to.
func (c *cluster) copyTemplate(template string) (first, second string, err error) {
	content, err := os.ReadFile(template)
	if err != nil {
		return "", "", err
	}
	text := string(content)
	if c.runtime == domain.RuntimeProcess {
		text = strings.ReplaceAll(text, "ImageID: "+shopImage, `ImageID: ""`) // a service with no image runs as a process
	}
	first, second = c.file("shop.yaml"), c.file("shop-2.yaml")
	return first, second, errors.Join(
		os.WriteFile(first, []byte(text), 0o600),
		os.WriteFile(second, []byte(strings.ReplaceAll(text, shopTitle, "The Grand Emporium")), 0o600))
}
