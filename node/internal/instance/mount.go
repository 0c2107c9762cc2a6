package instance

import "serviced/domain"

// Mounted is a mount, and where its data lies on the host.
type Mounted struct {
	domain.Mount
	// Source is empty for one that goes with the instance.
	Source string `json:",omitempty"`
}

// FillWord follows `serviced supervise`, in place of a directory, to carry out the Filling that comes after it as JSON.
// That process prints the word again once it has succeeded.
const FillWord = "fill"

// Filling gives a new volume its first content.
type Filling struct {
	Dir string
	// From is the directory to copy. If it is empty or missing, so is the content.
	From string `json:",omitempty"`
	// Owner and Permission are for Dir itself, and default to those of From.
	Owner, Permission string `json:",omitempty"`
}
