package domain

// InstalledCard is a card as its own host knows it.
type InstalledCard struct {
	Card
	// Devices are the nodes that a container needs to use it. An NVIDIA card with none is asked of NVIDIA's hook.
	Devices []string `json:",omitempty"`
}
