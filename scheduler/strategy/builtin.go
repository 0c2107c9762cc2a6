package strategy

import "serviced/domain"

// Builtin is a new registry with the built-in strategies.
func Builtin() Registry {
	return Registry{
		domain.StrategyBalance:        {Summary: "The host with the least of its cores and memory requested", Rank: balance},
		domain.StrategyLeastCommitted: {Summary: "Another name for balance", Rank: balance},
		domain.StrategyPack:           {Summary: "The fullest host that has room", Rank: pack},
		domain.StrategyNone:           {Summary: "The first host by name that has room", Rank: firstFit},
		domain.StrategyPreferSeparate: {Summary: "The host with the fewest instances of the service, then as balance", Rank: preferSeparate},
		domain.StrategyDefrag: {
			Summary: "The host and cards where the least of the GPUs is stranded for the pool's mix of requests; without GPUs, as pack",
			Learn:   learnDefrag, PicksCards: true,
		},
		domain.StrategyRequireSeparate: {
			Summary: "Only a host with no instance of the service, then as balance",
			Rank:    balance, Admits: func(l Load) bool { return l.Siblings == 0 },
		},
	}
}

// balance goes by counts for what requests nothing: that changes no score, so all of it would go to one host.
func balance(c Candidate) Rank {
	if c.Weightless() {
		return Rank{float64(c.Siblings), float64(c.Instances)}
	}
	return Rank{c.Score(), float64(c.Instances)}
}

// pack and firstFit spread whatever no host has the cores for, rather than bury one host in it.
func pack(c Candidate) Rank {
	if c.shortOfCores() {
		return balance(c)
	}
	return Rank{-c.Score(), -float64(c.Instances)}
}

func firstFit(c Candidate) Rank {
	if c.shortOfCores() {
		return balance(c)
	}
	return Rank{}
}

func preferSeparate(c Candidate) Rank {
	rank := balance(c)
	return Rank{float64(c.Siblings), rank[0], rank[1]}
}
