package facade_test

import (
	"crypto/x509"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/rpc"
	"serviced/internal/usage"
)

func millicores(n int64) domain.Usage {
	return domain.Usage{Millicores: n, Memory: domain.Bytes(n << 20)}
}

func TestMeasuredUseIsShownWhereItBelongs(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", shop, true)
	one, two, mute := m.addHost("one"), m.addHost("two"), m.addHost("mute")
	first, second, db := one.place("web", 0), two.place("web", 1), mute.place("db", 0)
	m.sync()
	require.NoError(t, m.Members.NoteUsage(one.id, domain.Measurement{Host: millicores(500), Instances: map[string]domain.Usage{
		first.Key(): millicores(10), db.Key(): millicores(999), // the second is not its own
	}}))
	require.NoError(t, m.Members.NoteUsage(two.id, domain.Measurement{Host: millicores(200), Instances: map[string]domain.Usage{second.Key(): millicores(20)}}))
	m.refused(domain.Invalid, "no host can use")(nil, m.Members.NoteUsage(mute.id, domain.Measurement{Host: millicores(-1)}))
	m.refused(domain.NotFound, "not a member")(nil, m.Members.NoteUsage("stranger", domain.Measurement{}))

	web := m.status("web")
	assert.Equal(t, new(millicores(30)), web.Used)
	assert.Equal(t, new(millicores(20)), web.Status[1].Used)
	assert.Nil(t, m.status("db").Used)
	assert.Equal(t, new(millicores(500)), one.describe().Used)
	assert.Nil(t, mute.describe().Used)
	pool, err := m.Pools.Get(m.ctx, domain.DefaultPool)
	require.NoError(t, err)
	assert.Equal(t, new(millicores(700)), pool.Used)
}

func TestSeriesCoverDescendantsAndKeepToTheCallersPools(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", shop, true)
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "edge"}))
	h := m.addHost("one")
	for _, ago := range []time.Duration{time.Minute + usage.Every, time.Minute} {
		m.store.Usage().Note(h.id, usage.Entry{PoolID: domain.DefaultPool, Host: millicores(500), Instances: map[string]usage.Instance{
			"a": {ServiceID: m.id("web"), Usage: millicores(10)}, "b": {ServiceID: m.id("cron"), Usage: millicores(1)},
		}}, time.Now().Add(-ago).Truncate(time.Second))
	}
	only := func(series api.Series, err error) int64 {
		t.Helper()
		require.NoError(t, err)
		require.Len(t, series.Points, 1)
		return series.Points[0].Millicores
	}
	assert.EqualValues(t, 500, only(m.Usage.Cluster(m.ctx, "")))
	assert.EqualValues(t, 500, only(m.Usage.Pool(m.ctx, domain.DefaultPool, "24h")))
	assert.EqualValues(t, 500, only(m.Usage.Host(m.ctx, "one", "1h")))
	assert.EqualValues(t, 11, only(m.Usage.Service(m.ctx, m.id("prod/shop"), "")))
	assert.EqualValues(t, 1, only(m.Usage.Service(m.ctx, m.id("tools"), "")))
	m.refused(domain.Invalid, "1h or 24h")(m.Usage.Cluster(m.ctx, "7d"))

	limited := facade.As(m.ctx, domain.Caller{User: "oncall", Rights: domain.Rights{Role: domain.RoleAdmin, Pools: []string{"edge"}}})
	series, err := m.Usage.Cluster(limited, "")
	require.NoError(t, err)
	assert.Empty(t, series.Points)
	m.refused(domain.NotFound, "default")(m.Usage.Pool(limited, domain.DefaultPool, ""))
	m.refused(domain.NotFound, "not found")(m.Usage.Host(limited, "one", ""))
	m.refused(domain.NotFound, "not found")(m.Usage.Service(limited, m.id("web"), ""))
}

func TestAHostsCertificateForMetricsOnlyServes(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	own := m.application("one")
	welcome, err := m.Members.Enroll(m.ctx, domain.DefaultPool, own)
	require.NoError(t, err)
	m.sync()
	pass, err := m.Members.MetricsPass(m.ctx, welcome.HostID, rpc.MetricsApplication{CertRequest: own.CertRequest})
	require.NoError(t, err)
	cert, err := x509.ParseCertificate(pass.Cert)
	require.NoError(t, err)
	assert.Equal(t, []string{api.AgentName}, cert.DNSNames)
	assert.Equal(t, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, cert.ExtKeyUsage)

	m.refused(domain.NotFound, "with that key")(m.Members.MetricsPass(m.ctx, welcome.HostID, rpc.MetricsApplication{CertRequest: m.application("two").CertRequest}))
	m.refused(domain.Invalid, "certificate request")(m.Members.MetricsPass(m.ctx, welcome.HostID, rpc.MetricsApplication{}))
}
