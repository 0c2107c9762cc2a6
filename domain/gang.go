package domain

// Gang makes the instances of a service, and of all below it, one unit: a minimum of them is placed at once, or none is.
type Gang struct {
	// Min is all the instances that should run, by default.
	Min int `json:",omitempty"`
	// TimeoutSeconds bounds how long the placed members may take to be ready to start, after which all their places are given up
	// and sought afresh. It is also how long smaller work may overtake the gang while it waits. It is 300 by default.
	TimeoutSeconds int `json:",omitempty"`
	// Topology is a label of which all the members' hosts must have one value, such as rack.
	Topology string `json:",omitempty"`
	// PreferTopology is the same, but gives way if no one value has the room.
	PreferTopology string `json:",omitempty"`
}
