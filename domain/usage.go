package domain

// Usage is what was measured, where Resources is what was asked for.
type Usage struct {
	Millicores int64
	// Memory leaves out the cache that the kernel can take back.
	Memory Bytes
}
