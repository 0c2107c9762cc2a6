package dao

import "serviced/domain"

// ImageOf is the image that a service of any of the application's revisions runs. It is empty until some host has had one.
func (a *App) ImageOf(s *domain.Service) domain.ImagePin {
	if s.ImagePin.ID != "" {
		return s.ImagePin
	}
	return domain.ImagePin{ID: a.Data.Pulled[s.ImageID]}
}

// HostImages is what one host's engine has.
type HostImages struct {
	Host   *Host
	Images []domain.Image
}

// Images lists the hosts that have any, alive or not, in no order.
func (s *Store) Images() (list []HostImages) {
	s.cache.mu.RLock()
	defer s.cache.mu.RUnlock()
	for id, stock := range s.cache.stocks {
		if stock.record == nil || len(stock.record.Images) == 0 {
			continue
		}
		if host := s.cache.host(id); host != nil {
			list = append(list, HostImages{Host: host, Images: stock.record.Images})
		}
	}
	return list
}
