package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain"
)

func quotaFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "quota-cores", Usage: "let each application request at most `N` cores; 0 sets no bound"},
		&cli.StringFlag{Name: "quota-memory", Usage: "let each application request at most `SIZE` of memory; 0 sets no bound"},
		&cli.StringFlag{Name: "quota-gpus", Usage: "let each application request at most `N` GPUs, counting shares; 0 sets no bound"},
		&cli.StringFlag{Name: "quota-instances", Usage: "let each application have at most `N` instances; 0 sets no bound"},
	}
}

// quotaChange is the quota with the bounds that the flags name, or nil if they name none. The others stay as current gives them.
func quotaChange(s *session, current func() (domain.Quota, error)) (*domain.Quota, error) {
	var faults []error
	millicores, memory := optional(s, "quota-cores", parseThousandths, &faults), optional(s, "quota-memory", parseQuotaMemory, &faults)
	milliGPUs, instances := optional(s, "quota-gpus", parseThousandths, &faults), optional(s, "quota-instances", parseCount, &faults)
	if len(faults) > 0 || !slices.ContainsFunc(quotaFlags(), func(f cli.Flag) bool { return s.IsSet(f.Names()[0]) }) {
		return nil, errors.Join(faults...)
	}
	quota, err := current()
	if err != nil {
		return nil, err
	}
	override(&quota.Millicores, millicores)
	override(&quota.Memory, memory)
	override(&quota.MilliGPUs, milliGPUs)
	override(&quota.Instances, instances)
	return &quota, nil
}

func override[T any](value, with *T) {
	if with != nil {
		*value = *with
	}
}

// parseThousandths refuses what would round to 0, as that means no bound.
func parseThousandths(text string) (int64, error) {
	const most = 1e9
	n, err := parseAmount(text)
	if err == nil && (n > most || (n > 0 && n < 0.001)) {
		return 0, fmt.Errorf("%q is neither 0 nor from 0.001 to %.0f", text, most)
	}
	return int64(math.Round(n * 1000)), err
}

func parseQuotaMemory(text string) (domain.Bytes, error) {
	if strings.TrimSpace(text) == "" {
		return 0, errors.New("the size is empty; write 0 to set no bound")
	}
	return domain.ParseSize(text)
}

func parseQueueOrder(text string) (domain.QueueOrder, error) {
	order := domain.QueueOrder(strings.ToLower(text))
	if order != domain.QueueLargest && order != domain.QueueOldest {
		return "", fmt.Errorf("%q is neither %s nor %s", text, domain.QueueLargest, domain.QueueOldest)
	}
	return order, nil
}
