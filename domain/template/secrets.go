package template

import (
	"path"
	"regexp"
	"strings"

	"serviced/domain"
)

const secretsDir = "/run/secrets/"

var (
	secretName   = regexp.MustCompile(`^[A-Za-z0-9._-]{1,100}$`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// ValidateSecretName checks that a name can be a secret's, and so a file's.
func ValidateSecretName(name string) error {
	if !secretName.MatchString(name) || strings.Trim(name, ".") == "" {
		return domain.Errorf(domain.Invalid, "the secret's name %s must be 1 to 100 of A-Z, a-z, 0-9, dot, _ and -, and not only dots", quote(name))
	}
	return nil
}

// secretFile is where a secret is written. It is empty for one that is only a variable.
func secretFile(use domain.SecretUse) string {
	switch {
	case use.File != "":
		return path.Clean(use.File)
	case use.Variable != "":
		return ""
	default:
		return secretsDir + use.Name
	}
}

func (v *validator) secrets(at *place, s *domain.Settings) {
	if len(s.Secrets) == 0 {
		return
	}
	files, variables := map[string]string{}, map[string]string{}
	for _, file := range s.ConfigFiles {
		files[path.Clean(file.Filename)] = "ConfigFiles"
	}
	for _, variable := range s.Environment {
		name, _, _ := strings.Cut(variable, "=")
		variables[name] = "Environment"
	}
	claim := func(at *place, taken map[string]string, name, secret string) {
		if other := taken[name]; other != "" && name != "" {
			v.fault(at, "%s is also set by %s", quote(name), other)
		}
		taken[name] = "the secret " + quote(secret)
	}
	for i, use := range s.Secrets {
		at := at.item(i)
		v.secret(at, use)
		claim(at.field("File"), files, secretFile(use), use.Name)
		claim(at.field("Variable"), variables, use.Variable, use.Name)
	}
}

func (v *validator) secret(at *place, use domain.SecretUse) {
	if strings.Contains(use.Name, "=") {
		// What follows the sign may be the value, and so is not shown.
		v.fault(at.field("Name"), "must be only a name: set the value with `serviced secret set`, and name a variable in Variable")
	} else if err := ValidateSecretName(use.Name); err != nil {
		v.fault(at.field("Name"), "%v", err)
	}
	if err := validFilename(use.File); use.File != "" && err != nil {
		v.fault(at.field("File"), "%v", err)
	}
	if use.Variable != "" && !variableName.MatchString(use.Variable) {
		v.fault(at.field("Variable"), "must be a variable's name, such as DB_PASSWORD")
	}
	v.account(at.field("Owner"), use.Owner)
	v.mode(at.field("Permissions"), use.Permissions)
	if secretFile(use) == "" && use.Owner+use.Permissions != "" {
		v.warn(at, "is only a variable, so Owner and Permissions do nothing: give it a File too")
	}
}
