package legacy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"strings"

	"serviced/domain"
	"serviced/domain/api"
)

// Control is the body of a request to start, stop or restart several services.
type Control struct {
	ServiceIDs  []string
	AutoLaunch  bool
	Synchronous bool
}

// Request is what it asks for. As in the original, it leaves the descendants alone unless AutoLaunch is set.
func (c Control) Request() api.Control {
	return api.Control{
		Targets: Map(c.ServiceIDs, func(id string) api.Target { return api.Target{ID: id} }),
		Alone:   !c.AutoLaunch, Sync: c.Synchronous,
	}
}

// Deployment is the body of POST /templates/deploy.
type Deployment struct{ TemplateID, PoolID, DeploymentID string }

// Request is what it asks for.
func (d Deployment) Request() api.Deployment {
	return api.Deployment{TemplateID: d.TemplateID, PoolID: d.PoolID, DeploymentID: d.DeploymentID}
}

// Graft deploys a definition below a service.
type Graft struct {
	ParentID, PoolID string
	Overwrite        bool
	Service          json.RawMessage
}

func (g Graft) request(name string) api.Graft {
	return api.Graft{ParentID: g.ParentID, PoolID: g.PoolID, Overwrite: g.Overwrite, Definition: api.Document{Name: name, Content: g.Service}}
}

// Changes is what it asks for.
func (g Graft) Changes() api.ServiceChanges {
	return api.ServiceChanges{Deploy: []api.Graft{g.request("Service")}}
}

// Addition is the body of POST /services/add: a deployed service.
type Addition struct {
	ParentServiceID string
	text            []byte
}

// UnmarshalJSON keeps the text, so that faults can name its lines.
func (a *Addition) UnmarshalJSON(text []byte) error {
	var placed struct{ ParentServiceID string }
	err := json.Unmarshal(text, &placed)
	*a = Addition{placed.ParentServiceID, bytes.Clone(text)}
	return err
}

// Changes is what it asks for.
func (a Addition) Changes() api.ServiceChanges {
	return api.ServiceChanges{Added: []api.Document{{Name: "body", Content: FoldConfigs(a.text, "", Tree{})}}}
}

// Migration is the body of POST /services/ID/migrate.
type Migration struct {
	Modified, Added []json.RawMessage
	Deploy          []Graft
	LogFilters      map[string]json.RawMessage
}

// Changes is what it asks of an application, of which stored has the services.
func (m Migration) Changes(stored Tree) (changes api.ServiceChanges) {
	for i, service := range m.Modified {
		changes.Modified = append(changes.Modified, api.Document{Name: fmt.Sprintf("Modified[%d]", i), Content: FoldConfigs(service, "", stored)})
	}
	for i, service := range m.Added {
		changes.Added = append(changes.Added, api.Document{Name: fmt.Sprintf("Added[%d]", i), Content: FoldConfigs(service, "", Tree{})})
	}
	for i, graft := range m.Deploy {
		changes.Deploy = append(changes.Deploy, graft.request(fmt.Sprintf("Deploy[%d].Service", i)))
	}
	return changes
}

// FoldConfigs carries a service's changes to OriginalConfigs into its ConfigFiles, which are the only ones here.
// A file that was changed in both keeps the latter. Without an ID it takes the service's own.
// What it cannot read it leaves for the parser to explain.
func FoldConfigs(service []byte, id string, stored Tree) []byte {
	var sent struct {
		ID                           string
		ConfigFiles, OriginalConfigs map[string]domain.ConfigFile
	}
	if json.Unmarshal(service, &sent) != nil || sent.OriginalConfigs == nil {
		return service
	}
	old, _ := stored.Find(cmp.Or(id, sent.ID))
	files := map[string]domain.ConfigFile{}
	maps.Copy(files, sent.ConfigFiles)
	for label, was := range old.ConfigFiles {
		if _, kept := sent.OriginalConfigs[label]; !kept && files[label] == was {
			delete(files, label)
		}
	}
	for label, original := range sent.OriginalConfigs {
		if was := old.ConfigFiles[label]; original != was && sent.ConfigFiles[label] == was {
			files[label] = original
		}
	}
	var fields map[string]json.RawMessage
	if maps.Equal(files, sent.ConfigFiles) || json.Unmarshal(service, &fields) != nil {
		return service
	}
	maps.DeleteFunc(fields, func(key string, _ json.RawMessage) bool { return strings.EqualFold(key, "ConfigFiles") })
	fields["ConfigFiles"], _ = json.Marshal(files) // strings always encode
	folded, _ := json.Marshal(fields)              // and so does what was just decoded
	return folded
}

// Tuning is the body of PUT /api/v2/services/ID. What it leaves out stays as it is.
type Tuning struct {
	Name, Description, PoolID, Startup *string
	Launch                             *domain.Launch
	Instances                          *int
	RAMCommitment                      *domain.Size
	RAMThreshold                       *uint
}

// Apply changes a service.
func (t Tuning) Apply(s *domain.Service) error {
	s.Name, s.Description = *cmp.Or(t.Name, &s.Name), *cmp.Or(t.Description, &s.Description)
	s.PoolID, s.Startup = *cmp.Or(t.PoolID, &s.PoolID), *cmp.Or(t.Startup, &s.Startup)
	s.Launch, s.Instances = *cmp.Or(t.Launch, &s.Launch), *cmp.Or(t.Instances, &s.Instances)
	s.RAMCommitment, s.RAMThreshold = *cmp.Or(t.RAMCommitment, &s.RAMCommitment), *cmp.Or(t.RAMThreshold, &s.RAMThreshold)
	return nil
}

// Context is the body of PUT /api/v2/services/ID/context.
type Context map[string]any

// Apply replaces a service's.
func (c Context) Apply(s *domain.Service) error {
	s.Context = c
	return nil
}

// Upload is the file in the field tpl of a form.
func Upload(contentType string, body []byte) (api.Document, error) {
	const how = "send the template in the field tpl of a multipart form: curl -F tpl=@FILE"
	_, params, _ := mime.ParseMediaType(contentType)
	form := multipart.NewReader(bytes.NewReader(body), params["boundary"])
	for {
		part, err := form.NextRawPart()
		if err != nil {
			return api.Document{}, invalid(how)
		}
		if part.FormName() != "tpl" {
			continue
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return api.Document{}, invalid("the form breaks off in the field tpl")
		}
		return api.Document{Name: part.FileName(), Content: content}, nil
	}
}
