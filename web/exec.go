package web

import "serviced/facade"

func execRoutes(*facade.Facade) []route { return nil }
