package facade

import (
	"context"

	"serviced/domain/api"
)

// Strategies lists those that this master knows, by name.
func (p Pools) Strategies(context.Context) ([]api.Strategy, error) {
	list := make([]api.Strategy, 0, len(p.strategies))
	for _, name := range p.strategies.Names() {
		list = append(list, api.Strategy{Name: name, Summary: p.strategies[name].Summary})
	}
	return list, nil
}
