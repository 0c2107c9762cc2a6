package custodian

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/internal/vault"
)

func (c *Custodian) withImage(ctx context.Context, order rpc.ImageOrder, do func(context.Context, *vault.Repo) error) error {
	if c.cfg.Images == nil {
		return domain.Errorf(domain.Conflict, "image %s: this host runs no containers", order.Image.ID)
	}
	if err := c.transfer(ctx, order.Order, order.Shelf, do); err != nil {
		return fmt.Errorf("image %s: %w", order.Image.ID, err)
	}
	return nil
}

// SaveImage implements rpc.Custodian.
func (c *Custodian) SaveImage(ctx context.Context, order rpc.ImageOrder, progress rpc.Progress) (*rpc.Saved, error) {
	saved := &rpc.Saved{}
	err := c.withImage(ctx, order, func(ctx context.Context, repo *vault.Repo) error {
		archive, guess, err := c.cfg.Images.Save(ctx, order.Image.ID)
		if err != nil {
			return err
		}
		defer archive.Close()
		writer := repo.NewWriter(ctx)
		defer writer.Close()
		ref, size, err := writer.Stream(&countingReader{r: archive, total: guess, report: progress})
		if err != nil {
			return err
		}
		saved.Image = &vault.Image{ID: order.Image.ID, Archive: ref, Size: domain.Bytes(size)}
		return flush(writer, saved)
	})
	if err != nil {
		return nil, err
	}
	return saved, nil
}

// LoadImage implements rpc.Custodian.
func (c *Custodian) LoadImage(ctx context.Context, order rpc.ImageOrder, progress rpc.Progress) error {
	if c.cfg.Images != nil && c.cfg.Images.Has(ctx, order.Image.ID) {
		return c.call(ctx, order.Order, opening, func(context.Context, *job) error { return nil })
	}
	return c.withImage(ctx, order, func(ctx context.Context, repo *vault.Repo) error {
		archive, err := repo.Stream(ctx, order.Image.Archive)
		if err != nil {
			return err
		}
		// The engine's client may go on reading after it has returned, and would hide a fault of the store behind its own.
		from, to := io.Pipe()
		loaded := make(chan error, 1)
		go func() {
			defer from.Close()
			loaded <- c.cfg.Images.Load(ctx, order.Image.ID, from)
		}()
		source := &countingReader{r: archive, total: int64(order.Image.Size), report: progress}
		_, err = io.Copy(to, source)
		to.CloseWithError(err)
		return errors.Join(cmp.Or(source.failure, <-loaded), archive.Close())
	})
}

type countingReader struct {
	r           io.Reader
	done, total int64
	report      rpc.Progress
	failure     error
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if c.done += int64(n); c.report != nil {
		c.report(c.done, max(c.done, c.total))
	}
	if !errors.Is(err, io.EOF) {
		c.failure = err
	}
	return n, err
}
