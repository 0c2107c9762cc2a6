package docker

import "context"

// Home implements driver.Housed.
func (d *Driver) Home(ctx context.Context) (string, error) {
	if err := d.agree(ctx); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	info, err := d.api().Info(ctx)
	return info.DockerRootDir, err
}
