package domain

// Bounds of a service's LogConfigs. Every line of a file carries its type and tags.
const (
	MaxLogConfigs   = 64
	MaxLogTags      = 16
	MaxLogLabelSize = 255 // of a type, and of a tag's name or value
)

// LogFiles is a LogConfig, evaluated for an instance.
type LogFiles struct {
	// Glob is an absolute path in the instance, in the syntax of path.Match.
	Glob string
	Type string            `json:",omitempty"`
	Tags map[string]string `json:",omitempty"`
}

// LogTicket is a master's word that a host was given an instance. With it any master takes the instance's
// last lines, which often arrive when its assignment, or its whole application, has gone.
type LogTicket struct {
	AppID, ServiceID, Path string
	Index                  int
	Proof                  string
}
