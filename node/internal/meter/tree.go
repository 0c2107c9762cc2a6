package meter

// family is each process's children, by its ID.
type family map[int][]int

// tree lists a process and all below it. IDs are reused while they are being read, so it allows for circles.
func (f family) tree(top int) []int {
	pids := []int{top}
	for i := 0; i < len(pids); i++ {
		for _, child := range f[pids[i]] {
			if child != top {
				pids = append(pids, child)
			}
		}
	}
	return pids
}
