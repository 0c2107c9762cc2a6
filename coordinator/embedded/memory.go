//go:build sim

package embedded

// InMemory returns an empty tree that keeps nothing on disk, for the agent's simulation.
func InMemory() *Tree {
	return newTree(nil, content{nodes: map[string]*node{"/": {}}})
}
