package dao

import (
	"slices"

	"serviced/domain"
)

// ImageOf is the image that a service of any of the application's revisions runs. It is empty until some host has had one.
func (a *App) ImageOf(s *domain.Service) domain.ImagePin {
	if s.ImagePin.ID != "" {
		return s.ImagePin
	}
	return domain.ImagePin{ID: a.Data.Pulled[s.ImageID]}
}

// Sighting is an image that one host's engine has.
type Sighting struct {
	Host  *Host
	Image domain.Image
}

// Sightings gives, for each of a pool's hosts, alive or not, the first image that passes a test. They are in no order.
func (s *Store) Sightings(poolID string, test func(domain.Image) bool) (list []Sighting) {
	s.cache.mu.RLock()
	defer s.cache.mu.RUnlock()
	for id := range s.cache.imageHosts {
		images := s.cache.stocks[id].record.Images
		if i := slices.IndexFunc(images, test); i >= 0 {
			if host := s.cache.host(id); host != nil && host.PoolID == poolID {
				list = append(list, Sighting{Host: host, Image: images[i]})
			}
		}
	}
	return list
}

func (c *cache) noteImages(hostID string) {
	stock := c.stocks[hostID].record
	put(c.imageHosts, hostID, struct{}{}, stock != nil && len(stock.Images) > 0)
}
