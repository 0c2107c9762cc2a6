package dao

import "serviced/domain"

// ImageOf is the image that a service of any of the application's revisions runs. It is empty until some host has had one.
func (a *App) ImageOf(s *domain.Service) domain.ImagePin {
	if s.ImagePin.ID != "" {
		return s.ImagePin
	}
	return domain.ImagePin{ID: a.Data.Pulled[s.ImageID]}
}
