// Strategy is serviced with one more placement strategy, "x-cheapest", which goes by a label of the hosts:
//
//	go run ./examples/strategy dev --hosts 3
//	serviced host label HOST price=0.4
//	serviced pool set default --strategy x-cheapest
package main

import (
	"math"
	"strconv"

	"serviced/cli"
	"serviced/scheduler/strategy"
)

func main() { cli.Main(withCheapest()) }

func withCheapest() cli.Option {
	return cli.WithStrategy("x-cheapest", strategy.Strategy{Summary: "The host with the lowest price label, then the fullest", Rank: cheapest})
}

func cheapest(c strategy.Candidate) strategy.Rank {
	price, err := strconv.ParseFloat(c.Labels["price"], 64)
	if err != nil || math.IsNaN(price) {
		price = math.Inf(1)
	}
	return strategy.Rank{price, -c.Score()}
}
