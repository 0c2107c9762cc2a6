package main

// pins take chance and the wall clock out of what the runtime decides for goroutines under testing/synctest.
// They add no line or declaration and touch no function that is inlined, so the runtime's export data stay
// the same. The linker checks that.
func pins() []edit {
	const mix = "x = (x ^ x>>30) * 0xbf58476d1ce4e5b9; x = (x ^ x>>27) * 0x94d049bb133111eb; x ^= x >> 31; "
	// The draws are counted in a field that the bubble's root goroutine has no use for.
	const draw = "; if b := getg().bubble; b != nil { b.root.sigcode1++; x := uint64(b.root.sigcode1)<<40 + uint64(b.now); " + mix
	return []edit{
		// Maps hash with fixed keys, and give all addresses in the heap one hash. So none may hold over 800 pointers as keys.
		after("alg.go", "func alginit() {", " for i := range hashkey { hashkey[i] = 0x9e3779b97f4a7c15 * uintptr(2*i+1) }; return"),
		after("hash64.go", "func memhash64Fallback(p unsafe.Pointer, seed uintptr) uintptr {", " if spanOf(uintptr(r8(p))) != nil { return seed }"),
		// Maps' seeds and order, and math/rand. They go by the time alone, so a cache that one run fills does not shift the next.
		after("rand.go", "c := &mp.chacha8", "; if b := getg().bubble; b != nil { x := uint64(b.now); "+mix+"return x }"),
		// Which of a select's cases wins, and which of the timers that are due together fires first.
		after("synctest.go", "gp.bubble = bubble\n", "gp.sigcode1 = 0;"),
		after("select.go", "j := cheaprandn(uint32(norder + 1))", draw+"j = uint32(x) % uint32(norder+1) }"),
		after("time.go", "t.rand = cheaprand()", draw+"t.rand = uint32(x) }"),
		// A goroutine runs until it blocks, and none from outside pushes in front of it.
		after("proc.go", "func retake(now int64) uint32 {", " if gomaxprocs == 1 { return 0 }"),
		after("proc.go", "func runqput(pp *p, gp *g, next bool) {", " next = next && gp.bubble != nil"),
	}
}

// mutations let the tests take one safeguard out of the product, by naming it in SERVICED_SIM_WITHOUT.
// They are in the simulation's build alone.
func mutations() []edit {
	const planner, runner = "scheduler/internal/plan/", "node/internal/runner/"
	return []edit{
		after(planner+"rules.go", "func (p *Planner) free(h *host, taken domain.Resources) domain.Resources {", ` if without("capacity") { taken.Memory = 0 }`),
		after(planner+"settle.go", "func (p *Planner) leaseLapsed(r *run) bool {", ` if without("lease-wait") { return true }`),
		after(planner+"backlog.go", "func (p *Planner) backlog() *domain.Backlog {", ` if without("reasons") { return &domain.Backlog{} }`),
		after(planner+"backlog.go", "package plan", `; import "os"`),
		after(planner+"backlog.go", "// first orders what is true before what is not.", switchSource),

		// A new agent clears away what it finds, in place of adopting it.
		after(runner+"decide.go", "func (s situation) ending() bool {", ` if without("adoption") && s.awaitingWork && s.traces { return true }`),
		after(runner+"decide.go", "package runner", `; import "os"`),
		after(runner+"decide.go", "type action string", switchSource),
	}
}

const switchSource = `
func without(name string) bool { return os.Getenv("SERVICED_SIM_WITHOUT") == name }`
