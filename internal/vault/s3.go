package vault

import (
	"bytes"
	"context"
	"crypto/md5" //nolint:gosec // see contentMD5
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	s3Tries          = 4
	s3ConnectTimeout = 5 * time.Second
	s3ReplyTimeout   = time.Minute
	// s3CallTimeout covers all tries.
	s3CallTimeout = 5 * time.Minute
)

// S3Config is all that reaches a bucket. Nothing is taken from the environment, and nothing has a default.
type S3Config struct {
	// Location is s3://BUCKET or s3://BUCKET/PREFIX.
	Location string
	// Endpoint is http://HOST[:PORT] or https://HOST[:PORT].
	Endpoint             string
	Region               string
	AccessKey, SecretKey string
	// Dial is for a server in another network namespace. It may be nil.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// S3 keeps objects in a bucket, which it never creates. It sends nothing until it is used.
func S3(cfg S3Config) (Backend, error) {
	path, isS3 := strings.CutPrefix(cfg.Location, "s3://")
	name, prefix, _ := strings.Cut(strings.TrimSuffix(path, "/"), "/")
	endpoint, err := url.Parse(strings.TrimSuffix(cfg.Endpoint, "/"))
	switch {
	case !isS3 || s3utils.CheckValidBucketName(name) != nil:
		return nil, fmt.Errorf("%q is not s3://BUCKET or s3://BUCKET/PREFIX with a valid name of a bucket", cfg.Location)
	case prefix != "" && checkName(prefix) != nil:
		return nil, fmt.Errorf("the prefix %q may have only letters, digits and _.- between its slashes, and no part may start with a dot", prefix)
	case err != nil || endpoint.Hostname() == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" ||
		*endpoint != url.URL{Scheme: endpoint.Scheme, Host: endpoint.Host}:
		return nil, errors.New("the endpoint of an S3 store must be https://HOST[:PORT] or http://HOST[:PORT], with nothing else")
	case cfg.Region == "" || cfg.AccessKey == "" || cfg.SecretKey == "":
		return nil, errors.New("an S3 store needs a region, an access key and a secret key")
	}
	if cfg.Dial == nil {
		cfg.Dial = (&net.Dialer{Timeout: s3ConnectTimeout}).DialContext
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: credentials.NewStaticV4(cfg.AccessKey, cfg.SecretKey, ""), Secure: endpoint.Scheme == "https", Region: cfg.Region, MaxRetries: s3Tries,
		Transport: &http.Transport{
			DialContext: cfg.Dial, TLSHandshakeTimeout: 2 * s3ConnectTimeout, ResponseHeaderTimeout: s3ReplyTimeout,
			IdleConnTimeout: 30 * time.Second, MaxIdleConnsPerHost: 2 * parallelCalls, DisableCompression: true,
		},
	})
	if err != nil {
		return nil, fmt.Errorf("the endpoint %s: %w", endpoint, err)
	}
	client.SetS3EnableDualstack(false)
	return Within(&bucket{client: client, name: name, endpoint: endpoint.String()}, prefix), nil
}

type bucket struct {
	client         *minio.Core
	name, endpoint string
}

// call bounds a request in time, and puts its error in an operator's words.
func (b *bucket) call(ctx context.Context, verb, name string, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, s3CallTimeout, fmt.Errorf("it took more than %s", s3CallTimeout))
	defer cancel()
	err := do(ctx)
	if err == nil {
		return nil
	}
	switch code := minio.ToErrorResponse(err).Code; {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case code == minio.NoSuchKey:
		err = fs.ErrNotExist
	case code == minio.NoSuchBucket:
		err = errors.New("there is no such bucket")
	case code == minio.AccessDenied, code == minio.InvalidAccessKeyID, code == minio.SignatureDoesNotMatch:
		err = fmt.Errorf("the server refuses the keys (%s); check them, their rights and the region", code)
	}
	return fmt.Errorf("%s s3://%s/%s at %s: %w", verb, b.name, name, b.endpoint, err)
}

func (b *bucket) Put(ctx context.Context, name string, data []byte) error {
	if err := checkName(name); err != nil {
		return err
	}
	body := Lend(data)
	defer body.Revoke()
	return b.call(ctx, "write", name, func(ctx context.Context) error {
		// With Content-MD5, which every server knows, it refuses what was garbled on the way.
		_, err := b.client.PutObject(ctx, b.name, name, io.NewSectionReader(body, 0, int64(len(data))), int64(len(data)), contentMD5(data), "",
			minio.PutObjectOptions{DisableContentSha256: true})
		return err
	})
}

func (b *bucket) Get(ctx context.Context, name string, offset, length int64) (data []byte, err error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	var options minio.GetObjectOptions
	if length >= 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+max(length, 1)-1))
	} else if offset > 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	err = b.call(ctx, "read", name, func(ctx context.Context) error {
		for try := 1; ; try++ { // the client itself tries again only until a reply begins
			body, info, header, err := b.client.GetObject(ctx, b.name, name, options)
			if minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
				return nil
			} else if err != nil {
				return err
			}
			if offset > 0 && header.Get("Content-Range") == "" {
				return errors.Join(errors.New("the server ignores requests for a range"), body.Close())
			}
			if info.Size > maxRead {
				return errors.Join(tooLarge(name), body.Close())
			}
			content := bytes.NewBuffer(make([]byte, 0, min(max(info.Size, 0), MaxObject)+bytes.MinRead))
			_, err = content.ReadFrom(io.LimitReader(body, maxRead+1)) // the server may not have told the size
			if _ = body.Close(); content.Len() > maxRead {
				return tooLarge(name)
			}
			if err == nil {
				data = content.Bytes()
			}
			if err == nil || try == s3Tries {
				return err
			}
		}
	})
	if length >= 0 {
		data = data[:min(length, int64(len(data)))]
	}
	return data, err
}

func (b *bucket) List(ctx context.Context, prefix string) (objects []Object, err error) {
	if err := checkPrefix(prefix); err != nil {
		return nil, err
	}
	err = b.call(ctx, "list", prefix, func(ctx context.Context) error {
		for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
			if object.Err != nil {
				return object.Err
			}
			if validName.MatchString(object.Key) {
				objects = append(objects, Object{Name: object.Key, Size: object.Size})
			}
		}
		return ctx.Err() // the listing may just stop
	})
	return objects, err
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	return unlessAbsent(b.call(ctx, "delete", name, func(ctx context.Context) error {
		return b.client.RemoveObject(ctx, b.name, name, minio.RemoveObjectOptions{})
	}))
}

func contentMD5(data []byte) string {
	sum := md5.Sum(data) //nolint:gosec // S3 asks for it, and only against accidents
	return base64.StdEncoding.EncodeToString(sum[:])
}
