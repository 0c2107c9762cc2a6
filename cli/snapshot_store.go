package cli

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain/api"
	"serviced/web/client"
)

func snapshotStoreCommand() *cli.Command {
	return &cli.Command{
		Name:  "store",
		Usage: "Manage the places where snapshots are kept",
		Subcommands: []*cli.Command{{
			Name: "add", ArgsUsage: "NAME LOCATION",
			Usage: "Add a directory or a bucket, and keep new snapshots there",
			Description: "LOCATION is a directory's absolute path on the masters, or s3://BUCKET/PREFIX. The directory or the\n" +
				"bucket must exist, and is tried first. Without --master, every master must have the directory mounted.",
			Flags: append([]cli.Flag{
				&cli.StringFlag{Name: "master", Usage: "the `MASTER` whose own disk has the directory"},
				&cli.BoolFlag{Name: "encrypt", Usage: "encrypt what is stored, with keys made from the cluster key"},
				&cli.StringFlag{Name: "s3-endpoint", Usage: "the `URL` of the S3 server"},
				&cli.StringFlag{Name: "region", Usage: "the bucket's `REGION`, if it is not us-east-1"},
			}, storeKeyFlags()...),
			Action: remote(addStore),
		}, {
			Name:   "list",
			Usage:  "List the stores, and which host each would die with",
			Flags:  listFlags(storeTable()),
			Action: listAll(storeTable(), (*client.Client).SnapshotStores),
		}, {
			Name: "use", ArgsUsage: "NAME",
			Usage:  "Keep new snapshots in a store; earlier ones stay where they are",
			Action: remote(func(s *session) error { return s.report(s.cluster.UseSnapshotStore(s.ctx, s.arg(0))) }),
		}, {
			Name: "set-keys", ArgsUsage: "NAME",
			Usage:  "Replace the keys of a bucket, once the new ones prove to work",
			Flags:  storeKeyFlags(),
			Action: remote(setStoreKeys),
		}, {
			Name: "remove", Aliases: []string{"rm"}, ArgsUsage: "NAME...",
			Usage:  "Forget stores that have no snapshots and are not current",
			Action: remote(func(s *session) error { return s.forEachArg(s.cluster.RemoveSnapshotStore) }),
		}},
	}
}

func storeKeyFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "access-key", Usage: "the `ID` of the bucket's access key"},
		&cli.StringFlag{Name: "secret-key-file", Usage: "the `FILE` with its secret key, or - for standard input"},
	}
}

func storeTable() table[api.SnapshotStore] {
	yes := map[bool]string{true: "yes", false: "no"}
	return table[api.SnapshotStore]{
		empty: "no snapshot stores found; add one with: serviced snapshot store add NAME LOCATION",
		columns: []column[api.SnapshotStore]{
			{"Name", func(s api.SnapshotStore) string { return s.Name }},
			{"Current", func(s api.SnapshotStore) string { return yes[s.Current] }},
			{"Location", func(s api.SnapshotStore) string { return s.Location }},
			{"On", func(s api.SnapshotStore) string { return cmp.Or(s.Master, s.Endpoint, "all masters") }},
			{"Encrypted", func(s api.SnapshotStore) string { return yes[s.Encrypted] }},
			{"Snapshots", func(s api.SnapshotStore) string { return strconv.Itoa(s.Snapshots) }},
			{"Risk", func(s api.SnapshotStore) string { return s.Risk }},
		},
	}
}

func addStore(s *session) error {
	keys, err := s.readStoreKeys()
	if err != nil {
		return err
	}
	return s.report(s.cluster.AddSnapshotStore(s.ctx, s.arg(0), api.NewSnapshotStore{
		Location: s.arg(1), Master: s.String("master"), Encrypt: s.Bool("encrypt"), Endpoint: s.String("s3-endpoint"), Region: s.String("region"), StoreKeys: keys,
	}))
}

func setStoreKeys(s *session) error {
	if s.String("access-key") == "" || s.String("secret-key-file") == "" {
		return usageErrorf("give both --access-key and --secret-key-file")
	}
	keys, err := s.readStoreKeys()
	if err != nil {
		return err
	}
	return s.report(s.cluster.SetSnapshotStoreKeys(s.ctx, s.arg(0), keys))
}

func (s *session) readStoreKeys() (api.StoreKeys, error) {
	keys := api.StoreKeys{AccessKey: s.String("access-key")}
	if s.String("secret-key-file") == "" {
		return keys, nil
	}
	file, err := s.readSecretDocument("secret-key-file")
	keys.SecretKey = strings.TrimSpace(string(file.Content))
	return keys, err
}
